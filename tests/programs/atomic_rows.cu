// Atomics on adjacent addresses, which blocks make at the same time, and on bins that are looked up.
#include <algorithm>

#include "check.h"

constexpr int kBlocks = 600, kThreads = 128;

__global__ void update_rows(unsigned* counts, int* least, float* sums, unsigned* tickets, int n) {
  const int t = threadIdx.x;
  if (t >= n) return;
  tickets[t * kBlocks + blockIdx.x] = atomicAdd(&counts[t], 0x01000001u);
  atomicMin(&least[t], t - int(blockIdx.x));
  // A subnormal counts as zero.
  atomicAdd(&sums[t], t % 2 ? float(t) : 1e-40f);
}

__global__ void histogram(const unsigned char* data, int n, int* bins) {
  __shared__ int own[kThreads];
  own[threadIdx.x] = 0;
  __syncthreads();
  for (int i = blockIdx.x * kThreads + threadIdx.x; i < n; i += 4 * kThreads)
    atomicAdd(&own[data[i] >> 1], i % 7);
  __syncthreads();
  atomicAdd(&bins[threadIdx.x], own[threadIdx.x]);
}

// The bin is the one that was read, and not what the array holds later.
__global__ void count_and_clear(unsigned char* data, int* bins) {
  __shared__ int own[kThreads];
  own[threadIdx.x] = 0;
  __syncthreads();
  const int i = blockIdx.x * kThreads + threadIdx.x, bin = data[i] >> 1;
  data[i] = 0;
  atomicAdd(&own[bin], 1);
  __syncthreads();
  atomicAdd(&bins[threadIdx.x], own[threadIdx.x]);
}

void test_rows(int first, int n) {
  DeviceArray<unsigned> counts(first + kThreads), tickets(n * kBlocks);
  DeviceArray<int> least(first + kThreads);
  DeviceArray<float> sums(first + kThreads);
  update_rows<<<kBlocks, kThreads>>>(counts.ptr + first, least.ptr + first, sums.ptr + first, tickets.ptr, n);
  const auto counted = counts.read(), drawn = tickets.read();
  const auto lowest = least.read();
  const auto summed = sums.read();
  for (int t = 0; t < kThreads; ++t) {
    EXPECT_EQ(counted[first + t], t < n ? kBlocks * 0x01000001u : 0);
    EXPECT_EQ(lowest[first + t], t < n ? t - (kBlocks - 1) : 0);
    EXPECT_EQ(summed[first + t], t < n && t % 2 ? t * kBlocks : 0);
  }
  std::vector<unsigned> all(kBlocks);
  for (unsigned i = 0; i < kBlocks; ++i) all[i] = i * 0x01000001u;
  for (int t = 0; t < n; ++t)
    EXPECT_EQ(std::is_permutation(all.begin(), all.end(), &drawn[t * kBlocks]), true);
}

void test_bins() {
  std::vector<unsigned char> data(40 * kThreads);
  std::vector<int> weighted(kThreads), counted(kThreads);
  const int n = data.size() - 45;
  for (int i = 0; i < int(data.size()); ++i) {
    data[i] = i * i / 3;
    weighted[data[i] >> 1] += i < n ? i % 7 : 0;
    ++counted[data[i] >> 1];
  }
  DeviceArray<unsigned char> bytes(data);
  DeviceArray<int> bins(kThreads), counts(kThreads);
  histogram<<<4, kThreads>>>(bytes.ptr, n, bins.ptr);
  EXPECT_EQ(bins.read(), weighted);
  count_and_clear<<<40, kThreads>>>(bytes.ptr, counts.ptr);
  EXPECT_EQ(counts.read(), counted);
}

int main() {
  test_rows(0, kThreads);
  test_rows(4, 77);
  test_rows(1, kThreads);
  test_bins();
  return finish();
}
