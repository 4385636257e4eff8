// With relocatable device code, variables and functions are shared between translation units, and
// statics still are not.
// compilers: nvcc
// flags: -rdc=true
#include "../check.h"

extern __device__ int calls;
extern __constant__ int factors[2];
__device__ int scaled(int value);

static __device__ int offset = 100;

__global__ void apply(int* out) { out[threadIdx.x] = scaled(threadIdx.x) + offset; }

int main() {
  const int factor = 5;
  CUDA_OK(cudaMemcpyToSymbol(factors, &factor, sizeof factor, sizeof(int)));
  DeviceArray<int> out(4);
  apply<<<1, 4>>>(out.ptr);
  EXPECT_EQ(out.read(), std::vector<int>{1100, 1105, 1104, 1115});

  int counted = 0;
  CUDA_OK(cudaMemcpyFromSymbol(&counted, calls, sizeof counted));
  EXPECT_EQ(counted, 4);
  return finish();
}
