// Loops and quotients over `warpSize` and `blockDim`, which nvcc takes for variables.
#include <numeric>

#include "check.h"

// A block stops halving early at its own step, and uses what the loop left.
__global__ void reduce(const int* in, int* out) {
  extern __shared__ int sums[];
  const int t = threadIdx.x;
  sums[t] = in[blockIdx.x * blockDim.x + t];
  __syncthreads();
  int half = blockDim.x / 2;
  for (; half > 0; half /= 2) {
    if (half == blockIdx.x) break;
    if (t < half) sums[t] += sums[t + half];
    __syncthreads();
  }
  if (t == 0) out[blockIdx.x] = sums[0] * 100 + half;
}

__global__ void scan_and_turn(const int* in, int* out, int turn) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x, lane = i % warpSize;
  int sum = in[i];
  for (int distance = 1; distance < warpSize; distance *= 2) {
    const int earlier = __shfl_up_sync(~0u, sum, distance);
    if (lane >= distance) sum += earlier;
  }
  out[2 * i] = __shfl_sync(~0u, sum, (lane * turn + 5) % 32);
  out[2 * i + 1] = (i - 40) / warpSize * 1000 + (i - 40) % 32 + i / 32 * 100'000;
}

int main() {
  constexpr int kBlocks = 6;
  std::vector<int> values(kBlocks * 1024);
  for (size_t i = 0; i < values.size(); ++i) values[i] = i * 77 % 101;
  const DeviceArray<int> in(values);
  for (int threads : {32, 256, 1024}) {
    const DeviceArray<int> sums(kBlocks), turned(2 * kBlocks * threads);
    reduce<<<kBlocks, threads, threads * sizeof(int)>>>(in.ptr, sums.ptr);
    for (int block = 0; block < kBlocks; ++block) {
      const int half = block == 1 || block == 2 || block == 4 ? block : 0;
      int sum = 0;
      for (int t = 0; t < threads; t += half ? 2 * half : 1) sum += values[block * threads + t];
      EXPECT_EQ(sums.read()[block], sum * 100 + half);
    }

    scan_and_turn<<<kBlocks, threads>>>(in.ptr, turned.ptr, 7);
    std::vector<int> wanted;
    for (int i = 0; i < kBlocks * threads; ++i) {
      const int* warp = &values[i / 32 * 32];
      wanted.push_back(std::accumulate(warp, warp + (i * 7 + 5) % 32 + 1, 0));
      wanted.push_back((i - 40) / 32 * 1000 + (i - 40) % 32 + i / 32 * 100'000);
    }
    EXPECT_EQ(turned.read(), wanted);
  }
  return finish();
}
