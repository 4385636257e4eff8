// Work that only some of a block's threads do, in blocks whose rows fill no whole vector.
#include "check.h"

__global__ void tree_sum(int* out) {
  __shared__ int sums[1024];
  const int t = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  const int threads = blockDim.x * blockDim.y * blockDim.z;
  sums[t] = t * t;
  for (int left = threads; left > 1; left = (left + 1) / 2) {
    __syncthreads();
    if (t < left / 2) sums[t] += sums[t + (left + 1) / 2];
  }
  __syncthreads();
  if (t == 0) *out = sums[0];
}

__global__ void first_threads(int count, int* out) {
  const int t = threadIdx.y * blockDim.x + threadIdx.x;
  if (t < count) out[t] = 1;
}

__global__ void one_lane(int* out) {
  unsigned lane;
  asm("mov.u32 %0, %%laneid;" : "=r"(lane));
  if (lane == 15) out[threadIdx.y * blockDim.x + threadIdx.x] = 1;
}

int main() {
  for (dim3 block : {dim3(20, 5), dim3(16, 16), dim3(37, 3, 2), dim3(1, 9, 7)}) {
    const int threads = block.x * block.y * block.z;
    DeviceArray<int> sum(1);
    tree_sum<<<1, block>>>(sum.ptr);
    EXPECT_EQ(sum.read()[0], (threads - 1) * threads * (2 * threads - 1) / 6);
  }
  for (int count = 0; count <= 100; ++count) {
    DeviceArray<int> out(100);
    first_threads<<<1, dim3(20, 5)>>>(count, out.ptr);
    std::vector<int> wanted(count, 1);
    wanted.resize(100);
    EXPECT_EQ(out.read(), wanted);
  }
  DeviceArray<int> marks(180);
  one_lane<<<1, dim3(60, 3)>>>(marks.ptr);
  std::vector<int> marked(180);
  for (int t = 15; t < 180; t += 32) marked[t] = 1;
  EXPECT_EQ(marks.read(), marked);
  return finish();
}
