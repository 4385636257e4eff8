// Loops in which each thread goes its own way through memory.
#include "check.h"

constexpr int kRows = 1000, kWidth = 97;

// The terms are small whole numbers, so that fusing changes nothing.
__host__ __device__ void weigh(const int* starts, const int* columns, const float* terms, float* out, int row) {
  float sum = row, plain = 0;
  int j = starts[row];
#pragma unroll 1
  for (const int end = starts[row + 1]; j < end; ++j) {
    sum += terms[j] * terms[columns[j]];
    plain += terms[j];
  }
  out[row] = sum;
  out[kRows + row] = plain + j;
}

__global__ void sum_lists(const int* starts, const int* columns, const float* terms, float* out, int every) {
  const int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row < kRows && row % every == 0) weigh(starts, columns, terms, out, row);
}

void compare_lists(int longest, int every) {
  std::vector<int> starts{0};
  for (unsigned row = 0; row < kRows; ++row) starts.push_back(starts.back() + (row * 0x9e3779b1u >> 20) % (longest + 1));
  std::vector<int> columns(starts.back());
  std::vector<float> terms(starts.back() + kWidth), wanted(2 * kRows);
  for (size_t i = 0; i < columns.size(); ++i) columns[i] = i * i % kWidth;
  for (size_t i = 0; i < terms.size(); ++i) terms[i] = int(i * 7 % 11) - 5;
  const DeviceArray<int> first(starts), picked(columns);
  const DeviceArray<float> values(terms), out(wanted);
  sum_lists<<<kRows / 128 + 1, 128>>>(first.ptr, picked.ptr, values.ptr, out.ptr, every);
  for (int row = 0; row < kRows; row += every) weigh(starts.data(), columns.data(), terms.data(), wanted.data(), row);
  EXPECT_EQ(out.read(), wanted);
}

// Keys start from so few places that most must try hundreds.
__global__ void insert(unsigned* slots, unsigned* places, unsigned mask) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  unsigned slot = i % 3 * 300;
  while (atomicCAS(&slots[slot], 0, i + 1) != 0) slot = (slot + 1) & mask;
  places[i] = slot;
}

void fill_table() {
  constexpr unsigned kSlots = 1024;
  const DeviceArray<unsigned> slots(kSlots), places(kSlots);
  insert<<<kSlots / 64, 64>>>(slots.ptr, places.ptr, kSlots - 1);
  const std::vector<unsigned> held = slots.read(), found = places.read();
  for (unsigned i = 0; i < kSlots; ++i) EXPECT_EQ(held[found[i]], i + 1);
}

// A thread that goes round the locks must still let their holders run.
__global__ void take_any_lock(int* locks, int* counts) {
  unsigned slot = threadIdx.x % 2;
  while (atomicCAS(&locks[slot], 0, 1) != 0) slot ^= 1;
  __threadfence();
  ++*static_cast<volatile int*>(&counts[slot]);
  __threadfence();
  atomicExch(&locks[slot], 0);
}

void share_locks() {
  const DeviceArray<int> locks(2), counts(2);
  take_any_lock<<<3, 96>>>(locks.ptr, counts.ptr);
  EXPECT_EQ(counts.read()[0] + counts.read()[1], 3 * 96);
}

int main() {
  for (int longest : {1, 5, 70})
    for (int every : {1, 7, 40}) compare_lists(longest, every);
  fill_table();
  share_locks();
  return finish();
}
