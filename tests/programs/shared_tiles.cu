// Blocks of several shapes fill a shared tile with a halo in short loops, in the usual ways. Each
// element must be written once, by the thread whose turn it is.
#include "check.h"

enum class Way { Flat, Constant, Nested, UntilZero };

template <Way kWay, int kX, int kY, int kRows, int kColumns>
struct Tile {
  static constexpr int kSize = kRows * kColumns;

  // `x`, `y` and the block's `width` and `height` are the thread's own. Returns its last value.
  __host__ __device__ static int fill(int (*tile)[kColumns], const int* in, int x, int y, int width,
                                      int height) {
    const int t = y * width + x;
    int last = -1;
    if (kWay == Way::Nested) {
      for (int row = y; row < kRows; row += height)
        for (int column = x; column < kColumns; column += width)
          tile[row][column] += last = in[row * kColumns + column] + t;
      return last;
    }
    for (int i = t; i < kSize; i += kWay == Way::Flat ? width * height : kX * kY) {
      if (kWay == Way::UntilZero && in[i] == 0) break;
      tile[i / kColumns][i % kColumns] += last = in[i] + t;
    }
    return last;
  }
};

template <class T, int kRows, int kColumns>
__global__ void fill_tile(const int* in, int* out, int* lasts) {
  __shared__ int tile[kRows][kColumns];
  const int t = threadIdx.y * blockDim.x + threadIdx.x;
  if (t == 0)
    for (int i = 0; i < T::kSize; ++i) tile[i / kColumns][i % kColumns] = 7;
  __syncthreads();
  lasts[t] = T::fill(tile, in, threadIdx.x, threadIdx.y, blockDim.x, blockDim.y);
  __syncthreads();
  if (t == 0)
    for (int i = 0; i < T::kSize; ++i) out[i] = tile[i / kColumns][i % kColumns];
}

template <Way kWay, int kX, int kY, int kRows, int kColumns>
void compare() {
  using T = Tile<kWay, kX, kY, kRows, kColumns>;
  std::vector<int> input(T::kSize), lasts;
  for (int i = 0; i < T::kSize; ++i) input[i] = i * 37 % 11 * 1000;
  int tile[kRows][kColumns];
  for (auto& row : tile)
    for (int& element : row) element = 7;
  for (int t = 0; t < kX * kY; ++t) lasts.push_back(T::fill(tile, input.data(), t % kX, t / kX, kX, kY));
  std::vector<int> expected;
  for (auto& row : tile) expected.insert(expected.end(), row, row + kColumns);

  const DeviceArray<int> in(input);
  DeviceArray<int> out(T::kSize), device_lasts(kX * kY);
  fill_tile<T, kRows, kColumns><<<1, dim3(kX, kY)>>>(in.ptr, out.ptr, device_lasts.ptr);
  EXPECT_EQ(out.read(), expected);
  EXPECT_EQ(device_lasts.read(), lasts);
}

template <Way kWay>
void compare_shapes() {
  compare<kWay, 32, 8, 10, 34>();
  compare<kWay, 16, 16, 18, 18>();
  compare<kWay, 10, 5, 13, 17>();
  compare<kWay, 64, 1, 4, 64>();
}

int main() {
  compare_shapes<Way::Flat>();
  compare_shapes<Way::Constant>();
  compare_shapes<Way::Nested>();
  compare_shapes<Way::UntilZero>();
  return finish();
}
