// The launch rules of liboffload 22, through LLVM's own header. Usage: PROGRAM kernels.ptx
// needs: liboffload
// flags: -lLLVMOffload
// args: kernels.ptx
#include <stdbool.h>
#include <stdint.h>

#include <offload/OffloadAPI.h>

#include "expect.h"

static int code(ol_result_t result) { return result ? (int)result->Code : OL_ERRC_SUCCESS; }
#define OK(call) EXPECT(code(call), OL_ERRC_SUCCESS)

static ol_device_handle_t device, host;

static bool remember(ol_device_handle_t found, void *unused) {
  (void)unused;
  ol_platform_handle_t platform;
  ol_platform_backend_t backend;
  OK(olGetDeviceInfo(found, OL_DEVICE_INFO_PLATFORM, sizeof platform, &platform));
  OK(olGetPlatformInfo(platform, OL_PLATFORM_INFO_BACKEND, sizeof backend, &backend));
  if (backend == OL_PLATFORM_BACKEND_HOST) host = found;
  if (backend == OL_PLATFORM_BACKEND_CUDA && !device) device = found;
  return true;
}

int main(int argc, char **argv) {
  if (argc != 2) return 2;
  size_t size;
  const char *ptx = read_file(argv[1], &size);
  OK(olInit());
  OK(olIterateDevices(remember, NULL));
  EXPECT(device && host, true);
  if (failures) return finish();

  ol_program_handle_t program;
  ol_queue_handle_t queue;
  ol_symbol_handle_t count, add_two, reverse, calls, missing;
  int *out;
  OK(olCreateProgram(device, ptx, size, &program));
  OK(olCreateQueue(device, &queue));
  OK(olGetSymbol(program, "count", OL_SYMBOL_KIND_KERNEL, &count));
  OK(olGetSymbol(program, "add_two", OL_SYMBOL_KIND_KERNEL, &add_two));
  OK(olGetSymbol(program, "reverse", OL_SYMBOL_KIND_KERNEL, &reverse));
  OK(olGetSymbol(program, "calls", OL_SYMBOL_KIND_GLOBAL_VARIABLE, &calls));
  EXPECT(code(olGetSymbol(program, "nope", OL_SYMBOL_KIND_KERNEL, &missing)), OL_ERRC_NOT_FOUND);
  OK(olMemAlloc(device, OL_ALLOC_TYPE_MANAGED, 70 * sizeof *out, (void **)&out));
  if (failures) return finish();

  // Null arguments mean no parameters, and only with a size of zero.
  ol_kernel_launch_size_args_t one = {1, {1, 1, 1}, {1, 1, 1}, 0};
  ol_kernel_launch_size_args_t many = {1, {3, 1, 1}, {70, 1, 1}, 0};
  OK(olLaunchKernel(queue, device, count, NULL, 0, &many));
  EXPECT(code(olLaunchKernel(queue, device, count, NULL, 8, &one)), OL_ERRC_INVALID_ARGUMENT);
  EXPECT(code(olLaunchKernel(queue, device, add_two, NULL, 0, &one)), OL_ERRC_INVALID_ARGUMENT);
  EXPECT(code(olLaunchKernel(queue, NULL, count, NULL, 0, &one)), OL_ERRC_INVALID_NULL_HANDLE);
  EXPECT(code(olLaunchKernel(queue, device, count, NULL, 0, NULL)), OL_ERRC_INVALID_NULL_POINTER);
  EXPECT(code(olLaunchKernel(queue, device, calls, NULL, 0, &one)), OL_ERRC_SYMBOL_KIND);

  void *address;
  uint32_t total = 0;
  OK(olGetSymbolInfo(calls, OL_SYMBOL_INFO_GLOBAL_VARIABLE_ADDRESS, sizeof address, &address));
  OK(olMemcpy(queue, &total, host, address, device, sizeof total));
  OK(olSyncQueue(queue));
  EXPECT(total, 7 + 3 * 70);

  // The buffer may come with or without tail padding, but not shorter.
  struct { short a; int *out; signed char b; } args = {-300, out, 42};
  *out = 1000;
  OK(olLaunchKernel(NULL, device, add_two, &args, sizeof args, &one));
  EXPECT(*out, 742);
  OK(olLaunchKernel(NULL, device, add_two, &args, 17, &one));
  EXPECT(code(olLaunchKernel(NULL, device, add_two, &args, 16, &one)), OL_ERRC_INVALID_ARGUMENT);
  EXPECT(*out, 484);

  ol_kernel_launch_size_args_t shared = {1, {1, 1, 1}, {70, 1, 1}, 70 * sizeof *out};
  OK(olLaunchKernel(queue, device, reverse, &out, sizeof out, &shared));
  OK(olSyncQueue(queue));
  for (int t = 0; t < 70; ++t) EXPECT(out[t], 69 - t);

  // Repeating a launch does not keep its handles alive.
  OK(olLaunchKernel(queue, device, reverse, &out, sizeof out, &shared));
  EXPECT(code(olLaunchKernel(queue, device, reverse, &out, sizeof out, NULL)),
         OL_ERRC_INVALID_NULL_POINTER);
  OK(olSyncQueue(queue));
  OK(olDestroyQueue(queue));
  EXPECT(code(olLaunchKernel(queue, device, reverse, &out, sizeof out, &shared)),
         OL_ERRC_INVALID_QUEUE);

  OK(olMemFree(out));
  OK(olDestroyProgram(program));
  OK(olShutDown());
  EXPECT(code(olIterateDevices(remember, NULL)), OL_ERRC_UNINITIALIZED);
  return finish();
}
