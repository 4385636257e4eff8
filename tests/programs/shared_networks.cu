// Steps in shared memory whose lanes lie at known distances: swaps, butterflies, trees and wavefronts.
#include "check.h"

constexpr int kCells = 1400, kBlocks = 3;

template <class T>
struct alignas(2 * sizeof(T)) Two {
  T a, b;
};

// No two threads touch one cell. The cells start `kSkip` into the array.
template <class T, int kStride, int kSkip>
struct Steps {
  __host__ __device__ static int low(int t) { return kSkip + 2 * t - (t & (kStride - 1)); }

  __host__ __device__ static void swap(T* cells, int t) {
    const int i = low(t), j = i + kStride;
    const T a = cells[i], b = cells[j];
    if ((a > b) != ((t & 8) != 0)) return;
    const T moved = cells[i + 600];
    cells[i] = b;
    cells[j] = a;
    cells[i + 600] = cells[j + 600] + cells[i];
    cells[j + 600] = moved;
  }

  __host__ __device__ static void butterfly(T* cells, int t) {
    Two<T>* const pairs = reinterpret_cast<Two<T>*>(cells);
    const Two<T> x = pairs[low(t)], y = pairs[low(t) + kStride];
    pairs[low(t)] = {x.a + y.b, x.b * 3};
    pairs[low(t) + kStride] = {y.a - x.a, y.b ^ x.b};
  }

  __host__ __device__ static void leave_gaps(T* cells, int t) {
    if (cells[low(t)] % 3 != 0) cells[low(t) + kStride] += cells[low(t)] >> 1;
  }

  __host__ __device__ static void tree(T* cells, int t) {
    if (t >= 300 / (kStride + 1)) return;
    const int left = kSkip + (kStride + 1) * (4 * t + 1), right = left + kStride;
    const T before = cells[left];
    cells[left] = cells[right];
    cells[right] += before + cells[left] + t;
  }

  __host__ __device__ static void wavefront(T* cells, int t) {
    const int x = kStride - t;
    if (x < 0 || x > 20 || t > 40) return;
    T* const cell = cells + 33 * t + x + kSkip;
    cell[2] = cell[0] > cell[1] ? cell[0] - 1 : cell[1] + x;
  }

  template <int kStep>
  __host__ __device__ static void take(T* cells, int t) {
    if (kStep == 0) swap(cells, t);
    if (kStep == 1) butterfly(cells, t);
    if (kStep == 2) leave_gaps(cells, t);
    if (kStep == 3) tree(cells, t);
    if (kStep == 4) wavefront(cells, t);
  }
};

template <class T, class... All>
struct Network {
  template <class Each>
  __host__ __device__ static void run(Each each) {
    ((each(All(), Step<0>()), each(All(), Step<1>()), each(All(), Step<2>()), each(All(), Step<3>()),
      each(All(), Step<4>())),
     ...);
  }

  template <int kStep>
  struct Step {
    static constexpr int value = kStep;
  };
};

template <class T>
struct InBlock {
  T* cells;
  template <class S, class Step>
  __host__ __device__ void operator()(S, Step) const {
#ifdef __CUDA_ARCH__
    S::template take<Step::value>(cells, threadIdx.x);
    __syncthreads();
#else
    for (int t = 0; t < threads; ++t) S::template take<Step::value>(cells, t);
#endif
  }
  int threads;
};

template <class T, class N>
__global__ void on_device(T* all) {
  __shared__ __align__(16) T cells[kCells];
  T* const own = all + blockIdx.x * kCells;
  for (int i = threadIdx.x; i < kCells; i += blockDim.x) cells[i] = own[i];
  __syncthreads();
  N::run(InBlock<T>{cells, 0});
  for (int i = threadIdx.x; i < kCells; i += blockDim.x) own[i] = cells[i];
}

template <class T, int kSkip, int... kStrides>
void compare(int threads) {
  using N = Network<T, Steps<T, kStrides, kSkip>...>;
  std::vector<T> wanted(kBlocks * kCells);
  for (size_t i = 0; i < wanted.size(); ++i) wanted[i] = T(i * i * 0x9e3779b97f4a7c15 >> 9);
  const DeviceArray<T> cells(wanted);
  on_device<T, N><<<kBlocks, threads>>>(cells.ptr);
  for (int block = 0; block < kBlocks; ++block) N::run(InBlock<T>{&wanted[block * kCells], threads});
  EXPECT_EQ(cells.read(), wanted);
}

int main() {
  compare<unsigned, 0, 1, 2, 4, 8, 32>(256);
  compare<unsigned, 3, 1, 2, 4, 16>(100);
  compare<unsigned long long, 1, 1, 2, 4>(64);
  return finish();
}
