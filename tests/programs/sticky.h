// Support for programs whose kernel fails. Such an error outlasts the context, so each kind of
// failure has a program of its own.
#pragma once

#include "check.h"

// The launch just made fails with `code`, and so does all later work. The process lives.
inline void expect_sticky(cudaError_t code) {
  EXPECT_EQ(cudaDeviceSynchronize(), code);
  EXPECT_EQ(cudaGetLastError(), code);
  EXPECT_EQ(cudaDeviceSynchronize(), code);
  void* memory = nullptr;
  EXPECT_EQ(cudaMalloc(&memory, 16), code);
}
