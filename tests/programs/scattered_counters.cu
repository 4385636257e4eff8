// Atomic additions to arrays of counters, of which no thread reads the old value.
#include "check.h"

template <class T>
__global__ void add(T* counters, const int* keys, const T* terms, int n) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
    if (terms[i] != 0) atomicAdd(&counters[keys[i]], terms[i]);
}

constexpr int kUpdates = 150'001;

// The kernel's pointer is `skipped` counters into the array. Two streams add to it at once.
template <class T>
void compare(int count, int skipped, int blocks) {
  std::vector<T> wanted(count), terms(kUpdates);
  std::vector<int> keys(kUpdates);
  for (int i = 0; i < count; ++i) wanted[i] = T(i) - 3;
  const DeviceArray<T> counters(wanted);
  for (int i = 0; i < kUpdates; ++i) {
    const uint64_t mixed = i * 0x9e3779b97f4a7c15;
    // Only some warps reach in front of the pointer, or far behind it.
    const int near = skipped + (mixed >> 40) % std::min(count - skipped, 5000);
    const int key = i / 512 % 4 == 0 ? (mixed >> 32) % count : near;
    keys[i] = key - skipped;
    terms[i] = i / 1000 % 3 == 0 && i % 5 == 0 ? 0 : T(mixed);
    wanted[key] += 2 * terms[i];
  }
  const DeviceArray<int> on_device(keys);
  const DeviceArray<T> added(terms);
  cudaStream_t streams[2];
  for (cudaStream_t& stream : streams) {
    CUDA_OK(cudaStreamCreate(&stream));
    add<<<blocks, 128, 0, stream>>>(counters.ptr + skipped, on_device.ptr, added.ptr, kUpdates);
  }
  EXPECT_EQ(counters.read(), wanted);
  for (cudaStream_t stream : streams) CUDA_OK(cudaStreamDestroy(stream));
}

// A thread sees its own addition, whichever pointer it looks through.
__global__ void add_and_look(unsigned* counters, const unsigned* same, const int* keys, unsigned* seen) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  atomicAdd(&counters[keys[i]], 5);
  seen[i] = same[keys[i] + 1];
}

void look_through_another_pointer() {
  constexpr int kThreads = 1 << 15;
  std::vector<int> keys(kThreads);
  for (int i = 0; i < kThreads; ++i) keys[i] = i * 77 % kThreads;
  const DeviceArray<int> on_device(keys);
  const DeviceArray<unsigned> counters(kThreads + 1), seen(kThreads);
  add_and_look<<<kThreads / 128, 128>>>(counters.ptr + 1, counters.ptr, on_device.ptr, seen.ptr);
  EXPECT_EQ(seen.read(), std::vector<unsigned>(kThreads, 5));
}

// Another stream fills the odd words of the counters' allocation, while a kernel adds to the even ones.
void copy_beside_counters() {
  constexpr int kCounters = 4096, kRounds = 8;
  std::vector<int> keys(kUpdates);
  std::vector<unsigned> wanted(2 * kCounters);
  for (int i = 0; i < kUpdates; ++i) wanted[keys[i] = i * 77 % kCounters * 2] += kRounds;
  for (int i = 0; i < kCounters; ++i) wanted[2 * i + 1] = 0x01010101 * kRounds;
  const DeviceArray<int> on_device(keys);
  const DeviceArray<unsigned> counters(2 * kCounters), ones(std::vector<unsigned>(kUpdates, 1));
  cudaStream_t adding, filling;
  CUDA_OK(cudaStreamCreate(&adding));
  CUDA_OK(cudaStreamCreate(&filling));
  for (int round = 1; round <= kRounds; ++round) {
    add<<<64, 128, 0, adding>>>(counters.ptr, on_device.ptr, ones.ptr, kUpdates);
    CUDA_OK(cudaMemset2DAsync(counters.ptr + 1, 8, round, 4, kCounters, filling));
  }
  EXPECT_EQ(counters.read(), wanted);
  for (cudaStream_t stream : {adding, filling}) CUDA_OK(cudaStreamDestroy(stream));
}

int main() {
  compare<unsigned>(37, 0, 600);
  compare<unsigned>(9000, 1001, 7);
  compare<unsigned>(2'500'000, 3, 1200);
  compare<unsigned long long>(9000, 1, 40);
  look_through_another_pointer();
  copy_beside_counters();
  return finish();
}
