// A cooperative launch keeps every block resident, up to the reported occupancy, and refuses more.
#include <cooperative_groups.h>

#include "check.h"

constexpr int kThreads = 96, kRounds = 5;

// In each round every value moves to the next block, and grows by one.
__global__ void rotate(int* values) {
  const auto grid = cooperative_groups::this_grid();
  const int i = grid.thread_rank(), size = grid.size();
  for (int round = 0; round < kRounds; ++round) {
    const int taken = values[(i + size - kThreads) % size];
    grid.sync();
    values[i] = taken + 1;
    grid.sync();
  }
}

int main() {
  int processors = 0, per_processor = 0;
  CUDA_OK(cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, 0));
  CUDA_OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&per_processor, rotate, kThreads, 0));
  const int blocks = processors * per_processor, size = blocks * kThreads;
  EXPECT_EQ(blocks > 1, true);

  std::vector<int> start(size), wanted(size);
  for (int i = 0; i < size; ++i) {
    start[i] = 10 * i;
    wanted[(i + kRounds * kThreads) % size] = 10 * i + kRounds;
  }
  DeviceArray<int> values(start);
  void* arguments[] = {&values.ptr};
  CUDA_OK(cudaLaunchCooperativeKernel(rotate, blocks, kThreads, arguments));
  EXPECT_EQ(values.read(), wanted);

  EXPECT_EQ(cudaLaunchCooperativeKernel(rotate, blocks + 1, kThreads, arguments),
            cudaErrorCooperativeLaunchTooLarge);
  return finish();
}
