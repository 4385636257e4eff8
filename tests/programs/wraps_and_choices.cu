// Neighbours in a periodic grid, and choices between numbers that must keep every bit.
#include "check.h"

#define BOTH __host__ __device__ inline

template <class Index>
BOTH int neighbours(const int* cells, Index x, Index period) {
  return cells[(x + period - 1) % period] + 3 * cells[(x + 1) % period] + 5 * int((x - 40) % period);
}

template <class Index>
__global__ void ring(const int* cells, int* out, Index period, Index count) {
  const Index x = blockIdx.x * blockDim.x + threadIdx.x;
  if (x < count) out[x] = neighbours(cells, x, period);
}

template <class Index>
void compare_rings() {
  for (int period : {1, 2, 15, 31, 32, 33, 64, 65, 200, 1000}) {
    std::vector<int> cells(period), wanted(600);
    for (int i = 0; i < period; ++i) cells[i] = i * i + 1;
    const DeviceArray<int> in(cells), out(wanted);
    ring<Index><<<5, 128>>>(in.ptr, out.ptr, period, 600);
    for (Index x = 0; x < 600; ++x) wanted[x] = neighbours<Index>(cells.data(), x, period);
    EXPECT_EQ(out.read(), wanted);
  }
}

// As selects, which the compiler may not turn into `min` and `max`.
__device__ float pick(float a, float b, float yes, float no) {
  asm("{.reg .pred p; setp.lt.f32 p, %1, %2; selp.f32 %0, %3, %4, p;}" : "=f"(no) : "f"(a), "f"(b), "f"(yes), "f"(no));
  return no;
}

__global__ void choose(const float* numbers, int count, float* out) {
  const int t = threadIdx.x;
  const float a = numbers[t % count], b = numbers[t / count];
  out[t] = pick(a, b, a, b);
  out[t + 64] = pick(a, b, b, a);
  out[t + 128] = (a > -2) & (b < 2) ? a : 0;
  out[t + 192] = (a > -2) | (b < 2) ? 0 : b;
}

void compare_choices() {
  const std::vector<unsigned> bits{0, 0x80000000, 1, 0x3f800000, 0xc0400000, 0x7f800000, 0x7fc00123, 0xff800456};
  std::vector<unsigned> wanted(256);
  const DeviceArray<unsigned> in(bits), out(wanted);
  choose<<<1, 64>>>(reinterpret_cast<const float*>(in.ptr), 8, reinterpret_cast<float*>(out.ptr));
  for (int t = 0; t < 64; ++t) {
    const unsigned x = bits[t % 8], y = bits[t / 8];
    float a, b;
    std::memcpy(&a, &x, 4), std::memcpy(&b, &y, 4);
    wanted[t] = a < b ? x : y;
    wanted[t + 64] = a < b ? y : x;
    wanted[t + 128] = a > -2 && b < 2 ? x : 0;
    wanted[t + 192] = a > -2 || b < 2 ? 0 : y;
  }
  EXPECT_EQ(out.read(), wanted);
}

int main() {
  compare_rings<int>();
  compare_rings<unsigned>();
  compare_rings<long long>();
  compare_choices();
  return finish();
}
