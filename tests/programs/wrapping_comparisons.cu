// Values that count up or down from lane to lane, and wrap within a warp, held against one bound.
#include "check.h"

// Each store is behind a branch of its own.
__host__ __device__ void compare(unsigned counter, unsigned bound, volatile unsigned char* out) {
  if (counter < bound) out[0] = 1;
  if (bound < counter) out[1] = 1;
  if (int(counter) < int(bound)) out[2] = 1;
  if (int(bound) < int(counter)) out[3] = 1;
}

constexpr int kThreads = 128, kResults = 8;

__global__ void compare_all(const unsigned* numbers, unsigned char* out) {
  const unsigned first = numbers[blockIdx.x], bound = numbers[blockIdx.y];
  out += ((blockIdx.y * gridDim.x + blockIdx.x) * kThreads + threadIdx.x) * kResults;
  compare(first + threadIdx.x, bound, out);
  compare(first - threadIdx.x, bound, out + kResults / 2);
}

int main() {
  std::vector<unsigned> numbers;
  for (unsigned edge : {0u, 1u << 31})
    for (int distance : {-129, -64, -33, -7, -1, 0, 1, 15, 31, 32, 100}) numbers.push_back(edge + distance);
  const unsigned count = numbers.size();
  std::vector<unsigned char> wanted(count * count * kThreads * kResults);
  unsigned char* out = wanted.data();
  for (unsigned bound : numbers)
    for (unsigned first : numbers)
      for (unsigned thread = 0; thread < kThreads; ++thread, out += kResults) {
        compare(first + thread, bound, out);
        compare(first - thread, bound, out + kResults / 2);
      }
  const DeviceArray<unsigned> on_device(numbers);
  const DeviceArray<unsigned char> found(wanted.size());
  compare_all<<<dim3(count, count), kThreads>>>(on_device.ptr, found.ptr);
  EXPECT_EQ(found.read(), wanted);
  return finish();
}
