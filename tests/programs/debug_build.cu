// Unoptimised code with debug sections: nothing is inlined, and every access is generic.
// nvcc-flags: -G -O0
// clang-flags: -g -O0
#include "check.h"

constexpr int kThreads = 64;

struct Moments {
  int sum;
  double squares;
};

__constant__ int weights[2] = {1, 3};

__device__ Moments merged(Moments a, const Moments& b) {
  return {a.sum + b.sum, a.squares + b.squares};
}

__device__ Moments warp_total(Moments mine) {
  for (int distance = 16; distance > 0; distance /= 2) {
    const Moments other = {__shfl_down_sync(~0u, mine.sum, distance),
                           __shfl_down_sync(~0u, mine.squares, distance)};
    mine = merged(mine, other);
  }
  return mine;
}

__global__ void moments(int* sum, double* squares) {
  __shared__ Moments of_warp[kThreads / 32];
  const int value = threadIdx.x * weights[blockIdx.x];
  const Moments total = warp_total({value, double(value) * value});
  if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = total;
  __syncthreads();
  if (threadIdx.x == 0) {
    const Moments block = merged(of_warp[0], of_warp[1]);
    atomicAdd(sum, block.sum);
    atomicAdd(squares, block.squares);
  }
}

int main() {
  DeviceArray<int> sum(1);
  DeviceArray<double> squares(1);
  moments<<<2, kThreads>>>(sum.ptr, squares.ptr);
  EXPECT_EQ(sum.read()[0], (1 + 3) * 63 * 64 / 2);
  EXPECT_EQ(squares.read()[0], (1 + 9) * 63 * 64 * 127 / 6);
  return finish();
}
