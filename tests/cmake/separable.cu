extern __device__ int total;
__device__ void tally(int amount);

__global__ void tally_indices() { tally(threadIdx.x); }

int main() {
  tally_indices<<<2, 10>>>();
  int result = 0;
  return cudaMemcpyFromSymbol(&result, total, sizeof result) != cudaSuccess || result != 1090;
}
