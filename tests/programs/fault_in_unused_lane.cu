// A load faults in a lane whose value goes nowhere.
// stderr: neighbours
// findings: out-of-bounds
#include "sticky.h"

__global__ void neighbours(const int* in, const int* places, int* out) {
  int value = in[places[threadIdx.x] * 256L];
  value += __shfl_down_sync(~0u, value, 1);
  if (threadIdx.x == 0) *out = value;
}

int main() {
  std::vector<int> places(32);
  places[31] = INT32_MIN;  // 2 TiB below the array
  const DeviceArray<int> in(1), at(places), out(1);
  neighbours<<<1, 32>>>(in.ptr, at.ptr, out.ptr);
  expect_sticky(cudaErrorIllegalAddress);
  return finish();
}
