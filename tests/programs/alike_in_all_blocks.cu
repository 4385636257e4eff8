// Formulas of the thread and the arguments give each block what they give a block alone.
#include <cmath>

#include "check.h"

constexpr int kThreads = 64, kBlocks = 300;

__global__ void rotate(const float* in, float* out, float base, double rate, int first) {
  __shared__ float turned[kThreads];
  const int t = threadIdx.x, i = (first + blockIdx.x) * kThreads + t;
  const float angle = powf(base, -2.0f * t / kThreads), wave = cosf(0.05f * t);
  turned[t] = in[i] * wave;
  __syncthreads();
  // Only some blocks come here, and each with other threads.
  if (in[i] > 2) turned[t] += exp(rate * t);
  __syncthreads();
  out[i] = turned[t ^ 1] * angle + wave;
}

int main() {
  std::vector<float> values(kBlocks * kThreads);
  for (size_t i = 0; i < values.size(); ++i) values[i] = i / kThreads % 4 ? i * i % 7 : 1;
  const DeviceArray<float> in(values), together(values.size()), alone(values.size());
  for (float base : {10000.0f, 3.0f, 0.0f}) {
    rotate<<<kBlocks, kThreads>>>(in.ptr, together.ptr, base, 1 / (base + 9), 0);
    for (int block = 0; block < kBlocks; ++block)
      rotate<<<1, kThreads>>>(in.ptr, alone.ptr, base, 1 / (base + 9), block);
    const std::vector<float> got = together.read(), wanted = alone.read();
    EXPECT_EQ(std::memcmp(got.data(), wanted.data(), got.size() * sizeof(float)), 0);
    EXPECT_EQ(std::fabs(got[0] - (std::cos(0.05) + 1)) < 1e-5, true);
  }
  return finish();
}
