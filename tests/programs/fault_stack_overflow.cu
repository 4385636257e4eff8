// Recursion that fits in a thread's stack works. Recursion without end fails only the kernel.
// stderr: descend_from
#include "sticky.h"

__device__ __noinline__ unsigned descend(unsigned depth) {
  volatile unsigned frame[4] = {depth, depth, depth, depth};
  if (depth == 0) return 0;
  const unsigned below = descend(depth - 1);
  return below + frame[below % 4];
}

__global__ void descend_from(unsigned depth, unsigned* out) { out[threadIdx.x] = descend(depth); }

int main() {
  CUDA_OK(cudaDeviceSetLimit(cudaLimitStackSize, 32 << 10));
  DeviceArray<unsigned> out(40);
  descend_from<<<1, 40>>>(100, out.ptr);
  EXPECT_EQ(out.read(), std::vector<unsigned>(40, 5050));

  descend_from<<<1, 40>>>(1u << 30, out.ptr);
  // CUDA does not say which of the two it is.
  const cudaError_t code = cudaDeviceSynchronize();
  EXPECT_EQ(code == cudaErrorIllegalAddress || code == cudaErrorHardwareStackError, true);
  expect_sticky(code);
  return finish();
}
