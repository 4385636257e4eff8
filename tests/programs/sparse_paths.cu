// Branches that loop, and that any number of a warp's lanes may take.
#include "check.h"

constexpr int kThreads = 300, kValues = 200, kMost = 12;

// Keeps the least `count` of a thread's values in order. Ever fewer lanes find one to insert.
__host__ __device__ void keep_least(const unsigned* values, unsigned* out, int thread, int count) {
  unsigned least[kMost], moves = 0;
  for (int j = 0; j < count; ++j) least[j] = ~0u;
  for (int i = 0; i < kValues; ++i) {
    const unsigned value = values[i] * (2 * thread + 1);
    if (value >= least[count - 1]) continue;
    int j = count - 1;
    for (; j > 0 && least[j - 1] > value; --j, ++moves) least[j] = least[j - 1];
    least[j] = value;
  }
  for (int j = 0; j < count; ++j) out[thread * kMost + j] = least[j] + moves;
}

// Leaves with the widened index of the first multiple after a start.
__host__ __device__ void probe(const unsigned* values, unsigned* out, int thread, int divisor) {
  unsigned slot = thread * 31;
  while (values[slot %= kValues] % divisor != 0) ++slot;
  out[thread * kMost] = values[slot + kValues];
}

using Body = void(const unsigned*, unsigned*, int, int);

template <Body kBody>
__global__ void on_device(const unsigned* values, unsigned* out, int argument) {
  const int thread = blockIdx.x * blockDim.x + threadIdx.x;
  if (thread < kThreads) kBody(values, out, thread, argument);
}

template <Body kBody>
void compare(int argument) {
  std::vector<unsigned> values(2 * kValues), wanted(kThreads * kMost);
  for (size_t i = 0; i < values.size(); ++i) values[i] = i * i * 0x9e3779b1u;
  const DeviceArray<unsigned> in(values), out(wanted);
  on_device<kBody><<<3, 128>>>(in.ptr, out.ptr, argument);
  for (int thread = 0; thread < kThreads; ++thread) kBody(values.data(), wanted.data(), thread, argument);
  EXPECT_EQ(out.read(), wanted);
}

int main() {
  for (int argument : {1, 2, 5, kMost}) {
    compare<keep_least>(argument);
    compare<probe>(argument);
  }
  return finish();
}
