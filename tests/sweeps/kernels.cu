// Apart from the sweeps, whose function names the C++ overloads of `cuda_runtime.h` would make ambiguous.
__device__ int table[64];

__global__ void mark(int value) {
  if (blockIdx.x + blockIdx.y + blockIdx.z + threadIdx.x + threadIdx.y + threadIdx.z == 0) table[0] = value;
}

const void* kernel_symbol() { return reinterpret_cast<const void*>(mark); }
const void* table_symbol() { return table; }
