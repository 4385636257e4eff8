// Prints each kernel's name, its best time in microseconds and a checksum of what it wrote.
// Usage: widen_times MEBIBYTES
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "widen.cuh"

static void require(cudaError_t status) {
  if (status != cudaSuccess) std::fprintf(stderr, "%s\n", cudaGetErrorString(status)), std::exit(1);
}

template <class T>
static void measure(const char *name, void (*kernel)(const T *, T *, int), size_t bytes) {
  // Small bytes make numbers in every floating-point format.
  std::vector<uint8_t> host(bytes);
  for (size_t i = 0; i < bytes; ++i) host[i] = (i * 2654435761u >> 20) % 61;
  T *x, *y;
  require(cudaMalloc(&x, bytes));
  require(cudaMalloc(&y, bytes));
  require(cudaMemcpy(x, host.data(), bytes, cudaMemcpyHostToDevice));
  require(cudaMemset(y, 0, bytes));
  cudaEvent_t start, end;
  require(cudaEventCreate(&start));
  require(cudaEventCreate(&end));
  const int runs = bytes / 16;
  float best = 1e30f, milliseconds;
  for (int round = 0; round < 12; ++round) {
    require(cudaEventRecord(start));
    kernel<<<runs / 256, 256>>>(x, y, runs);
    require(cudaGetLastError());
    require(cudaEventRecord(end));
    require(cudaEventSynchronize(end));
    require(cudaEventElapsedTime(&milliseconds, start, end));
    best = std::min(best, milliseconds);
  }
  require(cudaMemcpy(host.data(), y, bytes, cudaMemcpyDeviceToHost));
  unsigned long long checksum = 0;
  for (uint8_t byte : host) checksum = checksum * 1099511628211u + byte;
  std::printf("%s %.1f x%016llx\n", name, 1e3 * best, checksum);
  require(cudaFree(x));
  require(cudaFree(y));
}

int main(int argc, char **argv) {
  const size_t bytes = size_t(argc > 1 ? std::atoi(argv[1]) : 0) << 20;
  if (bytes == 0 || bytes > 1 << 30) return std::fputs("Usage: widen_times MEBIBYTES\n", stderr), 2;
#define MEASURE(kernel) measure(#kernel, kernel, bytes)
  MEASURE(sixteen_bytes);
  MEASURE(signed_bytes_unsigned_index);
  MEASURE(bytes_in_a_grid_stride_loop);
  MEASURE(four_byte_vectors);
  MEASURE(eight_shorts_reversed);
  MEASURE(eight_halves);
  MEASURE(four_floats);
  MEASURE(eight_ints);
  MEASURE(two_doubles);
}
