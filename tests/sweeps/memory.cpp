// The runtime's allocations, copies, fills and pools.
#include "runtime_objects.h"

void start() { sweep::make_memories(); }

cudaMemcpy3DPeerParms peer_copy() {
  cudaMemcpy3DPeerParms it = {};
  it.srcPtr = {device(), 128, 128, 8}, it.dstPtr = {device2(), 128, 128, 8}, it.extent = {16, 4, 2};
  return it;
}

int copy_to_peer_array(cudaArray_t to, char* from, size_t to_x, size_t from_x) {
  cudaMemcpy3DPeerParms it = {};
  it.srcPtr = {from, 128, 128, 8}, it.srcPos.x = from_x, it.dstArray = to, it.dstPos.x = to_x, it.extent = {16, 4, 2};
  return cudaMemcpy3DPeerAsync(&it, stream);
}

cudaMemcpyAttributes in_stream_order() {
  cudaMemcpyAttributes it = {};
  it.srcAccessOrder = cudaMemcpySrcAccessOrderStream;
  return it;
}

int create_pool(cudaMemPoolProps* properties) {
  cudaMemPool_t it;
  const int code = cudaMemPoolCreate(&it, properties);
  return code ? code : cudaMemPoolDestroy(it);
}

LAZY(cudaMemPool_t, spare_pool, NEED(cudaMemPoolCreate(&it, in(pool_properties()))))

int allocate_3d(cudaPitchedPtr* it, size_t width, size_t height, size_t depth) {
  return cudaMalloc3D(it, {width, height, depth});
}

int kind_of(void* pointer, int* kind) {
  cudaPointerAttributes it = {};
  const int code = cudaPointerGetAttributes(&it, pointer);
  *kind = it.type * 1000 + (it.device + 2) * 100 + !!it.devicePointer * 10 + !!it.hostPointer;
  return code;
}

void list_calls() {
  SWEEP(cudaMalloc, any(), 256);
  SWEEP(cudaMallocHost, any(), 256);
  SWEEP(cudaHostAlloc, any(), 256, 0);
  SWEEP(cudaMallocManaged, any(), fixed(256), cudaMemAttachGlobal);
  ONCE(cudaMallocManaged, any(), 0, cudaMemAttachGlobal);
  SWEEP(cudaMallocPitch, any(), any(), 100, 3);
  SWEEP_NEAR(allocate_3d, any(), 100, 3, 2);
  SWEEP(cudaMallocAsync, any(), 256, stream);
  SWEEP(cudaMallocFromPoolAsync, any(), 256, pool(), stream);
  using Pointer = std::function<void*()>;
  const std::pair<std::string, Pointer> pointers[] = {
      {"device", allocation}, {"pinned", pinned_allocation}, {"managed", managed_allocation},
      {"pooled", pooled}, {"host", pages}, {"registered", registered}, {"null", [] { return nullptr; }},
      {"symbol", [] { void* it; NEED(cudaGetSymbolAddress(&it, symbol())); return it; }},
      {"freed", [] { NEED(cudaFree(allocation())); return allocation(); }}};
  for (auto& [kind, make] : pointers) {
    for (int offset : {0, 16}) {
      const auto pointer = [offset, make = make] { return (char*)make() + offset; };
      sweep::variant = kind + "+" + std::to_string(offset) + " ";
      ONCE(cudaFree, pointer());
      ONCE(cudaFreeHost, pointer());
      ONCE(cudaFreeAsync, pointer(), stream);
      ONCE(cudaHostUnregister, pointer());
      ONCE(cudaHostGetFlags, out(), pointer());
      ONCE(cudaHostGetDevicePointer, any(), pointer(), 0);
      ONCE(cudaIpcGetMemHandle, any(), pointer());
      ONCE(kind_of, pointer(), out());
      ONCE(cudaMemsetAsync, pointer(), 0, 16, stream);
      ONCE(cudaMemPrefetchAsync, pointer(), 16, kOnDevice, 0, stream);
      ONCE(cudaMemAdvise, pointer(), 16, cudaMemAdviseSetPreferredLocation, kOnDevice);
      ONCE(cudaStreamAttachMemAsync, stream, pointer(), 0, cudaMemAttachSingle);
      if (kind != "host") ONCE(cudaHostRegister, pointer(), 16, 0);
    }
  }
  sweep::variant = "";
  SWEEP(cudaHostRegister, pages(), 4096, 0);
  SWEEP(cudaHostGetDevicePointer, any(), pinned(), 0);

  const auto kOut = cudaMemcpyDeviceToHost, kIn = cudaMemcpyHostToDevice, kWithin = cudaMemcpyDeviceToDevice;
  SWEEP(cudaMemcpy, device(), host(), 256, kIn);
  SWEEP(cudaMemcpy, host(), device(), 256, kOut);
  SWEEP(cudaMemcpy, device2(), device(), 256, kWithin);
  SWEEP(cudaMemcpy, pinned(), host(), 256, cudaMemcpyHostToHost);
  SWEEP(cudaMemcpy, device(), managed(), 0, cudaMemcpyDefault);
  SWEEP(cudaMemcpyAsync, device(), pinned(), 256, kIn, stream);
  SWEEP(cudaMemcpyAsync, host(), device(), 256, kOut, stream);
  SWEEP(cudaMemcpyAsync, managed(), device(), 256, cudaMemcpyDefault, stream);
  SWEEP(cudaMemcpyPeer, device2(), 0, device(), 0, 256);
  SWEEP(cudaMemcpyPeerAsync, device2(), 0, device(), 0, 256, stream);
  SWEEP(cudaMemcpy2D, device(), 128, host(), 64, 32, 4, kIn);
  SWEEP(cudaMemcpy2D, device2(), 128, device(), 64, 32, 1, kWithin);
  SWEEP(cudaMemcpy2DAsync, pinned(), 128, device(), 64, 32, 4, kOut, stream);
  SWEEP(cudaMemcpy3D, in(copy_3d()));
  SWEEP(cudaMemcpy3DAsync, in(copy_3d(volume())), stream);
  SWEEP(cudaMemcpy3DAsync, in(copy_3d(nullptr, layers())), stream);
  SWEEP(cudaMemcpy3DAsync, in(copy_3d(volume(), layers())), stream);
  SWEEP_NEAR(copy_to_peer_array, volume(), fixed(device2()), 2, 3);
  SWEEP(cudaMemcpy3DPeerAsync, in(peer_copy()), stream);
  SWEEP(cudaMemcpyBatchAsync, in<void*>(device()), in<const void*>(pinned()), in<size_t>(256), fixed(1), in(in_stream_order()), in<size_t>(0), 1, stream);
  SWEEP(cudaMemcpyToSymbol, symbol(), host(), 128, 16, kIn);
  SWEEP(cudaMemcpyToSymbolAsync, symbol(), device(), 128, 16, kWithin, stream);
  SWEEP(cudaMemcpyFromSymbolAsync, pinned(), symbol(), 0, 16, kOut, stream);
  SWEEP(cudaGetSymbolSize, out(), symbol());
  SWEEP(cudaGetSymbolAddress, any(), symbol());
  SWEEP(cudaMemcpy2DToArray, array(), 16, 2, host(), 128, 64, 4, kIn);
  SWEEP(cudaMemcpy2DToArrayAsync, row_array(), 16, 0, device(), 128, 64, 1, kWithin, stream);
  SWEEP(cudaMemcpy2DFromArray, host(), 128, array(), 16, 2, 64, 4, kOut);
  SWEEP(cudaMemcpy2DFromArrayAsync, device2(), 128, volume(), 16, 2, 64, 4, kWithin, stream);
  SWEEP(cudaMemcpy2DArrayToArray, array2(), 16, 2, array(), 8, 1, 64, 4, kWithin);
  SWEEP(cudaMemcpyToArray, array(), 16, 2, host(), 256, kIn);
  SWEEP(cudaMemcpyFromArrayAsync, pinned(), array(), 16, 2, 256, kOut, stream);
  SWEEP(cudaMemcpyArrayToArray, array2(), 16, 2, array(), 8, 1, 64, kWithin);

  SWEEP(cudaMemset, device(), 7, 256);
  SWEEP(cudaMemsetAsync, device(), 7, 0, stream);
  SWEEP(cudaMemset2D, device(), 128, 7, 32, 4);
  SWEEP(cudaMemset2DAsync, device(), 128, 7, 32, 1, stream);
  SWEEP(cudaMemset3DAsync, (cudaPitchedPtr{device(), 128, 128, 8}), 7, (cudaExtent{16, 4, 2}), stream);

  SWEEP_NEAR(cudaMemPrefetchAsync, managed(), 4096, kOnDevice, 0, stream);
  SWEEP_NEAR(cudaMemPrefetchAsync, managed(), fixed(65537), kOnDevice, 0, stream);
  SWEEP_NEAR(cudaMemAdvise, managed_allocation(), 4096, cudaMemAdviseSetAccessedBy, kOnDevice);
  SWEEP_NEAR(cudaMemAdvise, managed_allocation(), 4096, cudaMemAdviseSetPreferredLocation, (cudaMemLocation{cudaMemLocationTypeHost, 0}));
  SWEEP(cudaMemRangeGetAttribute, out{4}, 4, cudaMemRangeAttributePreferredLocation, managed_allocation(), 4096);
  SWEEP(cudaStreamAttachMemAsync, stream, managed_allocation(), 4096, cudaMemAttachSingle);

  SWEEP(create_pool, in(pool_properties()));
  ONCE(cudaMemPoolDestroy, spare_pool());
  SWEEP(cudaMemPoolTrimTo, pool(), 0);
  SWEEP(cudaMemPoolGetAttribute, pool(), cudaMemPoolAttrReleaseThreshold, out{8});
  SWEEP(cudaMemPoolSetAttribute, pool(), cudaMemPoolAttrReleaseThreshold, in<long>(64));
  SWEEP(cudaMemPoolSetAttribute, pool(), cudaMemPoolAttrUsedMemHigh, in<long>(0));
  SWEEP(cudaMemPoolSetAccess, pool(), in(cudaMemAccessDesc{kOnDevice, cudaMemAccessFlagsProtReadWrite}), 1);
  SWEEP(cudaMemPoolGetAccess, out(), pool(), in(kOnDevice));
  SWEEP(cudaMemPoolExportToShareableHandle, any(), pool(), cudaMemHandleTypePosixFileDescriptor, 0);
  SWEEP(cudaMemPoolExportPointer, any(), pooled());
  SWEEP(cudaDeviceGetDefaultMemPool, any(), 0);
  SWEEP(cudaMemGetDefaultMemPool, any(), in(kOnDevice), cudaMemAllocationTypePinned);
  SWEEP(cudaMemGetMemPool, any(), in(kOnDevice), cudaMemAllocationTypePinned);
  SWEEP(cudaMemGetInfo, any(), any());
}
