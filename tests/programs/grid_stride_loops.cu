// Grid-stride loops in grids so large that the CPU takes their trips for many blocks in turn.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>

#include <algorithm>

#include "check.h"

namespace cg = cooperative_groups;

constexpr int kThreads = 256;

__device__ int first() { return blockIdx.x * blockDim.x + threadIdx.x; }
__device__ int step() { return gridDim.x * blockDim.x; }

std::vector<unsigned> numbers(int n) {
  std::vector<unsigned> all(n);
  for (int i = 0; i < n; ++i) all[i] = i * 2654435761u >> 7;
  return all;
}

// The hash depends on the order of a thread's trips, and the weight on that of its block's.
__global__ void hash(const unsigned* in, unsigned* out, int n, int quitters) {
  if (blockIdx.x % 7 == quitters || threadIdx.x % 50 == quitters) return;
  unsigned own = in[first() % n], weight = blockIdx.x;
  for (int start = blockIdx.x * blockDim.x; start < n; start += step()) {
    weight = weight * 5 + 1;
    if (start + threadIdx.x < n) own = own * 31 + in[start + threadIdx.x] * weight;
  }
  for (int i = first(); i < n / 2; i += step()) own = own * 17 ^ in[i];
  out[first()] = own + weight;
}

void keep_each_blocks_values(int blocks, int n) {
  const std::vector<unsigned> in = numbers(n);
  const int threads = blocks * kThreads;
  for (int quitters : {3, 99}) {
    const DeviceArray<unsigned> input(in), out(threads);
    hash<<<blocks, kThreads>>>(input.ptr, out.ptr, n, quitters);
    std::vector<unsigned> wanted(threads);
    for (int t = 0; t < threads; ++t) {
      const int block = t / kThreads, lane = t % kThreads;
      if (block % 7 == quitters || lane % 50 == quitters) continue;
      unsigned own = in[t % n], weight = block;
      for (int i = t; i - lane < n; i += threads) {
        weight = weight * 5 + 1;
        if (i < n) own = own * 31 + in[i] * weight;
      }
      for (int i = t; i < n / 2; i += threads) own = own * 17 ^ in[i];
      wanted[t] = own + weight;
    }
    EXPECT_EQ(out.read(), wanted);
  }
}

enum Kept { kInRegisters, kInShared, kInLocal };

template <Kept kept>
__global__ void sum_blocks(const unsigned* in, unsigned* sums, int n) {
  __shared__ unsigned partial[kThreads];
  unsigned own[8] = {};
  if (kept == kInShared) partial[threadIdx.x ^ 1] = 0;
  if (kept == kInShared) __syncwarp();
  for (int i = first(); i < n; i += step()) {
    if (kept == kInShared) partial[threadIdx.x] += in[i];
    own[kept == kInLocal ? in[i] % 8 : 0] += in[i];
  }
  if (kept != kInShared) {
    partial[threadIdx.x] = own[0] + own[1] + own[2] + own[3] + own[4] + own[5] + own[6] + own[7];
  }
  __syncthreads();
  if (threadIdx.x >= 32) return;
  unsigned sum = 0;
  for (int i = threadIdx.x; i < kThreads; i += 32) sum += partial[i];
  sum = cg::reduce(cg::tiled_partition<32>(cg::this_thread_block()), sum, cg::plus<unsigned>());
  if (threadIdx.x == 0) sums[blockIdx.y * gridDim.x + blockIdx.x] = sum + blockIdx.y;
}

void keep_each_blocks_memory(int blocks, int n) {
  constexpr int kRows = 3;
  const std::vector<unsigned> in = numbers(n);
  std::vector<unsigned> wanted(kRows * blocks);
  for (int row = 0; row < kRows; ++row) {
    std::fill_n(wanted.begin() + row * blocks, blocks, row);
    for (int i = 0; i < n; ++i) wanted[row * blocks + i / kThreads % blocks] += in[i];
  }
  const DeviceArray<unsigned> input(in);
  for (auto kernel : {sum_blocks<kInRegisters>, sum_blocks<kInShared>, sum_blocks<kInLocal>}) {
    const DeviceArray<unsigned> sums(kRows * blocks);
    kernel<<<dim3(blocks, kRows), kThreads>>>(input.ptr, sums.ptr, n);
    EXPECT_EQ(sums.read(), wanted);
  }
}

int main() {
  for (int blocks : {67, 301}) {
    const int threads = blocks * kThreads;
    // No trip, one, a second in the first blocks only, and several.
    for (int n : {threads / 3, threads, threads + 1000, 5 * threads - 777}) {
      keep_each_blocks_values(blocks, n);
      keep_each_blocks_memory(blocks, n);
    }
  }
  return finish();
}
