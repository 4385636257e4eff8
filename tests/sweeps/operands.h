// The operands of library calls. What a call changes in one is printed as a count and a weighted sum.
#pragma once

#include <cuComplex.h>

#include <cmath>

#include "sweep.h"

using sweep::stream;

namespace sweep {

inline const bool is_marked = is_library = true;

constexpr size_t kElements = 1024, kSlotBytes = kElements * 16, kSlots = 64, kWorkspaceBytes = 256 << 20;

// A device buffer that holds `bytes` from `from`. Those of a trial lie side by side.
inline void* upload(const void* from, size_t bytes) {
  static char* slots;
  static size_t used;
  static long trial;
  if (!slots) NEED(cudaMalloc(reinterpret_cast<void**>(&slots), kSlots * kSlotBytes));
  if (trial != trials) trial = trials, used = 1;
  std::vector<char> all(kSlotBytes);
  memcpy(all.data(), from, bytes);
  char* slot = slots + used++ * kSlotBytes;
  NEED(cudaMemcpy(slot, all.data(), kSlotBytes, cudaMemcpyHostToDevice));
  return slot;
}

template <class T>
struct Parts {
  using Real = T;
};
template <>
struct Parts<cuComplex> : Parts<float> {};
template <>
struct Parts<cuDoubleComplex> : Parts<double> {};

// With `is_unsigned`, the sum is of magnitudes.
template <class Real>
Real* watched(std::vector<Real> before, bool is_unsigned = false) {
  before.resize(kSlotBytes / std::max<size_t>(sizeof(Real), 4));
  void* it = upload(before.data(), before.size() * sizeof(Real));
  effects.push_back([=] {
    auto after = before;
    NEED(cudaMemcpy(after.data(), it, after.size() * sizeof(Real), cudaMemcpyDeviceToHost));
    double sum = 0;
    for (size_t at = 0; at < after.size(); ++at) {
      const double now = is_unsigned ? std::abs(double(after[at])) : double(after[at]);
      if (memcmp(&after[at], &before[at], sizeof(Real))) sum += (now - double(before[at])) * (1 + at % 7 / 7.0);
    }
    char text[32];
    snprintf(text, sizeof text, "%.4g ", sum);
    return std::string(text);
  });
  return static_cast<Real*>(it);
}

}  // namespace sweep

// Numbers whose type is the parameter's. As a matrix with columns of 8, they are positive definite.
struct operand {
  bool is_unsigned = false;

  template <class T>
  operator T*() const {
    using Real = typename sweep::Parts<std::remove_const_t<T>>::Real;
    constexpr size_t kParts = sizeof(T) / sizeof(Real);
    std::vector<Real> numbers(sweep::kElements * kParts);
    for (size_t at = 0; at < numbers.size(); ++at)
      numbers[at] = Real((at * at + 3 * at) % 17 / 16.f + 0.25f + (at % (9 * kParts) ? 0 : 8 + at / kParts % 64 / 9));
    return reinterpret_cast<T*>(sweep::watched(numbers, is_unsigned));
  }
};

template <class T>
T* typed(bool is_unsigned = false) { return operand{is_unsigned}; }

// For what a call leaves undefined.
struct unwatched {
  template <class T>
  operator T*() const {
    T* it = operand();
    sweep::effects.pop_back();
    return it;
  }
};

// An array of pointers to operands, on the device.
struct batch {
  template <class T>
  operator T* const*() const { return operator T**(); }

  template <class T>
  operator T**() const {
    T* const all[] = {operand(), operand(), operand(), operand(), operand()};
    return static_cast<T**>(sweep::upload(all, sizeof all));
  }
};

template <class T = int, class... Values>
T* integers(Values... values) { return sweep::watched<T>({T(values)...}); }

// A number on the host.
struct scalar {
  float value = 2;

  template <class T>
  operator T*() const {
    using Real = typename sweep::Parts<std::remove_const_t<T>>::Real;
    Real* it = sweep::scratch<Real>(2);
    *it = Real(value);
    sweep::effects.push_back([it, before = value] {
      char text[32];
      snprintf(text, sizeof text, "%.4g ", double(it[0]) + double(it[1]));
      return double(*it) == before ? std::string() : text;
    });
    return reinterpret_cast<T*>(it);
  }
};

template <class T>
T* typed_scalar(float value = 2) { return scalar{value}; }

struct workspace {
  template <class T>
  operator T*() const { return static_cast<T*>(get()); }

  static void* get() {
    static void* it;
    if (!it) NEED(cudaMalloc(&it, sweep::kWorkspaceBytes));
    return it;
  }
};

// Leaves a function of several calls at the first that fails, with a code that says which.
#define STEP(number, call) \
  if (const int code = (call)) return number * 100000 + code
