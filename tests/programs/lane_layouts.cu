// Accesses whose lanes lie at distances that a compiler can know: sorting networks, swizzles and
// short rows, by all threads or some. What lies between the lanes must stay as it was.
#include "check.h"

constexpr int kCells = 1024;

struct Thread {
  int x, y, z, index;
};

// Each layout gives every thread a cell of its own.
#define LAYOUT(Name, cell) \
  struct Name { static __host__ __device__ int of(Thread t) { return cell; } }
LAYOUT(Pairs, 2 * t.index - (t.index & 1) + 2);
LAYOUT(Quads, 2 * t.index - (t.index & 3));
LAYOUT(Swizzled, t.index ^ (t.index >> 3 & 7));
LAYOUT(Thirds, 3 * t.index + 1);
LAYOUT(Backward, 700 - 2 * t.index);
LAYOUT(Padded, (t.z * 8 + t.y) * 25 + t.x + 1);
LAYOUT(Crossed, t.x * 17 + t.z * 8 + t.y);

enum Takers { kAll, kScattered, kFirstColumn, kOneRow };

__host__ __device__ bool takes(Takers who, Thread t, int choice) {
  return who == kAll || (who == kScattered ? choice % 3 != 0 : who == kOneRow ? t.y == 1 : t.x == 0);
}

template <class T, class Put, class Get, Takers kWho>
__global__ void rearrange(const int* choices, const T* in, T* cells, T* got, T* global) {
  __shared__ T shared[kCells];
  const int index = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  const int threads = blockDim.x * blockDim.y * blockDim.z;
  const Thread t{int(threadIdx.x), int(threadIdx.y), int(threadIdx.z), index};
  // The shuffle makes each gang a warp, whatever the length of a row.
  const int choice = __shfl_xor_sync(~0u, choices[index], 1);
  for (int i = index; i < kCells; i += threads) shared[i] = in[i];
  __syncthreads();
  if (takes(kWho, t, choice)) global[Put::of(t)] = shared[Put::of(t)] = in[kCells + Get::of(t)];
  __syncthreads();
  if (takes(kWho, t, choice + 1)) got[index] = shared[Get::of(t)];
  for (int i = index; i < kCells; i += threads) cells[i] = shared[i];
}

template <class T, class Put, class Get, Takers kWho>
void compare(dim3 block) {
  const int threads = block.x * block.y * block.z;
  std::vector<T> in(2 * kCells), got(threads), global(kCells);
  for (size_t i = 0; i < in.size(); ++i) in[i] = T(i * 0x9e3779b97f4a7c15 >> 7);
  std::vector<int> choices(threads);
  for (int i = 0; i < threads; ++i) choices[i] = i * i / 7;
  const DeviceArray<int> on_device(choices);
  const DeviceArray<T> source(in), found_cells(kCells), found(threads), found_global(kCells);
  rearrange<T, Put, Get, kWho>
      <<<1, block>>>(on_device.ptr, source.ptr, found_cells.ptr, found.ptr, found_global.ptr);

  const auto thread = [&](unsigned i) {
    return Thread{int(i % block.x), int(i / block.x % block.y), int(i / block.x / block.y), int(i)};
  };
  std::vector<T> cells(in.begin(), in.begin() + kCells);
  for (int i = 0; i < threads; ++i) {
    const Thread t = thread(i);
    if (takes(kWho, t, choices[i ^ 1]))
      global[Put::of(t)] = cells[Put::of(t)] = in[kCells + Get::of(t)];
  }
  for (int i = 0; i < threads; ++i)
    if (takes(kWho, thread(i), choices[i ^ 1] + 1)) got[i] = cells[Get::of(thread(i))];
  EXPECT_EQ(found_cells.read(), cells);
  EXPECT_EQ(found.read(), got);
  EXPECT_EQ(found_global.read(), global);
}

int main() {
  compare<int, Pairs, Quads, kAll>(dim3(128));
  compare<int, Quads, Swizzled, kScattered>(dim3(128));
  compare<uint8_t, Thirds, Backward, kScattered>(dim3(64));
  compare<uint16_t, Swizzled, Thirds, kAll>(dim3(64));
  compare<uint64_t, Backward, Pairs, kScattered>(dim3(64));
  for (dim3 block : {dim3(16, 8), dim3(8, 4, 2), dim3(24, 4)}) {
    compare<int, Padded, Crossed, kScattered>(block);
    compare<int, Padded, Padded, kFirstColumn>(block);
  }
  compare<int, Crossed, Padded, kAll>(dim3(4, 8, 2));
  compare<uint64_t, Padded, Padded, kOneRow>(dim3(16, 4));
  return finish();
}
