__device__ int total = 1000;

__device__ void tally(int amount) { atomicAdd(&total, amount); }
