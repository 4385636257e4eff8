// y = a * x + y over a million floats. Run it with `gantry run examples/saxpy.cu`.
#include <stdio.h>

__global__ void saxpy(int n, float a, const float* x, float* y) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = a * x[i] + y[i];
}

int main() {
  const int n = 1'000'000, block = 256;
  float *x, *y;
  if (cudaMallocManaged(&x, n * sizeof *x) || cudaMallocManaged(&y, n * sizeof *y)) {
    printf("FAIL: %s\n", cudaGetErrorString(cudaGetLastError()));
    return 1;
  }
  for (int i = 0; i < n; ++i) x[i] = i, y[i] = 1;

  saxpy<<<(n + block - 1) / block, block>>>(n, 2, x, y);
  cudaDeviceSynchronize();

  int wrong = 0;
  for (int i = 0; i < n; ++i) wrong += y[i] != 2 * i + 1;
  cudaFree(x);
  cudaFree(y);
  if (wrong == 0) {
    puts("PASS");
  } else {
    printf("FAIL: %d wrong results (%s)\n", wrong, cudaGetErrorString(cudaGetLastError()));
  }
  return wrong != 0;
}
