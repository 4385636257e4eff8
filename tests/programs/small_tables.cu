// Loads whose lanes lie close together: tables with a bounded index, and scaled or clamped rows.
#include <algorithm>

#include "check.h"

constexpr int kThreads = 1000, kBytes = 3 * 4096;

template <class T>
std::vector<T> mixed(int count) {
  std::vector<T> values(count);
  for (int i = 0; i < count; ++i) values[i] = T((i + 1) * 0x9e3779b97f4a7c15 >> 29);
  return values;
}

template <class T, int kEntries>
__global__ void look_up(const T* table, const unsigned* keys, unsigned* out) {
  __shared__ T copy[kEntries + 3];
  for (int i = threadIdx.x; i < kEntries + 3; i += blockDim.x) copy[i] = table[i];
  __syncthreads();
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= kThreads || keys[i] % 7 == 0) return;
  const unsigned key = keys[i];
  out[2 * i] = table[key % kEntries] * 3 + table[key / 512 % (kEntries / 2) * 2 + 1];
  out[2 * i + 1] = copy[key % kEntries + 3] + copy[key >> 30];
}

// The table starts at many places in a page, and ends with its allocation at the last.
template <class T, int kEntries>
void compare_tables() {
  const std::vector<T> all = mixed<T>(kBytes / sizeof(T));
  const std::vector<unsigned> keys = mixed<unsigned>(kThreads);
  const DeviceArray<T> tables(all);
  const DeviceArray<unsigned> on_device(keys), out(2 * kThreads);
  for (int start = all.size() - kEntries - 3; start >= 0; start -= 701 / sizeof(T)) {
    look_up<T, kEntries><<<8, 128>>>(tables.ptr + start, on_device.ptr, out.ptr);
    std::vector<unsigned> wanted(2 * kThreads);
    const T* table = &all[start];
    for (int i = 0; i < kThreads; ++i) {
      const unsigned key = keys[i];
      if (key % 7 == 0) continue;
      wanted[2 * i] = table[key % kEntries] * 3 + table[key / 512 % (kEntries / 2) * 2 + 1];
      wanted[2 * i + 1] = table[key % kEntries + 3] + table[key >> 30];
    }
    EXPECT_EQ(out.read(), wanted);
  }
}

// The index has 64 bits, and each load a constant distance of its own.
__global__ void look_up_by_long(const unsigned* table, const uint64_t* keys, unsigned* out) {
  const uint64_t key = keys[threadIdx.x];
  out[threadIdx.x] = table[(key >> 60) + 5] + 3 * table[(key >> 58) + 40];
}

void compare_long_keys() {
  const std::vector<unsigned> table = mixed<unsigned>(128);
  std::vector<uint64_t> keys;
  std::vector<unsigned> wanted;
  for (uint64_t i = 0; i < 256; ++i) {
    keys.push_back(i * 0x9e3779b97f4a7c15);
    wanted.push_back(table[(keys[i] >> 60) + 5] + 3 * table[(keys[i] >> 58) + 40]);
  }
  const DeviceArray<unsigned> entries(table), out(256);
  const DeviceArray<uint64_t> on_device(keys);
  look_up_by_long<<<1, 256>>>(entries.ptr, on_device.ptr, out.ptr);
  EXPECT_EQ(out.read(), wanted);
}

// The row ends with its allocation, and the last lanes are clamped to its end.
template <class T>
__global__ void resample(const T* row, int last, float step, unsigned* out) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= kThreads) return;
  out[2 * i] = row[max(min(int(i * step + 900), last), 0)];
  out[2 * i + 1] = row[2 * min(i, last / 2 - 5) + 1];
}

template <class T>
void compare_rows() {
  constexpr int kLength = 2048;
  const std::vector<T> row = mixed<T>(kLength);
  const DeviceArray<T> on_device(row);
  const DeviceArray<unsigned> out(2 * kThreads);
  for (float step : {0.0f, 0.375f, 1.5f, 2.0625f, 2.125f, 4.25f, 8.5f, -1.25f}) {
    resample<<<8, 128>>>(on_device.ptr, kLength - 1, step, out.ptr);
    std::vector<unsigned> wanted;
    for (int i = 0; i < kThreads; ++i) {
      wanted.push_back(row[std::clamp(int(i * step + 900), 0, kLength - 1)]);
      wanted.push_back(row[2 * std::min(i, (kLength - 1) / 2 - 5) + 1]);
    }
    EXPECT_EQ(out.read(), wanted);
  }
}

int main() {
  compare_tables<unsigned, 256>();
  compare_tables<unsigned, 40>();
  compare_tables<short, 128>();
  compare_tables<unsigned char, 256>();
  compare_tables<signed char, 16>();
  compare_long_keys();
  compare_rows<unsigned>();
  compare_rows<short>();
  compare_rows<unsigned char>();
  return finish();
}
