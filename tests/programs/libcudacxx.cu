// libcu++'s atomics, semaphores, latches, barriers and pipelines.
// compilers: nvcc
#include <cooperative_groups.h>

#include <cuda/atomic>
#include <cuda/barrier>
#include <cuda/latch>
#include <cuda/pipeline>
#include <cuda/semaphore>
#include <new>
#include <numeric>

#include "check.h"

#pragma nv_diag_suppress static_var_with_dynamic_init

constexpr int kThreads = 96, kBlocks = 4, kAll = kThreads * kBlocks, kBatches = 7;
constexpr auto kBlock = cuda::thread_scope_block;
constexpr auto kDevice = cuda::thread_scope_device;

struct Shared {
  cuda::atomic<unsigned char, kDevice> bytes[2] = {0, 0};
  cuda::atomic<short, kDevice> least = 0;
  cuda::atomic<double, kDevice> sum = 0;
  cuda::std::atomic<long long> doubled = 1;
  cuda::binary_semaphore<kDevice> lock{1};
  cuda::atomic<int> request = 0, answer = 0;
  int guarded = 0;
};

__global__ void atomics(Shared* shared) {
  const int index = blockIdx.x * kThreads + threadIdx.x;
  shared->bytes[index % 2].fetch_add(index % 2 + 1, cuda::memory_order_relaxed);
  shared->least.fetch_min(-index);
  shared->sum.fetch_add(0.5, cuda::memory_order_acq_rel);
  if (index % 10 == 0) {
    long long seen = shared->doubled.load();
    while (!shared->doubled.compare_exchange_weak(seen, seen * 2)) {}
  }
  shared->lock.acquire();
  shared->guarded += index;
  shared->lock.release();
}

__global__ void answer_the_host(Shared* shared) {
  shared->request.wait(0);
  shared->answer.store(shared->request.load() + 1);
  shared->answer.notify_all();
}

// Values move along by one thread in each round, and the barrier's last arrival counts the rounds.
__global__ void barriers(int* out) {
  __shared__ int cells[kThreads], rounds;
  const auto count = [counter = &rounds]() noexcept { ++*counter; };
  using Barrier = cuda::barrier<kBlock, decltype(count)>;
  __shared__ alignas(Barrier) char room[sizeof(Barrier)];
  __shared__ cuda::barrier<kBlock> read;
  __shared__ alignas(8) char latch_room[sizeof(cuda::latch<kBlock>)];
  if (threadIdx.x == 0) {
    rounds = 0;
    new (room) Barrier(kThreads, count);
    new (latch_room) cuda::latch<kBlock>(kThreads);
    init(&read, kThreads);
  }
  __syncthreads();
  int value = threadIdx.x;
  for (int round = 0; round < 5; ++round) {
    cells[threadIdx.x] = value;
    reinterpret_cast<Barrier*>(room)->arrive_and_wait();
    value = cells[(threadIdx.x + 1) % kThreads];
    auto token = read.arrive();
    value += 1000;
    read.wait(cuda::std::move(token));
  }
  reinterpret_cast<cuda::latch<kBlock>*>(latch_room)->arrive_and_wait();
  out[threadIdx.x] = value + 100'000 * rounds;
}

// Each thread adds up its mirror image's element of every batch, in three ways of copying.
__global__ void pipelines(const int* in, int* out) {
  constexpr int kStages = 2;
  __shared__ alignas(16) int stages[kStages][kThreads];
  __shared__ cuda::pipeline_shared_state<kBlock, kStages> state;
  __shared__ cuda::barrier<kBlock> arrived;
  const auto block = cooperative_groups::this_thread_block();
  const int thread = threadIdx.x, mirror = kThreads - 1 - thread;
  const cuda::aligned_size_t<16> bytes(sizeof stages[0]);
  int sums[3] = {};

  auto together = cuda::make_pipeline(block, &state);
  for (int batch = 0, fetched = 0; batch < kBatches; ++batch) {
    for (; fetched < kBatches && fetched < batch + kStages; ++fetched) {
      together.producer_acquire();
      cuda::memcpy_async(block, stages[fetched % kStages], in + fetched * kThreads, bytes, together);
      together.producer_commit();
    }
    together.consumer_wait();
    sums[0] += stages[batch % kStages][mirror];
    together.consumer_release();
  }

  if (thread == 0) init(&arrived, kThreads);
  auto alone = cuda::make_pipeline();
  for (int batch = 0; batch < kBatches; ++batch) {
    block.sync();
    cuda::memcpy_async(block, stages[0], in + batch * kThreads, bytes, arrived);
    alone.producer_acquire();
    cuda::memcpy_async(&stages[1][thread], in + batch * kThreads + mirror, sizeof(int), alone);
    alone.producer_commit();
    arrived.arrive_and_wait();
    cuda::pipeline_consumer_wait_prior<0>(alone);
    sums[1] += stages[0][mirror];
    sums[2] += stages[1][thread];
  }
  for (int way = 0; way < 3; ++way) out[way * kThreads + thread] = sums[way];
}

int main() {
  Shared* shared;
  CUDA_OK(cudaMallocManaged(&shared, sizeof(Shared)));
  new (shared) Shared;
  atomics<<<kBlocks, kThreads>>>(shared);
  answer_the_host<<<1, 1>>>(shared);
  CUDA_OK(cudaGetLastError());
  shared->request.store(41);
  while (shared->answer.load() == 0 && cudaStreamQuery(nullptr) == cudaErrorNotReady) {}
  WAIT_FOR_DEVICE();
  EXPECT_EQ(shared->answer.load(), 42);
  EXPECT_EQ(shared->bytes[0].load(), kAll / 2);
  EXPECT_EQ(shared->bytes[1].load(), kAll % 256);
  EXPECT_EQ(shared->least.load(), 1 - kAll);
  EXPECT_EQ(shared->sum.load(), kAll / 2.0);
  EXPECT_EQ(shared->doubled.load(), 1ll << (kAll + 9) / 10);
  EXPECT_EQ(shared->guarded, kAll * (kAll - 1) / 2);

  std::vector<int> rotated, input(kBatches * kThreads), sums(3 * kThreads);
  for (int thread = 0; thread < kThreads; ++thread) rotated.push_back((thread + 5) % kThreads + 505'000);
  DeviceArray<int> moved(kThreads);
  barriers<<<1, kThreads>>>(moved.ptr);
  EXPECT_EQ(moved.read(), rotated);

  std::iota(input.begin(), input.end(), 1);
  for (size_t i = 0; i < sums.size(); ++i) {
    for (int batch = 1; batch <= kBatches; ++batch) sums[i] += input[batch * kThreads - 1 - i % kThreads];
  }
  DeviceArray<int> in(input), out(sums.size());
  pipelines<<<1, kThreads>>>(in.ptr, out.ptr);
  EXPECT_EQ(out.read(), sums);
  CUDA_OK(cudaFree(shared));
  return finish();
}
