// What the runtime reads back: advice, limits, attributes, occupancy and a graph's drawing. Also
// batches of copies, and the choice of a default device.
// compilers: nvcc
// env: GANTRY_CPU_DEVICES=2
#include <unistd.h>

#include "check.h"

constexpr size_t kPage = 4096;

__global__ void __launch_bounds__(256) bounded(int* out) {
  __shared__ int table[1000];
  table[threadIdx.x] = *out;
  __syncthreads();
  *out = table[999 - *out];
}

static int ask(cudaMemRangeAttribute attribute, const char* start, size_t bytes) {
  int answer = 77;
  CUDA_OK(cudaMemRangeGetAttribute(&answer, sizeof answer, attribute, start, bytes));
  return answer;
}

static void advice() {
  const cudaMemLocation host = {cudaMemLocationTypeHost}, device = {cudaMemLocationTypeDevice, 1};
  char* memory;
  CUDA_OK(cudaMallocManaged(&memory, 9 * kPage));
  char* const pages = memory + -reinterpret_cast<uintptr_t>(memory) % kPage;
  CUDA_OK(cudaMemAdvise(pages, 8 * kPage, cudaMemAdviseSetReadMostly, host));
  CUDA_OK(cudaMemAdvise(pages + 3 * kPage + 5, 1, cudaMemAdviseUnsetReadMostly, host));
  EXPECT_EQ(ask(cudaMemRangeAttributeReadMostly, pages, 3 * kPage), 1);
  EXPECT_EQ(ask(cudaMemRangeAttributeReadMostly, pages, 8 * kPage), 0);
  EXPECT_EQ(ask(cudaMemRangeAttributePreferredLocation, pages, kPage), cudaInvalidDeviceId);

  CUDA_OK(cudaMemPrefetchAsync(pages, 4 * kPage, device, 0));
  CUDA_OK(cudaMemPrefetchAsync(pages + 2 * kPage, 4 * kPage, host, 0));
  EXPECT_EQ(ask(cudaMemRangeAttributeLastPrefetchLocation, pages, 2 * kPage), 1);
  EXPECT_EQ(ask(cudaMemRangeAttributeLastPrefetchLocation, pages, 3 * kPage), cudaInvalidDeviceId);
  EXPECT_EQ(ask(cudaMemRangeAttributeLastPrefetchLocation, pages + 3 * kPage, 1), cudaCpuDeviceId);

  std::vector<int> users(2);
  CUDA_OK(cudaMemAdvise(pages, kPage, cudaMemAdviseSetAccessedBy, device));
  CUDA_OK(cudaMemRangeGetAttribute(users.data(), 8, cudaMemRangeAttributeAccessedBy, pages, kPage));
  EXPECT_EQ(users, std::vector<int>{1, cudaInvalidDeviceId});

  // The next allocation at this address starts with no advice.
  CUDA_OK(cudaFree(memory));
  CUDA_OK(cudaMallocManaged(&memory, 9 * kPage));
  EXPECT_EQ(ask(cudaMemRangeAttributeReadMostly, memory + kPage, 1), 0);
  CUDA_OK(cudaFree(memory));
}

static void limits_and_occupancy() {
  size_t bytes = 0;
  CUDA_OK(cudaDeviceSetLimit(cudaLimitPrintfFifoSize, 4 << 20));
  CUDA_OK(cudaDeviceGetLimit(&bytes, cudaLimitPrintfFifoSize));
  EXPECT_EQ(bytes, 4 << 20);

  cudaFuncAttributes attributes;
  CUDA_OK(cudaFuncGetAttributes(&attributes, bounded));
  EXPECT_EQ(attributes.maxThreadsPerBlock, 256);
  EXPECT_EQ(attributes.sharedSizeBytes, 4000);

  // A multiprocessor has 164 KiB of shared memory, so two such blocks fit.
  int blocks = -1, threads = -1;
  CUDA_OK(cudaFuncSetAttribute(bounded, cudaFuncAttributeMaxDynamicSharedMemorySize, 70'000));
  CUDA_OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, bounded, 64, 70'000));
  EXPECT_EQ(blocks, 2);
  CUDA_OK(cudaOccupancyMaxPotentialBlockSize(&blocks, &threads, bounded));
  EXPECT_EQ(threads, 256);

  cudaMemPool_t by_device, by_location;
  cudaMemLocation location = {cudaMemLocationTypeDevice, 1};
  CUDA_OK(cudaDeviceGetDefaultMemPool(&by_device, 1));
  CUDA_OK(cudaMemGetMemPool(&by_location, &location, cudaMemAllocationTypePinned));
  EXPECT_EQ(by_device == by_location, true);
}

static void batch(cudaStream_t stream) {
  DeviceArray<int> out(3), in(std::vector<int>{7});
  int* pinned;
  CUDA_OK(cudaMallocHost(&pinned, 2 * sizeof(int)));
  pinned[0] = 1, pinned[1] = 2;
  void* to[] = {out.ptr, out.ptr + 1};
  const void* from[] = {in.ptr, pinned};
  size_t sizes[] = {4, 8}, starts[] = {0, 1};
  cudaMemcpyAttributes attributes[] = {{cudaMemcpySrcAccessOrderStream},
                                       {cudaMemcpySrcAccessOrderDuringApiCall}};
  CUDA_OK(cudaLaunchHostFunc(stream, [](void*) { usleep(20'000); }, nullptr));
  CUDA_OK(cudaMemcpyBatchAsync(to, from, sizes, 2, attributes, starts, 2, stream));
  pinned[0] = -1;
  EXPECT_EQ(out.read(), std::vector<int>{7, 1, 2});
  EXPECT_EQ(cudaMemcpyBatchAsync(to, from, sizes, 1, attributes, starts, 2, stream),
            cudaErrorInvalidValue);
  cudaGetLastError();
  CUDA_OK(cudaFreeHost(pinned));
}

static void drawing(cudaStream_t stream) {
  DeviceArray<int> out(1);
  cudaGraph_t graph;
  CUDA_OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  CUDA_OK(cudaMemsetAsync(out.ptr, 0, sizeof(int), stream));
  bounded<<<1, 1, 0, stream>>>(out.ptr);
  CUDA_OK(cudaStreamEndCapture(stream, &graph));
  char path[] = "/tmp/graph-XXXXXX", text[500] = {};
  const int file = mkstemp(path);
  CUDA_OK(cudaGraphDebugDotPrint(graph, path, 0));
  EXPECT_EQ(read(file, text, sizeof text - 1) > 0, true);
  unlink(path);
  EXPECT_EQ(strstr(text, "digraph") && strstr(text, "bounded") && strstr(text, " -> "), true);
}

int main() {
  int preferred[] = {1, 0}, device = -1;
  CUDA_OK(cudaSetValidDevices(preferred, 2));
  CUDA_OK(cudaGetDevice(&device));
  EXPECT_EQ(device, 1);

  cudaStream_t stream;
  CUDA_OK(cudaStreamCreate(&stream));
  advice();
  limits_and_occupancy();
  batch(stream);
  drawing(stream);
  return finish();
}
