// A null pointer is harmless in threads that do not use it, and fatal to the kernel in one that does.
// stderr: gather_through
// findings: out-of-bounds
#include "sticky.h"

__global__ void gather_through(int* const* pointers, unsigned active, int* out) {
  if (threadIdx.x < active) out[threadIdx.x] = *pointers[threadIdx.x];
}

int main() {
  DeviceArray<int> value(std::vector<int>{9}), out(21);
  std::vector<int*> table(32, nullptr);
  for (int t = 0; t < 20; ++t) table[t] = value.ptr;
  DeviceArray<int*> pointers(table);

  gather_through<<<1, 32>>>(pointers.ptr, 20, out.ptr);
  std::vector<int> wanted(21, 9);
  wanted[20] = 0;
  EXPECT_EQ(out.read(), wanted);

  gather_through<<<1, 32>>>(pointers.ptr, 21, out.ptr);
  expect_sticky(cudaErrorIllegalAddress);
  return finish();
}
