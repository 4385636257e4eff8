// Ways to fill a tile and its halo, and to treat the image's edges. The host takes the same steps.
#include "check.h"

#define BOTH __host__ __device__ inline

enum Deal { kFlat, kNested, kCorners, kPadded };
enum Border { kClamp, kZero, kWrap, kMirror, kUnsigned };

// Rows are `pitch` apart, which may be negative.
template <class T>
struct Image {
  const T* first;
  int width, height, pitch, plane;
};

BOTH int clamped(int i, int n) { return i < 0 ? 0 : i >= n ? n - 1 : i; }
BOTH int mirrored(int i, int n) { return clamped(i < 0 ? -i : i >= n ? 2 * n - 2 - i : i, n); }

template <Border kBorder, class T>
BOTH T pixel(Image<T> in, int x, int y, int z) {
  if (kBorder == kZero && (x < 0 || y < 0 || x >= in.width || y >= in.height)) return 0;
  if (kBorder == kUnsigned && (unsigned(x) >= unsigned(in.width) || unsigned(y) >= unsigned(in.height))) return 7;
  if (kBorder == kClamp) x = clamped(x, in.width), y = clamped(y, in.height);
  if (kBorder == kWrap) x = (x + in.width) % in.width, y = (y + in.height) % in.height;
  if (kBorder == kMirror) x = mirrored(x, in.width), y = mirrored(y, in.height);
  return in.first[z * in.plane + y * in.pitch + x];
}

template <class Element, int kWidth, int kHeight, int kRadius, Deal kDeal, Border kBorder>
struct Fill {
  using T = Element;
  static constexpr int X = kWidth, Y = kHeight, W = X + 2 * kRadius, H = Y + 2 * kRadius;
  static constexpr int kRow = W + (kDeal == kPadded), kSize = H * kRow;

  static BOTH void by_thread(T* tile, Image<T> in, int bx, int by, int z, int tx, int ty) {
    const auto take = [&](int r, int c) {
      tile[r * kRow + c] = pixel<kBorder>(in, bx * X + c - kRadius, by * Y + r - kRadius, z);
    };
    if (kDeal == kFlat || kDeal == kPadded)
      for (int i = ty * X + tx; i < W * H; i += X * Y) take(i / W, i % W);
    if (kDeal == kNested)
      for (int r = ty; r < H; r += Y)
        for (int c = tx; c < W; c += X) take(r, c);
    // These overlap, and write equal values.
    if (kDeal == kCorners)
      for (int corner = 0; corner < 4; ++corner) take(ty + corner / 2 * 2 * kRadius, tx + corner % 2 * 2 * kRadius);
  }
};

template <class F, bool kLoops>
__global__ void fill(Image<typename F::T> in, int* out, int planes) {
  extern __shared__ long long dynamic[];
  __shared__ typename F::T fixed[F::kSize];
  auto* tile = F::Y < 8 ? reinterpret_cast<typename F::T*>(dynamic) : fixed;
  out += (blockIdx.y * gridDim.x + blockIdx.x) * F::W * F::H;
#pragma unroll 1
  for (int z = 0; z < (kLoops ? planes : 1); ++z) {
    if (kLoops) __syncthreads();
    F::by_thread(tile, in, blockIdx.x, blockIdx.y, z, threadIdx.x, threadIdx.y);
    __syncthreads();
    for (int i = threadIdx.y * F::X + threadIdx.x; i < F::W * F::H; i += F::X * F::Y)
      out[i] += (z + 1) * int(tile[i / F::W * F::kRow + i % F::W]);
  }
}

template <class F, bool kLoops = false>
void compare() {
  using T = typename F::T;
  const int planes = kLoops ? 2 : 1, radius = (F::W - F::X) / 2;
  // Around the sizes at which a block becomes one of the interior.
  for (int extra : {-1, 0, 1, F::X + 3})
    for (int sign : {1, -1}) {
      const int width = 3 * F::X + radius + extra, height = 2 * F::Y + radius + extra, pitch = width + 5;
      std::vector<T> pixels(planes * pitch * height);
      for (size_t i = 0; i < pixels.size(); ++i) pixels[i] = T(i * 37 % 65521 + 1);
      const DeviceArray<T> in(pixels);
      const auto image = [&](const T* data) {
        return Image<T>{data + (sign < 0 ? (height - 1) * pitch : 0), width, height, sign * pitch, pitch * height};
      };
      const dim3 grid((width + F::X - 1) / F::X, (height + F::Y - 1) / F::Y);
      std::vector<int> wanted(grid.x * grid.y * F::W * F::H);
      const DeviceArray<int> out(wanted);
      fill<F, kLoops><<<grid, dim3(F::X, F::Y), F::kSize * sizeof(T)>>>(image(in.ptr), out.ptr, planes);
      for (int block = 0; block < int(grid.x * grid.y); ++block)
        for (int z = 0; z < planes; ++z) {
          T tile[F::kSize];
          for (int t = 0; t < F::X * F::Y; ++t)
            F::by_thread(tile, image(pixels.data()), block % grid.x, block / grid.x, z, t % F::X, t / F::X);
          for (int i = 0; i < F::W * F::H; ++i)
            wanted[block * F::W * F::H + i] += (z + 1) * int(tile[i / F::W * F::kRow + i % F::W]);
        }
      EXPECT_EQ(out.read(), wanted);
    }
}

int main() {
  compare<Fill<float, 16, 16, 1, kFlat, kClamp>>();
  compare<Fill<int, 32, 8, 3, kFlat, kZero>>();
  compare<Fill<double, 12, 6, 2, kPadded, kWrap>>();
  compare<Fill<unsigned char, 16, 8, 2, kNested, kMirror>>();
  compare<Fill<short, 32, 4, 1, kNested, kUnsigned>>();
  compare<Fill<int, 16, 8, 2, kCorners, kClamp>>();
  compare<Fill<int, 16, 8, 1, kFlat, kZero>, true>();
  return finish();
}
