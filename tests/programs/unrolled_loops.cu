// Loops whose trip counts depend on the thread. Compilers unroll them and leave a remainder, so every
// count from none to several times the unrolling is tried, against the same source on the host.
#include "check.h"

#define BOTH __host__ __device__
constexpr int kThreads = 96, kBlocks = 2, kWords = 4096;

// A loop reads `in` and writes `out`, each its block's own, and returns `sum`.
#define LOOP(Name, ...)                                                                       \
  struct Name {                                                                               \
    BOTH static unsigned run(const unsigned* in, unsigned* out, int t, int n, int step) {     \
      unsigned sum = t;                                                                       \
      __VA_ARGS__                                                                             \
      return sum;                                                                             \
    }                                                                                         \
  }

BOTH inline unsigned mix(unsigned x) { return (x ^ x >> 7) * 0x9e3779b1u; }

LOOP(Sum, for (int i = t; i < n; i += kThreads) sum = 3 * sum + in[i];);
LOOP(Map, for (int i = t; i < n; i += kThreads) out[i] = mix(in[i]););
LOOP(Inclusive, for (int i = t; i <= n; i += kThreads) sum ^= out[i] = in[i] + sum;);
LOOP(GivenStep, for (int i = t; i < n; i += step) out[i] = mix(mix(mix(mix(in[i]) + 1) + 2) + 3););
LOOP(Branches, for (int i = t; i < n; i += kThreads) {
  if (in[i] & 1) out[i] = sum++;
  else if (in[i] & 2) sum += in[i + 1];
});
LOOP(TwoIndices, for (int i = t; i < n; i += kThreads) sum += out[2 * i + step] = in[3 * i + 1] * i;);
LOOP(Backward, for (int i = t; i < n; i += kThreads) out[n - 1 - i] = in[i] + in[n - i];);
LOOP(Down, for (int i = n - 1 - t; i >= 0; i -= kThreads) sum = mix(sum) + in[i];);
LOOP(IndexAfter, int i = t; for (; i < n; i += kThreads) sum += in[i]; sum = mix(sum) + in[i] + i;);
LOOP(OwnList, for (int i = in[t] % 16; i < int(in[t + 1] % 32); ++i) sum = 5 * sum + in[in[i] % kWords];);
LOOP(Nested, for (int row = 0; row < 3; ++row) for (int i = t; i < n; i += kThreads)
                 sum += out[row * n + i] = in[row * n + i] + sum;);
// Inside a loop that is not unrolled, the remainder's trips are written out.
#define FOR_ROWS _Pragma("unroll 1") for (int row = 0; row < step / 32; ++row)
LOOP(RowSums, FOR_ROWS {
  for (int i = t; i < n; i += kThreads) sum = 3 * sum + in[row * n + i];
  sum = mix(sum);
});
LOOP(WarpRows, FOR_ROWS for (int i = t % 32; i < n; i += 32) sum = 3 * sum + in[row * n + i];);
LOOP(RowMaps, FOR_ROWS for (int i = t; i < n; i += kThreads) out[row * n + i] = in[row * n + i] * in[i];);
LOOP(RowLists, FOR_ROWS for (int i = in[row] % 64 + t; i < n + row; i += kThreads)
                   sum = 5 * sum + in[in[i] % kWords];);
LOOP(RowsInPlace, FOR_ROWS for (int i = t; i < n; i += kThreads) sum += out[i] = 3 * out[i] + in[i] + sum;);
LOOP(Long, for (int64_t i = t; i < n; i += kThreads) sum = 3 * sum + in[i];);
LOOP(LongGivenStep, for (size_t i = t; i < size_t(n); i += unsigned(step)) sum = 3 * sum + in[i];);
LOOP(DownToOne, for (int i = n - t; i > 0; i -= kThreads) sum += out[i] = in[i] + sum;);
LOOP(Unsigned, for (unsigned i = t % 32; i <= unsigned(n) / 2; i += 32) sum = 3 * sum + in[i];);
LOOP(UnsignedFixed, for (unsigned i = t; i < 1000; i += 32) sum = 3 * sum + in[i];);
LOOP(Previous, unsigned last = 0; for (int i = t; i < n; i += kThreads) {
  sum += mix(last);
  last = in[i];
} sum ^= last;);
// This index wraps by design.
LOOP(Wrapping, for (int i = t; i < n; i += kThreads)
                   sum += in[i] + unsigned(int64_t(int(i * 0x01000193u)) * step >> 20););
LOOP(NearTheTop, for (int i = INT32_MAX - kThreads - n + t; i < INT32_MAX - kThreads; i += kThreads)
                     sum = mix(sum) + in[int64_t(INT32_MAX) - i];);

template <class Loop>
__global__ void in_each_thread(const unsigned* in, unsigned* out, unsigned* sums, int n, int step) {
  const int first = blockIdx.x * kWords;
  sums[blockIdx.x * kThreads + threadIdx.x] = Loop::run(in + first, out + first, threadIdx.x, n, step);
}

template <class Loop>
void compare(const std::vector<unsigned>& input, const DeviceArray<unsigned>& in) {
  for (int n = 0; n < 11 * kThreads; n += 43) {
    std::vector<unsigned> out(input.size()), sums;
    for (int first = 0; first < kBlocks * kWords; first += kWords)
      for (int t = 0; t < kThreads; ++t)
        sums.push_back(Loop::run(&input[first], &out[first], t, n, kThreads));
    DeviceArray<unsigned> device_out(out.size()), device_sums(sums.size());
    in_each_thread<Loop><<<kBlocks, kThreads>>>(in.ptr, device_out.ptr, device_sums.ptr, n, kThreads);
    EXPECT_EQ(device_sums.read(), sums);
    EXPECT_EQ(device_out.read(), out);
  }
}

template <class... Loops>
void compare_all() {
  std::vector<unsigned> input(kBlocks * kWords);
  for (size_t i = 0; i < input.size(); ++i) input[i] = mix(mix(i + 1)) >> 3;
  const DeviceArray<unsigned> in(input);
  (compare<Loops>(input, in), ...);
}

int main() {
  compare_all<Sum, Map, Inclusive, GivenStep, Branches, TwoIndices, Backward, Down, IndexAfter, OwnList,
              Nested, RowSums, WarpRows, RowMaps, RowLists, RowsInPlace, Long, LongGivenStep, DownToOne,
              Unsigned, UnsignedFixed, Previous, Wrapping, NearTheTop>();
  return finish();
}
