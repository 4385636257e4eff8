// The program's own SIGSEGV handler gets the host's faults, and never a kernel's.
// findings: out-of-bounds
#include <signal.h>
#include <sys/mman.h>

#include "sticky.h"

__global__ void store(int* out) { *out = 1; }

constexpr size_t kPage = 4096;
static volatile int* guarded;
static volatile sig_atomic_t host_faults = 0;

static void open_the_page(int, siginfo_t* info, void*) {
  if (info->si_addr != guarded) std::_Exit(3);
  host_faults = host_faults + 1;
  mprotect(info->si_addr, kPage, PROT_READ | PROT_WRITE);
}

static void fault_on_the_host() {
  mprotect(const_cast<int*>(guarded), kPage, PROT_NONE);
  *guarded = *guarded + 1;
}

int main() {
  guarded = static_cast<int*>(mmap(nullptr, kPage, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  struct sigaction action = {};
  action.sa_sigaction = open_the_page;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGSEGV, &action, nullptr);

  DeviceArray<int> out(1);
  store<<<1, 1>>>(out.ptr);
  EXPECT_EQ(out.read()[0], 1);
  fault_on_the_host();
  EXPECT_EQ(host_faults, 1);

  store<<<1, 1>>>(nullptr);
  expect_sticky(cudaErrorIllegalAddress);
  EXPECT_EQ(host_faults, 1);

  fault_on_the_host();
  EXPECT_EQ(host_faults, 2);
  EXPECT_EQ(*guarded, 2);
  return finish();
}
