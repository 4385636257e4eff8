// The definitions that main.cu uses.
__device__ int calls;
__constant__ int factors[2] = {2, 3};

static __device__ int offset = 1000;

__device__ int scaled(int value) {
  atomicAdd(&calls, 1);
  return value * factors[value % 2] + offset;
}
