// A trap ends the kernel even if one thread runs it while others wait at a barrier. A trap that no
// thread reaches does nothing.
// stderr: trap_in_thread
#include "sticky.h"

__global__ void trap_in_thread(int which, int* out) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i == which) __trap();
  __syncthreads();
  out[i] = 1;
}

int main() {
  DeviceArray<int> out(4 * 70);
  trap_in_thread<<<4, 70>>>(4 * 70, out.ptr);
  EXPECT_EQ(out.read(), std::vector<int>(4 * 70, 1));

  trap_in_thread<<<4, 70>>>(177, out.ptr);
  expect_sticky(cudaErrorLaunchFailure);
  return finish();
}
