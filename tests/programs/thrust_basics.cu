// Thrust's main algorithms agree with the standard library's.
// compilers: nvcc
#include <thrust/copy.h>
#include <thrust/device_vector.h>
#include <thrust/reduce.h>
#include <thrust/scan.h>
#include <thrust/sort.h>
#include <thrust/unique.h>

#include <algorithm>
#include <numeric>
#include <random>

#include "check.h"

struct IsOdd {
  __host__ __device__ bool operator()(unsigned value) const { return value % 2; }
};

static std::vector<unsigned> read(const thrust::device_vector<unsigned>& values) {
  std::vector<unsigned> copy(values.size());
  thrust::copy(values.begin(), values.end(), copy.begin());
  return copy;
}

int main() {
  std::vector<unsigned> host(1'000'000), wanted(host.size());
  std::generate(host.begin(), host.end(), [random = std::mt19937(1)]() mutable {
    return random() % 500'000 * 8'191;
  });
  thrust::device_vector<unsigned> values(host.begin(), host.end()), out(host.size());

  EXPECT_EQ(thrust::reduce(values.begin(), values.end()),
            std::accumulate(host.begin(), host.end(), 0u));

  thrust::inclusive_scan(values.begin(), values.end(), out.begin());
  std::partial_sum(host.begin(), host.end(), wanted.begin());
  EXPECT_EQ(read(out), wanted);

  out.erase(thrust::copy_if(values.begin(), values.end(), out.begin(), IsOdd()), out.end());
  wanted.erase(std::copy_if(host.begin(), host.end(), wanted.begin(), IsOdd()), wanted.end());
  EXPECT_EQ(read(out), wanted);

  thrust::sort(values.begin(), values.end());
  std::sort(host.begin(), host.end());
  EXPECT_EQ(read(values), host);

  values.erase(thrust::unique(values.begin(), values.end()), values.end());
  host.erase(std::unique(host.begin(), host.end()), host.end());
  EXPECT_EQ(read(values), host);
  return finish();
}
