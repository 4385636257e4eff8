// Times thrust::sort against std::sort on a million random integers: gantry run race/thrust_sort.cu
#include <thrust/device_vector.h>
#include <thrust/sort.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <random>
#include <vector>

template <class Work>
static double milliseconds(Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

int main() {
  std::vector<int> input(1'000'000), result(input.size());
  std::generate(input.begin(), input.end(), std::mt19937(1));
  // The best of several rounds leaves out the first, which compiles the kernels.
  double device = 1e9, host = 1e9;
  for (int round = 0; round < 7; ++round) {
    thrust::device_vector<int> values(input.begin(), input.end());
    std::vector<int> sorted = input;
    device = std::min(device, milliseconds([&] { thrust::sort(values.begin(), values.end()); }));
    host = std::min(host, milliseconds([&] { std::sort(sorted.begin(), sorted.end()); }));
    thrust::copy(values.begin(), values.end(), result.begin());
    if (result != sorted) return std::puts("FAIL: the results differ"), 1;
  }
  std::printf("thrust::sort %.1f ms, std::sort %.1f ms, ratio %.2f\n", device, host, device / host);
}
