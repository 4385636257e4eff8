// An instruction that the device lacks fails the kernel that holds it, by name, and no other.
// ptxas would refuse this one, so it is kept out of the build.
// compilers: nvcc
// flags: -arch=compute_80
// stderr: wgmma.fence
#include "check.h"

__global__ void needs_hopper(int* out) {
  asm volatile("wgmma.fence.sync.aligned;");
  *out = -1;
}

__global__ void increment(int* out) { ++*out; }

int main() {
  DeviceArray<int> out(1);
  increment<<<1, 1>>>(out.ptr);
  EXPECT_EQ(out.read()[0], 1);

  needs_hopper<<<1, 1>>>(out.ptr);
  EXPECT_EQ(cudaGetLastError() != cudaSuccess, true);

  increment<<<1, 1>>>(out.ptr);
  EXPECT_EQ(out.read()[0], 2);
  return finish();
}
