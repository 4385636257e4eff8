// Every block stores to an address that nothing maps, so several workers may fault at once.
// stderr: scribble
// findings: out-of-bounds
#include "sticky.h"

__global__ void scribble(int* out) { out[blockIdx.x * blockDim.x + threadIdx.x] = 1; }

int main() {
  scribble<<<64, 128>>>(reinterpret_cast<int*>(0x0dead000beef0000));
  expect_sticky(cudaErrorIllegalAddress);
  return finish();
}
