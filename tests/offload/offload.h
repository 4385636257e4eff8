// Support for programs built by `clang++ -foffload-via-llvm`, which have no CUDA headers.
#pragma once

#include <stdio.h>

extern "C" void* llvm_omp_target_alloc_shared(size_t bytes, int device);
extern "C" void llvm_omp_target_free_shared(void* pointer, int device);

// An int that the host and the device both reach. Launches are synchronous.
struct SharedInt {
  int* const ptr = static_cast<int*>(llvm_omp_target_alloc_shared(sizeof(int), 0));

  explicit SharedInt(int value) { *ptr = value; }
  ~SharedInt() { llvm_omp_target_free_shared(ptr, 0); }
};

// The value for main to return.
inline int verdict(int got, int wanted) {
  got == wanted ? puts("PASS") : printf("FAIL: got %d, wanted %d\n", got, wanted);
  return got != wanted;
}
