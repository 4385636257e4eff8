// What the driver API has that the runtime lacks, or spells in another way.
#include <cuda.h>

#include "memories.h"

using sweep::stream;

void start() { sweep::make_memories(); }

CUdeviceptr on(char* pointer) { return CUdeviceptr(pointer); }

const char* const kText =
    ".version 8.0\n.target sm_80\n.address_size 64\n.visible .global .u32 v[4];\n.visible .entry k(.param .u32 p) { ret; }";
constexpr size_t kGranule = 2 << 20;
constexpr CUmemLocation kOnDevice = {CU_MEM_LOCATION_TYPE_DEVICE, 0};

CUmemAllocationProp physical_properties() {
  CUmemAllocationProp it = {};
  it.type = CU_MEM_ALLOCATION_TYPE_PINNED, it.location = kOnDevice;
  return it;
}

LAZY(CUmodule, module, NEED(cuModuleLoadData(&it, kText)); AFTERWARDS(cuModuleUnload(it)))
LAZY(CUfunction, function, NEED(cuModuleGetFunction(&it, module(), "k")))
LAZY(CUlibrary, library, NEED(cuLibraryLoadData(&it, kText, 0, 0, 0, 0, 0, 0)); AFTERWARDS(cuLibraryUnload(it)))
LAZY(CUkernel, kernel, NEED(cuLibraryGetKernel(&it, library(), "k")))
LAZY(CUcontext, context, NEED(cuCtxGetCurrent(&it)))
LAZY(void**, arguments, it = sweep::scratch<void*>(); *it = sweep::scratch<int>())
LAZY(CUmemGenericAllocationHandle, physical, NEED(cuMemCreate(&it, 2 * kGranule, in(physical_properties()), 0)); AFTERWARDS(cuMemRelease(it)))
LAZY(CUdeviceptr, reserved, NEED(cuMemAddressReserve(&it, 4 * kGranule, 0, 0, 0)); AFTERWARDS(cuMemUnmap(it, 2 * kGranule), cuMemAddressFree(it, 4 * kGranule)))
LAZY(CUdeviceptr, mapped, NEED(cuMemMap(it = reserved(), 2 * kGranule, 0, physical(), 0)))
LAZY(CUarray, array, {
  NEED(cuArrayCreate(&it, in(CUDA_ARRAY_DESCRIPTOR{64, 0, CU_AD_FORMAT_FLOAT, 1})));
  NEED(cuMemcpyDtoA(it, 0, on(device()), 256));
  AFTERWARDS(cuArrayDestroy(it));
})

CUDA_MEMCPY2D copy_2d() {
  CUDA_MEMCPY2D it = {};
  it.srcMemoryType = CU_MEMORYTYPE_DEVICE, it.srcDevice = on(device()), it.srcPitch = 128;
  it.dstMemoryType = CU_MEMORYTYPE_HOST, it.dstHost = pinned(), it.dstPitch = 64;
  it.WidthInBytes = 32, it.Height = 4;
  return it;
}

CUDA_MEMCPY3D copy_3d() {
  CUDA_MEMCPY3D it = {};
  it.srcMemoryType = CU_MEMORYTYPE_DEVICE, it.srcDevice = on(device()), it.srcPitch = 128, it.srcHeight = 8;
  it.dstMemoryType = CU_MEMORYTYPE_UNIFIED, it.dstDevice = on(device2()), it.dstPitch = 64, it.dstHeight = 8;
  it.WidthInBytes = 32, it.Height = 4, it.Depth = 2;
  return it;
}

int create_array(const CUDA_ARRAY3D_DESCRIPTOR* descriptor) {
  CUarray it;
  const int code = cuArray3DCreate(&it, descriptor);
  return code ? code : cuArrayDestroy(it);
}

int create_physical(size_t bytes, const CUmemAllocationProp* properties, unsigned long long flags) {
  CUmemGenericAllocationHandle it;
  const int code = cuMemCreate(&it, bytes, properties, flags);
  return code ? code : cuMemRelease(it);
}

int create_texture(unsigned format, unsigned channels, const CUDA_TEXTURE_DESC* sampler) {
  CUDA_RESOURCE_DESC resource = {CU_RESOURCE_TYPE_PITCH2D};
  resource.res.pitch2D = {on(device()), CUarray_format(format), channels, 16, 8, 512};
  CUtexObject it;
  const int code = cuTexObjectCreate(&it, &resource, sampler, nullptr);
  return code ? code : cuTexObjectDestroy(it);
}

int load_with(int option, long value) {
  CUmodule it;
  const int code = cuModuleLoadDataEx(&it, kText, 1, in(CUjit_option(option)), in((void*)value));
  return code ? code : cuModuleUnload(it);
}

LAZY(CUtensorMap*, map, static CUtensorMap storage; it = &storage)

void list_calls() {
  for (int id = 0; id < 23; ++id) {
    sweep::variant = "attribute " + std::to_string(id) + " ";
    if (id < 18) ONCE(cuFuncGetAttribute, out(), CUfunction_attribute(id), function());
    if (id < 18) SWEEP(cuFuncSetAttribute, fixed(function()), fixed(CUfunction_attribute(id)), 1);
    SWEEP(cuPointerGetAttribute, fixed(any()), fixed(CUpointer_attribute(id)), on(device()));
    // The others are pointers.
    if (id < 3 || id > 6 && id < 17) SWEEP_NEAR(load_with, fixed(id), 64);
  }
  sweep::variant = "";
  SWEEP(cuInit, 0);
  SWEEP(cuDeviceGet, out(), 0);
  SWEEP(cuDeviceGetName, any(), 64, 0);
  SWEEP(cuDevicePrimaryCtxGetState, 0, out(), out());
  SWEEP(cuCtxGetApiVersion, context(), out());
  SWEEP(cuCtxGetFlags, any());
  SWEEP(cuGetErrorName, CUDA_ERROR_INVALID_VALUE, any());
  SWEEP(cuModuleGetFunction, any(), module(), "k");
  SWEEP(cuModuleGetGlobal, any(), out(), module(), "v");
  SWEEP(cuModuleEnumerateFunctions, any(), 1, module());
  SWEEP(cuLibraryGetGlobal, any(), out(), library(), "v");
  SWEEP(cuLibraryGetManaged, any(), out(), library(), "v");
  SWEEP(cuLibraryEnumerateKernels, any(), 1, library());
  SWEEP(cuKernelGetFunction, any(), kernel());
  SWEEP(cuKernelSetAttribute, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 65536, kernel(), 0);
  ONCE(cuFuncGetAttribute, any(), CU_FUNC_ATTRIBUTE_NUM_REGS, CUfunction(kernel()));
  ONCE(cuFuncSetAttribute, CUfunction(kernel()), CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 1024);
  ONCE(cuFuncSetCacheConfig, CUfunction(kernel()), CU_FUNC_CACHE_PREFER_L1);
  ONCE(cuFuncGetParamInfo, CUfunction(kernel()), 0, out(), out());
  ONCE(cuFuncGetName, any(), CUfunction(kernel()));
  ONCE(cuOccupancyMaxActiveBlocksPerMultiprocessor, out(), CUfunction(kernel()), 256, 0);
  ONCE(cuFuncGetModule, any(), CUfunction(kernel()));
  ONCE(cuFuncIsLoaded, any(), CUfunction(kernel()));
  ONCE(cuFuncLoad, CUfunction(kernel()));
  ONCE(cuFuncSetSharedMemConfig, CUfunction(kernel()), CU_SHARED_MEM_CONFIG_DEFAULT_BANK_SIZE);
  ONCE(cuOccupancyMaxPotentialBlockSize, out(), out(), CUfunction(kernel()), nullptr, 0, 0);
  ONCE(cuOccupancyAvailableDynamicSMemPerBlock, any(), CUfunction(kernel()), 2, 256);
  ONCE(cuKernelGetFunction, any(), CUkernel(function()));
  ONCE(cuKernelGetName, any(), CUkernel(function()));
  ONCE(cuKernelGetParamInfo, CUkernel(function()), 0, out(), out());
  ONCE(cuKernelSetAttribute, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 1024, CUkernel(function()), 0);
  ONCE(cuKernelSetCacheConfig, CUkernel(function()), CU_FUNC_CACHE_PREFER_L1, 0);
  ONCE(cuKernelGetAttribute, any(), CU_FUNC_ATTRIBUTE_NUM_REGS, CUkernel(function()), 0);
  SWEEP(cuOccupancyMaxPotentialBlockSizeWithFlags, out(), out(), function(), nullptr, 0, 512, 0);
  SWEEP(cuLaunchKernel, function(), 2, 1, 1, 32, 1, 1, 0, stream, arguments(), nullptr);

  SWEEP(cuMemAlloc, any(), 256);
  SWEEP(cuMemAllocPitch, any(), out(), 100, 3, 4);
  SWEEP(cuMemAllocHost, any(), 256);
  SWEEP(cuMemHostAlloc, any(), 256, 0);
  SWEEP(cuMemAllocManaged, any(), fixed(256), 1);
  SWEEP(cuMemAllocAsync, any(), 256, stream);
  ONCE(cuMemFree, 0);
  ONCE(cuMemFreeHost, nullptr);
  ONCE(cuMemFreeAsync, 0, stream);
  SWEEP(cuMemGetAddressRange, out(), out(), on(device()));
  SWEEP(cuMemcpy, on(device2()), on(device()), 256);
  SWEEP(cuMemcpyHtoD, on(device()), host(), 256);
  SWEEP(cuMemcpyDtoH, host(), on(device()), 256);
  SWEEP(cuMemcpyDtoDAsync, on(device2()), on(device()), 256, stream);
  SWEEP(cuMemcpyHtoDAsync, on(device()), pinned(), 256, stream);
  SWEEP(cuMemcpyPeer, on(device2()), context(), on(device()), context(), 256);
  SWEEP(cuMemcpyAtoD, on(device2()), array(), 16, 64);
  SWEEP(cuMemcpyHtoA, array(), 16, host(), 64);
  SWEEP(cuMemcpy2D, in(copy_2d()));
  SWEEP(cuMemcpy3D, in(copy_3d()));
  SWEEP(cuMemsetD16, on(device()), 7, 64);
  SWEEP(cuMemsetD32Async, on(device()), 7, 64, stream);
  SWEEP(cuMemsetD2D8, on(device()), 128, 7, 16, 4);
  SWEEP(cuMemsetD2D32, on(device()), 128, 7, 16, 4);
  SWEEP(cuMemsetD2D16Async, on(device()), 128, 7, 16, 1, stream);
  SWEEP(create_array, in(CUDA_ARRAY3D_DESCRIPTOR{16, 16, 6, CU_AD_FORMAT_FLOAT, 1, 0}));
  SWEEP(create_texture, CU_AD_FORMAT_FLOAT, 1, in(CUDA_TEXTURE_DESC{}));
  SWEEP(create_texture, CU_AD_FORMAT_UNSIGNED_INT8, 4, in(CUDA_TEXTURE_DESC{{}, CU_TR_FILTER_MODE_LINEAR}));

  SWEEP_NEAR(create_texture, fixed(CU_AD_FORMAT_UNORM_INT8X1), fixed(1), in(CUDA_TEXTURE_DESC{}));

  SWEEP(cuMemGetAllocationGranularity, out(), in(physical_properties()), CU_MEM_ALLOC_GRANULARITY_MINIMUM);
  SWEEP(create_physical, kGranule, in(physical_properties()), 0);
  SWEEP(cuMemAddressReserve, any(), kGranule, 0, 0, 0);
  for (int shift : {12, 16, 20, 21}) {
    sweep::variant = "2^" + std::to_string(shift) + " ";
    PLAINLY(cuMemAddressReserve, any(), kGranule, 0, 0x7000'0000'0000 + (1 << shift), 0);
  }
  sweep::variant = "";
  SWEEP(cuMemAddressFree, reserved(), 4 * kGranule);
  SWEEP(cuMemMap, reserved(), 2 * kGranule, 0, fixed(physical()), 0);
  ONCE(cuMemMap, reserved(), kGranule, kGranule, physical(), 0);
  ONCE(cuMemMap, mapped(), 2 * kGranule, 0, physical(), 0);
  SWEEP(cuMemUnmap, mapped(), 2 * kGranule);
  ONCE(cuMemUnmap, reserved(), 2 * kGranule);
  ONCE(cuMemAddressFree, mapped(), 4 * kGranule);
  ONCE(cuMemFree, mapped());
  ONCE(cuMemsetD8, mapped(), 0, 16);
  SWEEP(cuMemSetAccess, mapped(), 2 * kGranule, in(CUmemAccessDesc{kOnDevice, CU_MEM_ACCESS_FLAGS_PROT_READWRITE}), 1);
  SWEEP(cuMemGetAccess, out(), in(kOnDevice), mapped());
  SWEEP(cuMemRetainAllocationHandle, any(), (void*)mapped());

  for (int swizzle : {0, 1, 3}) {
    for (int interleave : {0, 1, 2}) {
      sweep::variant = "swizzle " + std::to_string(swizzle) + ", interleave " + std::to_string(interleave) + " ";
      SWEEP(cuTensorMapEncodeTiled, map(), CU_TENSOR_MAP_DATA_TYPE_FLOAT16, 3, device(), in<cuuint64_t>(64, 16, 4), in<cuuint64_t>(128, 2048), in<cuuint32_t>(16, 8, 2), in<cuuint32_t>(1, 1, 1), CUtensorMapInterleave(interleave), CUtensorMapSwizzle(swizzle), CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
    }
  }
  sweep::variant = "";
  SWEEP_NEAR(load_with, fixed(CU_JIT_TARGET), 80);
  for (int target : {75, 86, 90, 100, 0x1005a}) {
    sweep::variant = "target " + std::to_string(target) + " ";
    PLAINLY(load_with, CU_JIT_TARGET, target);
  }
  sweep::variant = "";
  SWEEP(cuTensorMapEncodeIm2col, map(), CU_TENSOR_MAP_DATA_TYPE_FLOAT16, 3, device(), in<cuuint64_t>(64, 16, 4), in<cuuint64_t>(128, 2048), in(-1), in(-1), 16, 32, in<cuuint32_t>(1, 1, 1), CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_NONE, CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
}
