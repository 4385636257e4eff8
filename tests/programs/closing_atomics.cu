// Atomics that end a kernel, on one address for each warp, and atomics that often change nothing.
#include <algorithm>
#include <climits>
#include <cmath>

#include "check.h"

// The addresses of the two updates move on at different warps, and sometimes meet.
__global__ void add_then_raise(int* words, int* least, int period) {
  const int warp = threadIdx.x / 32;
  int* own = words + 32 * blockIdx.x;
  if (threadIdx.x % 32 != 0) return;
  atomicMin(least, 7 - warp - int(blockIdx.x));
  atomicAdd(own + warp / period, warp == 0 ? 100 : 0);
  atomicMax(own + warp, 50);
}

void keep_each_threads_order() {
  constexpr int kBlocks = 40;
  for (int period : {1, 3, 32}) {
    const DeviceArray<int> words(32 * kBlocks), least(1);
    add_then_raise<<<kBlocks, 1024>>>(words.ptr, least.ptr, period);
    std::vector<int> wanted(32 * kBlocks, 50);
    for (int block = 0; block < kBlocks; ++block) wanted[32 * block] = 100;
    EXPECT_EQ(words.read(), wanted);
    EXPECT_EQ(least.read()[0], 7 - 31 - (kBlocks - 1));
  }
}

template <class T>
__global__ void add_all(T* total, T term, int every) {
  if (threadIdx.x % every == 0) atomicAdd(total, term);
}

template <class T>
T sum(T start, T term, int every) {
  const DeviceArray<T> total(std::vector<T>{start});
  add_all<<<8, 1024>>>(total.ptr, term, every);
  return total.read()[0];
}

// These sums are the same in any order, and differ if terms are added to one another first.
void round_at_each_term() {
  for (int every : {1, 2, 32}) {
    const int terms = 8 * 1024 / every;
    EXPECT_EQ(sum(0x1p24f - 10, 1.0f, every), 0x1p24f);
    EXPECT_EQ(sum(0x1p53 - 10, 1.0, every), 0x1p53);
    EXPECT_EQ(sum(3.0f, 0.5f, every), 3 + 0.5f * terms);
    EXPECT_EQ(sum(0.0f, 0x1p-127f, every), 0.0f);
    EXPECT_EQ(sum(0x1p-127f, 0.0f, every), 0.0f);
    EXPECT_EQ(sum(-0x1.8p-126f, 0x1p-126f, every), 0x1p-126f * (terms - 1));
    const float nan = sum(-INFINITY, INFINITY, every);
    uint32_t bits;
    std::memcpy(&bits, &nan, sizeof bits);
    EXPECT_EQ(bits, 0x7fffffff);
  }
}

// Some blocks leave early, and the address moves on now and then.
__global__ void add_by_block(float* totals, int* counts, int period, int every) {
  __shared__ int sum;
  if (blockIdx.x % 7 == 6) return;
  if (threadIdx.x == 0) sum = blockIdx.x % 5;
  __syncthreads();
  if (threadIdx.x % every != 0) return;
  atomicAdd(totals + blockIdx.x / period, float(sum));
  atomicAdd(counts, 1);
}

void lose_no_blocks_terms() {
  constexpr int kBlocks = 1001, kThreads = 96;
  for (int period : {1, 10, kBlocks})
    for (int every : {1, kThreads}) {
      std::vector<float> wanted(kBlocks);
      const DeviceArray<float> totals(wanted);
      const DeviceArray<int> counts(1);
      add_by_block<<<kBlocks, kThreads>>>(totals.ptr, counts.ptr, period, every);
      for (int block = 0; block < kBlocks; ++block)
        if (block % 7 != 6) wanted[block / period] += block % 5 * (kThreads / every);
      EXPECT_EQ(totals.read(), wanted);
      EXPECT_EQ(counts.read()[0], kBlocks / 7 * 6 * (kThreads / every));
    }
}

__global__ void mark(unsigned* flags, long long* greatest, unsigned* firsts, int keys) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x, key = i * 77 % keys;
  const unsigned bit = 1u << key % 32;
  if (!(atomicOr(&flags[key / 32], bit) & bit)) atomicAdd(&firsts[key], 1);
  atomicMax(&greatest[key % 5], -(1ll << 40) - key);
}

void find_one_first_for_each_flag() {
  constexpr int kKeys = 4096;
  const DeviceArray<unsigned> flags(kKeys / 32), firsts(kKeys);
  const DeviceArray<long long> greatest(std::vector<long long>(5, LLONG_MIN));
  mark<<<400, 128>>>(flags.ptr, greatest.ptr, firsts.ptr, kKeys);
  EXPECT_EQ(firsts.read(), std::vector<unsigned>(kKeys, 1));
  EXPECT_EQ(flags.read(), std::vector<unsigned>(kKeys / 32, ~0u));
  for (int key = 0; key < 5; ++key) EXPECT_EQ(greatest.read()[key], -(1ll << 40) - key);
}

int main() {
  keep_each_threads_order();
  round_at_each_term();
  lose_no_blocks_terms();
  find_one_first_for_each_flag();
  return finish();
}
