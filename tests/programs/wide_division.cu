// Quotients of 64 bits on either side of exact multiples, for divisors of every length.
#include "check.h"

template <class T>
__host__ __device__ void divide(T a, T b, T* out) {
  out[0] = a / b;
  out[1] = a % b;
  out[2] = a % 1'000'000'007;
  out[3] = a / T(-3);
}

template <class T>
__global__ void divide_all(const T* a, const T* b, T* out) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  divide(a[i], b[i], out + 4 * i);
}

template <class T>
void compare() {
  std::vector<T> a, b;
  uint64_t state = 1;
  const auto random = [&] { return state = state * 6364136223846793005 + 1442695040888963407; };
  for (int whole = 0; whole < 64; ++whole) {
    for (int part = 0; part < 64; ++part) {
      for (uint64_t divisor : {random() >> part | 1, ~0ul >> part, 1ul << part, -(1ul << part) - 2}) {
        const uint64_t multiple = (random() >> whole) / divisor * divisor;
        for (uint64_t dividend : {multiple, multiple - 1, multiple + divisor - 1, ~0ul >> whole, 1ul << whole}) {
          // The one signed quotient that overflows.
          a.push_back(dividend == 1ul << 63 && divisor == ~0ul ? 0 : dividend);
          b.push_back(divisor);
        }
      }
    }
  }
  std::vector<T> wanted(4 * a.size());
  for (size_t i = 0; i < a.size(); ++i) divide(a[i], b[i], &wanted[4 * i]);
  const DeviceArray<T> dividends(a), divisors(b), out(wanted.size());
  divide_all<<<a.size() / 128, 128>>>(dividends.ptr, divisors.ptr, out.ptr);
  EXPECT_EQ(out.read(), wanted);
}

int main() {
  compare<uint64_t>();
  compare<int64_t>();
  return finish();
}
