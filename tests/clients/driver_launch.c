// The launch rules of the CUDA driver, through its own header. Usage: PROGRAM kernels.ptx
// What the real driver refuses must be refused on the CPU too, or a green run there means little.
// flags: -lcuda
// args: kernels.ptx
#include <cuda.h>

#include "expect.h"

#define OK(call) EXPECT(call, CUDA_SUCCESS)

static CUresult launch_packed(CUfunction kernel, void *buffer, size_t size) {
  void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, buffer, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                   CU_LAUNCH_PARAM_END};
  return cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, extra);
}

static CUresult load_with_pointer_to(const char *space) {
  char ptx[256];
  snprintf(ptx, sizeof ptx,
           ".version 8.0\n.target sm_80\n.address_size 64\n"
           ".visible .entry k(.param .u64 .ptr %s .align 1 p) { ret; }\n", space);
  CUmodule module;
  return cuModuleLoadData(&module, ptx);
}

int main(int argc, char **argv) {
  if (argc != 2) return 2;
  size_t size, offset;
  CUdevice device;
  CUcontext context;
  CUmodule module;
  CUfunction count, add_two;
  CUdeviceptr out, calls;
  OK(cuInit(0));
  OK(cuDeviceGet(&device, 0));
  OK(cuDevicePrimaryCtxRetain(&context, device));
  OK(cuCtxSetCurrent(context));
  OK(cuModuleLoadData(&module, read_file(argv[1], &size)));
  OK(cuModuleGetFunction(&count, module, "count"));
  OK(cuModuleGetFunction(&add_two, module, "add_two"));
  OK(cuModuleGetGlobal(&calls, &size, module, "calls"));
  OK(cuMemAlloc(&out, 4));
  OK(cuMemsetD32(out, 1000, 1));
  if (failures) return finish();

  int value = 0;
  OK(cuLaunchKernel(count, 2, 1, 1, 33, 1, 1, 0, NULL, NULL, NULL));
  OK(cuMemcpyDtoH(&value, calls, size));
  EXPECT(value, 7 + 2 * 33);

  OK(cuFuncGetParamInfo(add_two, 2, &offset, &size));
  EXPECT(offset, 16);
  EXPECT(size, 1);
  EXPECT(cuFuncGetParamInfo(add_two, 3, &offset, &size), CUDA_ERROR_INVALID_VALUE);

  // A packed buffer's size ends with the last parameter: tail padding is refused.
  struct { short a; CUdeviceptr out; signed char b; } args = {-300, out, 42};
  void *pointers[] = {&args.a, &args.out, &args.b};
  OK(launch_packed(add_two, &args, 17));
  EXPECT(launch_packed(add_two, &args, sizeof args), CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES);
  OK(cuLaunchKernel(add_two, 1, 1, 1, 1, 1, 1, 0, NULL, pointers, NULL));
  OK(cuMemcpyDtoH(&value, out, 4));
  EXPECT(value, 484);

  // Only generic and global pointers are kernel parameters under CUDA.
  OK(load_with_pointer_to(""));
  OK(load_with_pointer_to(".global"));
  EXPECT(load_with_pointer_to(".shared"), CUDA_ERROR_INVALID_IMAGE);
  EXPECT(load_with_pointer_to(".local"), CUDA_ERROR_INVALID_IMAGE);
  return finish();
}
