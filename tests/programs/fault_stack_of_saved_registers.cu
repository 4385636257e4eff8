// A GPU's frames also hold the registers that a function saves for its caller. Here they are many,
// though one number is all that outlives the recursive call.
// compilers: nvcc
// stderr: overflowed a thread's stack
#include "sticky.h"

__device__ __noinline__ double stir(unsigned depth, const double* from) {
  if (depth == 0) return 0;
  double cells[16], total = 0;
#pragma unroll
  for (int i = 0; i < 16; ++i) cells[i] = from[i];
  for (int round = 0; round < from[16] + 2; ++round) {
#pragma unroll
    for (int i = 0; i < 16; ++i) cells[i] /= 1 + cells[(i + 5) % 16];
  }
  for (double cell : cells) total += cell;
  return stir(depth - 1, from) * (total + 2) + 1;
}

// Its frames are smaller on a GPU than here.
__device__ __noinline__ unsigned count(unsigned depth) {
  volatile unsigned frame[1] = {1};
  return depth ? count(depth - 1) * frame[0] + 1 : 0;
}

__global__ void count_from(unsigned depth, double* data) { data[17] = count(depth); }
__global__ void stir_from(unsigned depth, double* data) { data[17] = stir(depth, data); }

int main() {
  DeviceArray<double> data(std::vector<double>(18, 0));
  stir_from<<<1, 1>>>(1, data.ptr);
  EXPECT_EQ(data.read()[17], 1.0);
  count_from<<<1, 1>>>(38, data.ptr);
  EXPECT_EQ(data.read()[17], 38.0);

  stir_from<<<1, 1>>>(8, data.ptr);
  expect_sticky(cudaErrorIllegalAddress);
  return finish();
}
