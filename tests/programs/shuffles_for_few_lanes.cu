// Shuffles whose results only some lanes keep, after a loop and a barrier.
#include "check.h"

constexpr int kThreads = 96, kTrips = 3;

#define KEEPERS(Name, test) \
  struct Name { static __host__ __device__ bool keep(int t) { return test; } }
KEEPERS(First, t % 32 == 0);
KEEPERS(Last, t % 32 == 31);
KEEPERS(Two, t % 32 == 3 || t == 52);
KEEPERS(Low, t < 11);
KEEPERS(AllButOne, t != 64);
KEEPERS(BelowShifted, t - 64 < 4);

template <class Who>
__global__ void mix(const unsigned* in, int trips, unsigned* out) {
  const int t = threadIdx.x;
  unsigned kept = 0;
  for (int trip = 0; trip < trips; ++trip) {
    unsigned v = in[trip * kThreads + t] + kept;
    v += __shfl_down_sync(~0u, v, 4);
    v = 3 * v + __shfl_xor_sync(~0u, v, 1);
    kept = v ^ __shfl_up_sync(~0u, v, 2) ^ __shfl_sync(~0u, in[t] * v, 21);
  }
  __syncthreads();
  if (Who::keep(t)) out[t] = kept;
}

template <class Who>
void compare() {
  std::vector<unsigned> in(kTrips * kThreads), kept(kThreads), a(kThreads), b(kThreads), c(kThreads);
  for (size_t i = 0; i < in.size(); ++i) in[i] = i * 0x9e3779b9;
  const DeviceArray<unsigned> source(in), out(kThreads);
  mix<Who><<<1, kThreads>>>(source.ptr, kTrips, out.ptr);
  for (int trip = 0; trip < kTrips; ++trip) {
    for (int t = 0; t < kThreads; ++t) a[t] = in[trip * kThreads + t] + kept[t];
    for (int t = 0; t < kThreads; ++t) b[t] = a[t] + a[t % 32 < 28 ? t + 4 : t];
    for (int t = 0; t < kThreads; ++t) c[t] = 3 * b[t] + b[t ^ 1];
    for (int t = 0; t < kThreads; ++t) {
      const int fixed = t / 32 * 32 + 21;
      kept[t] = c[t] ^ c[t % 32 >= 2 ? t - 2 : t] ^ in[fixed] * c[fixed];
    }
  }
  for (int t = 0; t < kThreads; ++t) kept[t] *= Who::keep(t);
  EXPECT_EQ(out.read(), kept);
}

int main() {
  compare<First>();
  compare<Last>();
  compare<Two>();
  compare<Low>();
  compare<AllButOne>();
  compare<BelowShifted>();
  return finish();
}
