// What the sweeps of the runtime make their calls on.
#pragma once

#include "memories.h"

const void* kernel_symbol();
const void* table_symbol();

using sweep::stream;

inline const void* kernel() { return sweep::note_handle(kernel_symbol()); }
inline const void* symbol() { return sweep::note_handle(table_symbol()); }
inline void do_nothing(void*) {}

constexpr cudaMemLocation kOnDevice = {cudaMemLocationTypeDevice, 0};
constexpr cudaChannelFormatDesc kFloat = {32, 0, 0, 0, cudaChannelFormatKindFloat};

LAZY(void**, arguments, it = sweep::scratch<void*>(); *it = sweep::scratch<int>())
LAZY(cudaStream_t, new_stream, NEED(cudaStreamCreate(&it)))
LAZY(cudaEvent_t, event, NEED(cudaEventCreate(&it)))
LAZY(cudaEvent_t, recorded, NEED(cudaEventCreate(&it)); NEED(cudaEventRecord(it, stream)))
LAZY(cudaEvent_t, untimed, NEED(cudaEventCreateWithFlags(&it, cudaEventDisableTiming)); NEED(cudaEventRecord(it, stream)))
LAZY(void*, allocation, NEED(cudaMalloc(&it, 4096)))
LAZY(void*, pinned_allocation, NEED(cudaMallocHost(&it, 4096)))
LAZY(void*, managed_allocation, NEED(cudaMallocManaged(&it, 4096, cudaMemAttachGlobal)))
LAZY(void*, pooled, NEED(cudaMallocAsync(&it, 4096, stream)))

inline cudaArray_t filled_array(cudaExtent extent, unsigned flags = 0) {
  cudaArray_t it;
  NEED(cudaMalloc3DArray(&it, &kFloat, extent, flags));
  cudaMemcpy3DParms fill = {};
  fill.srcPtr = {device(), extent.width * 4, extent.width, extent.height};
  fill.dstArray = it, fill.kind = cudaMemcpyDeviceToDevice;
  fill.extent = {extent.width, std::max<size_t>(extent.height, 1), std::max<size_t>(extent.depth, 1)};
  NEED(cudaMemcpy3D(&fill));
  AFTERWARDS(cudaFreeArray(it));
  return it;
}

LAZY(cudaArray_t, array, it = filled_array({32, 16, 0}))
LAZY(cudaArray_t, array2, it = filled_array({32, 16, 0}, cudaArraySurfaceLoadStore))
LAZY(cudaArray_t, row_array, it = filled_array({32, 0, 0}))
LAZY(cudaArray_t, volume, it = filled_array({32, 16, 8}))
LAZY(cudaArray_t, layers, it = filled_array({32, 16, 8}, cudaArrayLayered))
LAZY(cudaMipmappedArray_t, mipmap, NEED(cudaMallocMipmappedArray(&it, &kFloat, {32, 16, 0}, 3, 0)); AFTERWARDS(cudaFreeMipmappedArray(it)))

inline cudaMemcpy3DParms copy_3d(cudaArray_t from = nullptr, cudaArray_t to = nullptr) {
  cudaMemcpy3DParms it = {};
  if (!(it.srcArray = from)) it.srcPtr = {device(), 128, 128, 8};
  if (!(it.dstArray = to)) it.dstPtr = {device2(), 128, 128, 8};
  it.extent = {16, 4, 2}, it.kind = cudaMemcpyDeviceToDevice;
  return it;
}

inline cudaMemPoolProps pool_properties() {
  cudaMemPoolProps it = {};
  it.allocType = cudaMemAllocationTypePinned, it.location = kOnDevice;
  return it;
}

LAZY(cudaMemPool_t, pool, auto properties = pool_properties(); NEED(cudaMemPoolCreate(&it, &properties)); AFTERWARDS(cudaMemPoolDestroy(it)))
