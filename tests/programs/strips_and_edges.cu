// Kernels that know only their thread's place in the grid, and some that nearly do, in narrow blocks.
// Each tests or clamps that place against bounds that fall anywhere in a warp, or next to a wrap.
#include <climits>

#include "check.h"

#define BOTH __host__ __device__ static

constexpr int kWidth = 301, kHeight = 7, kPitch = 400, kRows = 18;

struct Thread {
  uint3 id, block;
  dim3 size;
  int origin, bound;
  __host__ __device__ int x() const { return block.x * size.x + id.x; }
  __host__ __device__ int y() const {
    return (block.y * size.y + id.y) * size.z + id.z;
  }
};

BOTH int clamp(int x, int last) { return x < 0 ? 0 : x > last ? last : x; }

struct Stencil {
  BOTH void run(const int* in, int* out, Thread t) {
    const int x = t.x(), y = t.y(), i = y * kPitch + x;
    if (x >= kWidth || y >= kHeight) return;
    out[i] = (x > 0 ? in[i - 1] : 1) + 3 * (x < kWidth - 1 ? in[i + 1] : 2) +
             5 * (y > 0 ? in[i - kPitch] : 3) + (x == t.bound ? 1000 : 0);
  }
};

struct Clamped {
  BOTH void run(const int* in, int* out, Thread t) {
    int sum = 0;
    for (int dx = -2; dx <= 2; ++dx)
      sum = 3 * sum + in[t.y() * kPitch + clamp(t.x() + dx, t.bound & 255)];
    out[t.y() * kPitch + t.x()] = sum;
  }
};

template <class T, int kStep>
struct Compared {
  BOTH void run(const int* in, int* out, Thread t) {
    using Bits = std::make_unsigned_t<T>;
    const int i = t.y() * kPitch + t.x();
    const Bits origin = Bits(t.origin) << 8 * (sizeof(T) - 4) | Bits(t.origin);
    const T x = T(Bits(t.x()) * Bits(kStep) + origin), bound = T(origin + Bits(t.bound));
    int sum = int(x < bound ? x : bound) ^ int(x > T(Bits(bound) - 70) ? x : T(Bits(bound) - 70)) << 8;
    if (x < T(Bits(bound) + 40)) sum += in[i];
    if (T(Bits(bound) + 90) < x) sum += 3 * in[i + 1];
    if (x == T(Bits(bound) + 140)) sum += 5 * in[i + 2];
    out[i] = sum;
  }
};

struct Wide {
  BOTH void run(const int* in, int* out, Thread t) {
    const size_t i = size_t(t.y()) * kPitch + size_t(t.block.x) * t.size.x + t.id.x;
    out[i] = in[i] + in[kPitch * kRows - 1 - i];
  }
};

struct Apart {
  BOTH void run(const int* in, int* out, Thread t) {
    (out + t.block.x * t.size.x)[t.y() * kPitch + int(t.id.x)] = in[t.x()];
  }
};

template <int kOfThread, int kOfBlock>
struct Aware {
  BOTH void run(const int* in, int* out, Thread t) {
    out[t.y() * kPitch + t.x()] = in[t.x()] + kOfThread * t.id.x + kOfBlock * t.block.x;
  }
};

template <class Kernel>
__global__ void on_device(const int* __restrict__ in, int* out, int origin, int bound) {
  Kernel::run(in, out, {threadIdx, blockIdx, blockDim, origin, bound});
}

template <class Kernel>
void compare(dim3 size, int columns, int origin, int bound) {
  const dim3 grid((columns + size.x - 1) / size.x, 2);
  std::vector<int> input(kPitch * kRows), wanted(kPitch * kRows, -1);
  for (size_t i = 0; i < input.size(); ++i) input[i] = i * 7919 % 1009;
  const DeviceArray<int> in(input), out(wanted);
  on_device<Kernel><<<grid, size>>>(in.ptr, out.ptr, origin, bound);
  for (unsigned block = 0; block < grid.x * grid.y; ++block)
    for (unsigned t = 0; t < size.x * size.y * size.z; ++t) {
      const uint3 id = {t % size.x, t / size.x % size.y, t / size.x / size.y};
      Kernel::run(input.data(), wanted.data(),
                  {id, {block % grid.x, block / grid.x, 0}, size, origin, bound});
    }
  EXPECT_EQ(out.read(), wanted);
}

template <class Kernel>
void compare_in(std::initializer_list<dim3> sizes) {
  for (dim3 size : sizes)
    for (int origin : {0, -77, INT_MAX - 100, INT_MIN + 100})
      for (int bound : {-200, -65, -1, 0, 1, 31, 32, 33, 63, 64, 100, 101})
        compare<Kernel>(size, kWidth, origin, bound);
  compare<Kernel>(*sizes.begin(), 40, 0, 17);
}

// Memory runs along y.
__global__ void down_columns(const int* in, int* out, int height, int width) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  const int i = (blockIdx.z * width + x) * kPitch + y;
  if (x < width && y < height) out[i] += in[i] + (y > 0 ? 3 * in[i - 1] : x);
}

void compare_columns(dim3 size, int height) {
  std::vector<int> input(kPitch * kHeight * 2), wanted(input.size(), -1);
  for (size_t i = 0; i < input.size(); ++i) input[i] = i * 7919 % 1009;
  const DeviceArray<int> in(input), out(wanted);
  const dim3 grid((kHeight + size.x - 1) / size.x, (height + size.y - 1) / size.y, 2);
  down_columns<<<grid, size>>>(in.ptr, out.ptr, height, kHeight);
  for (int column = 0; column < 2 * kHeight; ++column)
    for (int y = 0, i = column * kPitch; y < height; ++y, ++i)
      wanted[i] += input[i] + (y > 0 ? 3 * input[i - 1] : column % kHeight);
  EXPECT_EQ(out.read(), wanted);
}

int main() {
  for (dim3 size : {dim3(16, 16), dim3(4, 8), dim3(3, 5), dim3(1, 32)})
    for (int height : {kWidth, 256, 40}) compare_columns(size, height);

  const dim3 cube(8, 2, 2), tile(16, 4), odd(5, 3), row(64), one(1);
  compare_in<Stencil>({cube, tile, odd, row});
  compare_in<Clamped>({tile, one, row});
  compare_in<Compared<int, 1>>({cube, row});
  compare_in<Compared<int, -1>>({tile});
  compare_in<Compared<int, 3>>({odd});
  compare_in<Compared<unsigned, 1>>({cube, row});
  compare_in<Compared<unsigned, -2>>({tile});
  compare_in<Compared<long long, 1>>({row});
  compare_in<Wide>({cube, one});
  compare_in<Apart>({cube});
  compare_in<Aware<1, 0>>({cube});
  compare_in<Aware<0, 1>>({cube, one});
  compare_in<Aware<3, 24>>({cube, tile});
  return finish();
}
