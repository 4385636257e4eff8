// A formula's result for one thread cannot depend on its neighbours' numbers. Each number here is
// tried alone among ordinary ones, and then among NaNs.
#include <cfloat>
#include <cmath>
#include <limits>

#include "check.h"

#define FORMULA(Name, result) \
  struct Name { template <class T> static __device__ T of(T x, T y) { return result; } }
FORMULA(Power, pow(x, y));
FORMULA(Raised, pow(y, x));
FORMULA(Waves, sin(x) * cos(y * x) + exp(-x));
FORMULA(Spiral, sqrt(-2 * log(x / 8)) * cos(y * x));
FORMULA(Pieces, x > 1 ? log(x) + sin(y) : T(int(x * 100)) + log(x + y));

// Branches of its own, a conversion that saturates, and a value that is used again much later.
struct ByHand {
  template <class T> static __device__ T of(T x, T y) {
    T scaled = x * y, whole = T(int(scaled));
    if (fabs(scaled) > T(200)) scaled = copysign(T(200), scaled) / (whole + y) + sqrt(fabs(x));
    if (x == T(0.5) || x != x) return y / (y + 3);
    if (fabs(x) < T(1e-35)) whole = y / (x + 7);
    return x < y ? scaled / 3 + whole : whole / (y + 5);
  }
};

// Rounds as a sine does to find its quadrant, and looks that up.
__device__ const double kQuadrants[4] = {0.25, -3, 7.5, 11};
struct Quadrant {
  template <class T> static __device__ T of(T x, T y) {
    const int quadrant = __double2int_rn(x * 0.5);
    double rest = x - 2 * double(quadrant);
    if (fabs(double(x)) >= 2147483648.0) rest = sqrt(fabs(rest)) / (y + rest);
    const double sum = rest * kQuadrants[quadrant & 3] + quadrant % 1000;
    return T(fabs(sum) > 1e20 ? sqrt(fabs(sum)) / (y + 3) / (rest + 7) : sum);
  }
};

template <class Formula, class T>
__global__ void apply(const T* in, T* out, T y, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = Formula::of(in[i], y);
}

template <class Formula, class T>
auto bits_of(const std::vector<T>& in, T y) {
  const DeviceArray<T> numbers(in);
  const DeviceArray<std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>> results(in.size());
  apply<Formula><<<(in.size() + 127) / 128, 128>>>(numbers.ptr, (T*)results.ptr, y, int(in.size()));
  return results.read();
}

template <class Formula, class T>
void compare(T y) {
  using Limits = std::numeric_limits<T>;
  // So far apart that what one number has set off is forgotten by the next.
  constexpr size_t kApart = 1801;
  std::vector<T> numbers;
  for (T size : {T(0), Limits::denorm_min(), Limits::min(), T(1e-36), T(0.5), T(1), T(3), T(5), T(70),
                 T(720), T(105615), T(1073741823), T(1073741824), T(3e9), T(5e9), T(1e18),
                 Limits::max(), Limits::infinity(), Limits::quiet_NaN()})
    numbers.insert(numbers.end(), {size, -size});

  std::vector<T> ordinary(numbers.size() * kApart), hostile(2 * ordinary.size(), Limits::quiet_NaN());
  for (size_t i = 0; i < ordinary.size(); ++i) {
    ordinary[i] = i % kApart == kApart - 1 ? numbers[i / kApart] : T(0.013) + T(i % 997) / 300;
    hostile[2 * i] = ordinary[i];
  }
  const auto alone = bits_of<Formula>(ordinary, y), among_nans = bits_of<Formula>(hostile, y);
  auto wanted = alone;
  for (size_t i = 0; i < wanted.size(); ++i) wanted[i] = among_nans[2 * i];
  EXPECT_EQ(alone, wanted);
}

template <class... Formulas>
void compare_all() {
  ((compare<Formulas>(2.2f), compare<Formulas>(3.0f), compare<Formulas>(2.2)), ...);
}

int main() {
  compare_all<Power, Raised, Waves, Spiral, Pieces, ByHand, Quadrant>();
  return finish();
}
