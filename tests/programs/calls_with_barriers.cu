// Barriers and shuffles work inside functions that cannot be inlined: recursive ones, and those
// called through a pointer.
#include "check.h"

constexpr int kThreads = 128;
constexpr unsigned kAll = 0xffffffff;

// Sums cells on the way down, and reads the result on the way back up.
__device__ __noinline__ int fold(int* cells, int width) {
  if (width == 0) return 0;
  if (threadIdx.x < width) cells[threadIdx.x] += cells[threadIdx.x + width];
  __syncthreads();
  const int below = fold(cells, width / 2);
  __syncthreads();
  return 2 * below + cells[0];
}

__global__ void recursive_barriers(int first_width, int* out) {
  __shared__ int cells[kThreads];
  cells[threadIdx.x] = threadIdx.x + blockIdx.x;
  __syncthreads();
  out[blockIdx.x * kThreads + threadIdx.x] = fold(cells, first_width);
}

// A butterfly sum, with each shuffle after the call that it depends on.
__device__ __noinline__ int butterfly(int value, int distance) {
  if (distance == 0) return value;
  const int partial = butterfly(value, distance / 2);
  return partial + __shfl_xor_sync(kAll, partial, distance);
}

__global__ void recursive_shuffles(int distance, int* out) {
  out[threadIdx.x] = butterfly(threadIdx.x, distance);
}

using Exchange = int (*)(int*, int);

__device__ int reverse_block(int* cells, int value) {
  cells[threadIdx.x] = value;
  __syncthreads();
  value = cells[kThreads - 1 - threadIdx.x];
  __syncthreads();
  return value;
}
__device__ int rotate_warp(int*, int value) { return __shfl_sync(kAll, value, threadIdx.x + 1); }
__device__ int first_even(int*, int value) { return __shfl_sync(0x55555555, value, 0); }
__device__ int last_odd(int*, int value) { return __shfl_sync(0xaaaaaaaa, value, 31); }
__device__ Exchange exchanges[] = {reverse_block, rotate_warp, first_even, last_odd};

__global__ void indirect_uniform(int steps, int* out) {
  __shared__ int cells[kThreads];
  int value = threadIdx.x;
  for (int step = 0; step < steps; ++step) value = exchanges[step](cells, value);
  out[threadIdx.x] = value;
}

__global__ void indirect_divergent(int* out) {
  out[threadIdx.x] = exchanges[2 + threadIdx.x % 2](nullptr, threadIdx.x);
}

int main() {
  DeviceArray<int> folds(3 * kThreads), sums(kThreads), uniform(kThreads), divergent(kThreads);
  recursive_barriers<<<3, kThreads>>>(kThreads / 2, folds.ptr);
  recursive_shuffles<<<1, kThreads>>>(16, sums.ptr);
  indirect_uniform<<<1, kThreads>>>(2, uniform.ptr);
  indirect_divergent<<<1, kThreads>>>(divergent.ptr);

  const auto by_fold = folds.read(), by_sum = sums.read();
  const auto by_uniform = uniform.read(), by_divergent = divergent.read();
  for (int t = 0; t < kThreads; ++t) {
    const int warp = t / 32 * 32;
    for (int block = 0; block < 3; ++block) {
      const int total = kThreads * (kThreads - 1) / 2 + block * kThreads;
      EXPECT_EQ(by_fold[block * kThreads + t], 127 * total);
    }
    EXPECT_EQ(by_sum[t], 32 * warp + 496);
    EXPECT_EQ(by_uniform[t], kThreads - 1 - (warp + (t + 1) % 32));
    EXPECT_EQ(by_divergent[t], warp + t % 2 * 31);
  }
  return finish();
}
