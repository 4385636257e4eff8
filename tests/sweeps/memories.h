// One buffer of each kind of memory, filled anew for each trial that uses any.
#pragma once

#include "sweep.h"

namespace sweep {

// Between pages that fault, so that an overrun does not spoil later trials.
inline char* host_pages(size_t bytes) {
  const size_t guard = 4 << 20;
  char* all = static_cast<char*>(mmap(nullptr, bytes + 2 * guard, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  mprotect(all + guard, bytes, PROT_READ | PROT_WRITE);
  return all + guard;
}

inline void make_memories() {
  void *device, *pinned, *managed;
  NEED(cudaMalloc(&device, kMemoryBytes));
  NEED(cudaMallocHost(&pinned, kMemoryBytes));
  NEED(cudaMallocManaged(&managed, kMemoryBytes, cudaMemAttachGlobal));
  memories = {{"device", (char*)device}, {"pinned", (char*)pinned}, {"managed", (char*)managed}, {"host", host_pages(kMemoryBytes)}};
}

inline std::string digest(const std::vector<char>& bytes) {
  unsigned hash = 0;
  for (unsigned char byte : bytes) hash = (hash * 257 + byte) % 65521;
  return std::to_string(hash) + " ";
}

LAZY(bool, fill_memories, {
  for (auto [kind, start] : memories) {
    std::vector<char> before(kMemoryBytes);
    for (size_t at = 0; at < kMemoryBytes; ++at) before[at] = char(at % 251 + kind[0]);
    NEED(cudaMemcpy(start, before.data(), kMemoryBytes, cudaMemcpyDefault));
    effects.push_back([before, kind = kind, start = start] {
      std::vector<char> after(kMemoryBytes);
      NEED(cudaMemcpy(after.data(), start, kMemoryBytes, cudaMemcpyDefault));
      return after == before ? "" : kind[0] + digest(after);
    });
  }
})

inline char* memory(const char* kind) { return fill_memories(), memories[kind]; }

}  // namespace sweep

inline char* device() { return sweep::memory("device"); }
// Far enough into the same buffer not to overlap.
inline char* device2() { return device() + sweep::kMemoryBytes / 2; }
inline char* host() { return sweep::memory("host"); }
inline char* pinned() { return sweep::memory("pinned"); }
inline char* managed() { return sweep::memory("managed"); }

#define AFTERWARDS(...) sweep::cleanups.push_back([=] { __VA_ARGS__; })

LAZY(char*, pages, it = sweep::host_pages(8192); AFTERWARDS(cudaHostUnregister(it)))
LAZY(char*, registered, NEED(cudaHostRegister(it = pages(), 8192, 0)))
