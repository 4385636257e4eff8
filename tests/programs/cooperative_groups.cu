// Cooperative groups' tiles, coalesced groups, partitions and collectives.
// compilers: nvcc
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>

#include "check.h"

namespace cg = cooperative_groups;

constexpr int kThreads = 128;

__host__ __device__ int value_of(int thread) { return thread * 37 % 101; }

// Each thread's results, in the order in which the host expects them.
struct Results {
  int* next;
  __device__ void add(int value) { *next = value, next += kThreads; }
};

template <class Group>
__device__ void collectives(const Group& group, int value, Results& results) {
  results.add(group.size());
  results.add(group.thread_rank());
  results.add(cg::reduce(group, value, cg::plus<int>()));
  results.add(cg::reduce(group, float(value), cg::greater<float>()));
  results.add(cg::inclusive_scan(group, value));
  results.add(cg::exclusive_scan(group, value));
  results.add(group.shfl(value, 0));
  results.add(group.any(value > 95));
  results.add(group.all(value > 3));
  group.sync();
}
constexpr int kCollectives = 9, kGroups = 7, kOthers = 6;

__global__ void in_groups(int* out, const int* table) {
  __shared__ int staged[kThreads], total;
  const auto block = cg::this_thread_block();
  const int thread = block.thread_rank(), value = value_of(thread);
  const auto warp = cg::tiled_partition<32>(block);
  Results results{out + thread};
  if (thread == 0) total = 0;

  collectives(cg::tiled_partition<4>(block), value, results);
  collectives(warp, value, results);
  collectives(cg::tiled_partition<64>(block), value, results);
  collectives(cg::binary_partition(warp, value % 2), value, results);
  collectives(cg::labeled_partition(warp, value % 5), value, results);
  collectives(cg::tiled_partition<8>(warp), value, results);
  // The hardware need not keep the lanes of a branch together, so only invariants are recorded.
  if (thread % 3 == 0) {
    const auto active = cg::coalesced_threads();
    const bool counted = cg::reduce(active, 1, cg::plus<int>()) == active.size();
    const bool ranked = cg::exclusive_scan(active, 1) == active.thread_rank();
    results.add(counted && ranked && cg::reduce(active, thread % 3, cg::bit_or<int>()) == 0);
  } else {
    results.add(1);
  }
  collectives(cg::tiled_partition<kThreads>(block), value, results);

  results.add(cg::invoke_one_broadcast(warp, [&] { return thread / 32 + 50; }));
  results.add(__popc(warp.match_any(thread / 4)));
  results.add(warp.meta_group_rank() * 10 + warp.meta_group_size());

  cg::memcpy_async(block, staged, table, sizeof staged);
  cg::wait(block);
  results.add(staged[kThreads - 1 - thread]);

  cuda::atomic_ref<int, cuda::thread_scope_block> sum(total);
  cg::reduce_update_async(warp, sum, value, cg::plus<int>());
  block.barrier_wait(block.barrier_arrive());
  results.add(total);
}

// What `collectives` gives each thread, where threads with the same key form a group.
template <class Key>
static void expect_collectives(std::vector<int>& wanted, Key key) {
  const size_t start = wanted.size();
  wanted.resize(start + kCollectives * kThreads);
  for (int thread = 0; thread < kThreads; ++thread) {
    int size = 0, rank = 0, sum = 0, most = 0, least = 999, before = 0, first = -1;
    for (int other = 0; other < kThreads; ++other) {
      if (key(other) != key(thread)) continue;
      const int value = value_of(other);
      if (size++ == 0) first = value;
      if (other < thread) ++rank, before += value;
      sum += value, most = std::max(most, value), least = std::min(least, value);
    }
    const int row[] = {size,   rank,  sum,       most,     before + value_of(thread),
                       before, first, most > 95, least > 3};
    for (int i = 0; i < kCollectives; ++i) wanted[start + i * kThreads + thread] = row[i];
  }
}

int main() {
  std::vector<int> wanted, table;
  int total = 0;
  for (int thread = 0; thread < kThreads; ++thread) table.push_back(-thread), total += value_of(thread);
  const auto expect = [&](auto result) {
    for (int thread = 0; thread < kThreads; ++thread) wanted.push_back(result(thread));
  };
  for (int size : {4, 32, 64}) expect_collectives(wanted, [&](int thread) { return thread / size; });
  for (int labels : {2, 5}) {
    expect_collectives(wanted, [&](int thread) { return thread / 32 * 5 + value_of(thread) % labels; });
  }
  expect_collectives(wanted, [](int thread) { return thread / 8; });
  expect([](int) { return 1; });
  expect_collectives(wanted, [](int) { return 0; });
  expect([](int thread) { return thread / 32 + 50; });
  expect([](int) { return 4; });
  expect([](int thread) { return thread / 32 * 10 + kThreads / 32; });
  expect([&](int thread) { return table[kThreads - 1 - thread]; });
  expect([&](int) { return total; });

  DeviceArray<int> out((kGroups * kCollectives + kOthers) * kThreads), given(table);
  in_groups<<<1, kThreads>>>(out.ptr, given.ptr);
  EXPECT_EQ(out.read(), wanted);
  return finish();
}
