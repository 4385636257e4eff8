// Blocks of an ordinary launch may wait for one another, as may kernels in different streams and
// a kernel for the host. None of it may depend on how many workers there are.
#include "check.h"

// Each block waits for the total of those before it, as in a single-pass scan.
__global__ void chain_forwards(volatile int* totals) {
  __shared__ int before;
  if (threadIdx.x == 0) {
    while ((before = totals[blockIdx.x]) == 0) {}
  }
  __syncthreads();
  if (threadIdx.x == blockDim.x - 1) totals[blockIdx.x + 1] = before + blockIdx.x;
}

// Each block waits for the next, so all must be resident together.
__global__ void chain_backwards(int* turn, int* order) {
  const int mine = gridDim.x - 1 - blockIdx.x;
  if (threadIdx.x == 0) {
    while (atomicAdd(turn, 0) != mine) {}
    order[mine] = blockIdx.x;
    __threadfence();
    atomicAdd(turn, 1);
  }
  __syncthreads();
}

__global__ void relay(volatile int* from, volatile int* to) {
  while (*from == 0) {}
  *to = *from + 1;
}

int main() {
  constexpr int kChain = 300;
  std::vector<int> totals(kChain + 1);
  totals[0] = 1;
  DeviceArray<int> device_totals(totals);
  chain_forwards<<<kChain, 70>>>(device_totals.ptr);
  for (int block = 0; block < kChain; ++block) totals[block + 1] = totals[block] + block;
  EXPECT_EQ(device_totals.read(), totals);

  DeviceArray<int> turn(1), order(6);
  chain_backwards<<<6, 40>>>(turn.ptr, order.ptr);
  EXPECT_EQ(order.read(), std::vector<int>{5, 4, 3, 2, 1, 0});

  int* flags;
  CUDA_OK(cudaHostAlloc(&flags, 3 * sizeof(int), cudaHostAllocMapped));
  std::memset(flags, 0, 3 * sizeof(int));
  cudaStream_t first, second;
  CUDA_OK(cudaStreamCreate(&first));
  CUDA_OK(cudaStreamCreate(&second));
  relay<<<1, 1, 0, first>>>(flags + 1, flags + 2);
  relay<<<1, 1, 0, second>>>(flags, flags + 1);
  __atomic_store_n(flags, 40, __ATOMIC_RELEASE);
  WAIT_FOR_DEVICE();
  EXPECT_EQ(flags[2], 42);
  CUDA_OK(cudaFreeHost(flags));
  return finish();
}
