// The math library against the host's, in both precisions. Its functions mix bit tricks, directed
// rounding and branches as no single instruction does. Each is called by all lanes, and by some.
#include <algorithm>
#include <cmath>
#include <limits>

#include "check.h"

template <class T, class Function, bool kAll>
__global__ void apply(const T* x, const T* y, T* out, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= count) return;
  T value = x[i];
  if (kAll || i % 5 != 0) value = Function::on_device(value, y[i]);
  out[i] = value;
}

// Special values, then both signs of many magnitudes.
template <class T>
std::vector<T> samples(unsigned seed) {
  using Limits = std::numeric_limits<T>;
  const T special[] = {0, 1, 0.5, 2, 2.5, Limits::infinity(), Limits::quiet_NaN(),
                       Limits::max() / 4, Limits::min(), Limits::denorm_min()};
  std::vector<T> values(3000);
  for (size_t i = 0; i < values.size(); ++i) {
    const auto next = [&] { return (seed = seed * 1664525 + 1013904223) >> 8; };
    const int exponent = i % 2 ? next() % 10 - 5 : next() % 80 - 40;
    const T magnitude = i < 1000 ? special[next() % 10] : std::ldexp(next() / 0x1p24, exponent);
    values[i] = next() & 1024 ? -magnitude : magnitude;
  }
  return values;
}

template <class T>
bool is_close(T got, long double exact, int ulps) {
  const T wanted = exact;
  if (std::isnan(wanted) || std::isnan(got)) return std::isnan(wanted) && std::isnan(got);
  if (got == wanted) return std::signbit(got) == std::signbit(wanted) || ulps > 0;
  const T ulp = std::max(std::fabs(wanted) * std::numeric_limits<T>::epsilon(),
                         std::numeric_limits<T>::denorm_min());
  return std::isfinite(wanted) && std::fabs(got - wanted) <= ulps * ulp;
}

template <class T, class Function, bool kAll>
void compare(const char* name, int ulps) {
  const std::vector<T> x = samples<T>(1), y = samples<T>(2);
  const int count = x.size();
  const DeviceArray<T> first(x), second(y), out(x.size());
  const int threads = kAll ? 48 : 128;  // These give gangs of different widths.
  apply<T, Function, kAll><<<count / threads + 1, threads>>>(first.ptr, second.ptr, out.ptr, count);
  const std::vector<T> got = out.read();
  int wrong = 0;
  for (int i = 0; i < count; ++i) {
    const long double exact = kAll || i % 5 != 0 ? Function::on_host(x[i], y[i]) : x[i];
    if (!is_close(got[i], exact, ulps) && wrong++ == 0) {
      std::fprintf(stderr, "%s in %zu bytes, x = %.17g, y = %.17g: got %.17g, wanted %.17Lg\n",
                   name, sizeof(T), double(x[i]), double(y[i]), double(got[i]), exact);
    }
  }
  EXPECT_EQ(wrong, 0);
}

// The bounds are loose: a miscompiled function is far off.
#define FUNCTIONS(EXACT, NEAR)                                                                    \
  EXACT(ceil, (x)) EXACT(floor, (x)) EXACT(trunc, (x)) EXACT(round, (x)) EXACT(rint, (x))         \
  EXACT(logb, (x)) EXACT(copysign, (x, y)) EXACT(fmod, (x, y)) EXACT(remainder, (x, y))           \
  NEAR(fdim, (x, y)) NEAR(sqrt, (x)) NEAR(cbrt, (x)) NEAR(hypot, (x, y)) NEAR(pow, (x, y))        \
  NEAR(exp, (x)) NEAR(exp2, (x)) NEAR(expm1, (x)) NEAR(log, (x)) NEAR(log2, (x))                  \
  NEAR(log10, (x)) NEAR(log1p, (x)) NEAR(sin, (x)) NEAR(cos, (x)) NEAR(tan, (x)) NEAR(asin, (x))  \
  NEAR(acos, (x)) NEAR(atan, (x)) NEAR(atan2, (x, y)) NEAR(sinh, (x)) NEAR(cosh, (x))             \
  NEAR(tanh, (x)) NEAR(asinh, (x)) NEAR(acosh, (x)) NEAR(atanh, (x)) NEAR(erf, (x))               \
  NEAR(erfc, (x)) NEAR(tgamma, (x))

#define DEFINE(name, arguments)                                                                   \
  struct name##_of {                                                                              \
    static __device__ float on_device(float x, float y) { return ::name##f arguments; }           \
    static __device__ double on_device(double x, double y) { return ::name arguments; }           \
    static long double on_host(long double x, long double y) { return ::name##l arguments; }      \
  };
FUNCTIONS(DEFINE, DEFINE)

template <class Function>
void compare_all(const char* name, int ulps) {
  compare<float, Function, true>(name, ulps);
  compare<float, Function, false>(name, ulps);
  compare<double, Function, true>(name, ulps);
  compare<double, Function, false>(name, ulps);
}

int main() {
#define EXACT(name, arguments) compare_all<name##_of>(#name, 0);
#define NEAR(name, arguments) compare_all<name##_of>(#name, 16);
  FUNCTIONS(EXACT, NEAR)
  return finish();
}
