// Vector accesses whose elements are all treated alike, or nearly so, with grids that end inside a warp.
#include <cuda_fp16.h>

#include "check.h"

constexpr int kRecords = 203;

// A factor and a condition of the thread's own reach each of its elements.
__global__ void scale(const int4* in, const int* factors, int4* out) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= kRecords) return;
  const int factor = factors[i];
  int4 v = make_int4(9, 9, 9, 9);
  if (factor % 3 != 0) v = in[i];
  const auto each = [&](int x) { return factor > 20 ? x * factor : max(x, 100); };
  out[i] = make_int4(each(v.x), each(v.y), each(v.z), each(v.w));
}

// Threads leave the loop at different trips.
__global__ void accumulate(const int2* in, const int* trips, int2* out) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= kRecords) return;
  int2 sum = make_int2(0, 0);
#pragma unroll 1
  for (int trip = 0; trip < trips[i] % 4; ++trip) {
    const int2 v = in[i + trip];
    sum = make_int2(3 * sum.x + v.x, 3 * sum.y + v.y);
  }
  out[i] = sum;
}

// One element is also needed by itself, and two change places.
__global__ void unlike(const int4* in, int4* out, int* firsts) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= kRecords) return;
  const int4 v = in[i], w = in[i + 1];
  out[i] = make_int4(v.x + 1, v.y + 1, v.z + 1, v.w + 1);
  out[kRecords + i] = make_int4(w.y * 5, w.x * 5, w.z * 5, w.w * 5);
  firsts[i] = v.x + 1;
}

template <int kPairs>
struct alignas(4 * kPairs) Halves {
  __half2 pairs[kPairs];
};

template <int kPairs>
__global__ void shift(const Halves<kPairs>* in, const int* shifts, Halves<kPairs>* out) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= kRecords) return;
  Halves<kPairs> record = in[i];
  const float by = shifts[i];
  for (__half2& pair : record.pairs) {
    const float2 v = __half22float2(pair);
    pair = __floats2half2_rn(fmaxf(v.x - by, 0), fmaxf(v.y - by, 0));
  }
  out[i] = record;
}

std::vector<int> numbers(int count, int period) {
  std::vector<int> all(count);
  for (int i = 0; i < count; ++i) all[i] = i * 37 % period;
  return all;
}

const std::vector<int> kIn = numbers(8 * kRecords, 251), kOwn = numbers(kRecords, 41);

template <int kPairs>
void compare_halves(const int* own) {
  std::vector<uint16_t> in(2 * kPairs * kRecords), wanted(in.size());
  const auto bits = [](int whole) { return __half_raw(__float2half(float(whole))).x; };
  for (size_t i = 0; i < in.size(); ++i) {
    const int shifted = kIn[i] - kOwn[i / (2 * kPairs)];
    in[i] = bits(kIn[i]);
    wanted[i] = bits(shifted > 0 ? shifted : 0);
  }
  const DeviceArray<uint16_t> source(in), out(in.size());
  shift<<<2, 128>>>(reinterpret_cast<Halves<kPairs>*>(source.ptr), own,
                    reinterpret_cast<Halves<kPairs>*>(out.ptr));
  EXPECT_EQ(out.read(), wanted);
}

int main() {
  const DeviceArray<int> in(kIn), own(kOwn);
  const DeviceArray<int> scaled(4 * kRecords), sums(2 * kRecords), mixed(8 * kRecords), firsts(kRecords);
  scale<<<2, 128>>>(reinterpret_cast<int4*>(in.ptr), own.ptr, reinterpret_cast<int4*>(scaled.ptr));
  accumulate<<<2, 128>>>(reinterpret_cast<int2*>(in.ptr), own.ptr, reinterpret_cast<int2*>(sums.ptr));
  unlike<<<2, 128>>>(reinterpret_cast<int4*>(in.ptr), reinterpret_cast<int4*>(mixed.ptr), firsts.ptr);

  std::vector<int> wanted_scaled(scaled.size), wanted_sums(sums.size), wanted_mixed(mixed.size), wanted_firsts(kRecords);
  for (int i = 0; i < 4 * kRecords; ++i) {
    const int factor = kOwn[i / 4], x = factor % 3 != 0 ? kIn[i] : 9;
    wanted_scaled[i] = factor > 20 ? x * factor : x > 100 ? x : 100;
    wanted_mixed[i] = kIn[i] + 1;
    wanted_mixed[4 * kRecords + i] = kIn[4 + (i % 4 < 2 ? i ^ 1 : i)] * 5;
    wanted_firsts[i / 4] = kIn[i / 4 * 4] + 1;
  }
  for (int i = 0; i < 2 * kRecords; ++i)
    for (int trip = 0; trip < kOwn[i / 2] % 4; ++trip) wanted_sums[i] = 3 * wanted_sums[i] + kIn[i + 2 * trip];
  EXPECT_EQ(scaled.read(), wanted_scaled);
  EXPECT_EQ(sums.read(), wanted_sums);
  EXPECT_EQ(mixed.read(), wanted_mixed);
  EXPECT_EQ(firsts.read(), wanted_firsts);
  compare_halves<1>(own.ptr);
  compare_halves<4>(own.ptr);
  return finish();
}
