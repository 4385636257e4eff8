// A program for the tests of faults and of profiles to run. Usage: client SCENARIO
#include <pthread.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "driver.h"

enum { BLOCKS = 8, FORKS = 100, OUT_OF_MEMORY = 2, NOT_INITIALIZED = 3 };

static Pointer words;
static int stop;

static Handle compute(unsigned step) {
  Handle module, kernel = load_kernel(&module, step);
  OK(cuMemsetD32Async(words, 100, BLOCKS * BLOCK, NULL));
  OK(launch(kernel, BLOCKS, words, NULL));
  require_all(words, BLOCKS, 100 + step, NULL);
  return kernel;
}

// Takes all that the device grants, in ever smaller pieces, and gives it back.
static void exhaust_memory(void) {
  static Pointer taken[4096];
  int count = 0;
  for (size_t bytes = (size_t)1 << 62; bytes >= 1 << 20; bytes /= 2) {
    int status;
    while ((status = cuMemAlloc_v2(&taken[count], bytes)) == 0) REQUIRE(++count < 4096);
    REQUIRE(status == OUT_OF_MEMORY);
  }
  REQUIRE(count > 0);
  while (count > 0) OK(cuMemFree_v2(taken[--count]));
}

static void leave_work_in_flight(Handle kernel) {
  const unsigned blocks = 1 << 16;
  Pointer many;
  OK(cuMemAlloc_v2(&many, blocks * BLOCK * 4));
  for (int i = 0; i < 5000; i++) OK(launch(kernel, blocks, many, NULL));
}

// Spends its time inside the library, holding one lock or another.
static void *churn(void *context) {
  OK(cuCtxSetCurrent(context));
  for (Handle stream; !__atomic_load_n(&stop, __ATOMIC_RELAXED);) {
    OK(cuStreamCreate(&stream, 1));
    OK(cuStreamDestroy_v2(stream));
  }
  return NULL;
}

// A child's calls must fail, and neither they nor its exit may wait for threads that it lacks.
static void fork_and_exit(Handle context, Handle kernel) {
  pthread_t thread;
  REQUIRE(pthread_create(&thread, NULL, churn, context) == 0);
  for (int i = 0; i < FORKS; i++) {
    OK(launch(kernel, BLOCKS, words, NULL));
    const pid_t child = fork();
    if (child == 0) {
      Handle stream;
      alarm(60);
      exit(cuStreamCreate(&stream, 0) != NOT_INITIALIZED || cuCtxSynchronize() != NOT_INITIALIZED);
    }
    int status = -1;
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
  }
  __atomic_store_n(&stop, 1, __ATOMIC_RELAXED);
  pthread_join(thread, NULL);
  require_all(words, BLOCKS, 100 + 1 + FORKS, NULL);
}

// The second load takes its address from the first, which makes it a gather.
static void gather(void) {
  Handle module, kernel;
  OK(cuModuleLoadData(&module, ".version 8.0\n.target sm_80\n.address_size 64\n"
                               ".file 1 \"chase.cu\"\n"
                               ".entry chase(.param .u64 words) { .reg .b32 i; .reg .b64 p, q;\n"
                               "ld.param.u64 p, [words]; mov.u32 i, %tid.x;\n"
                               "mad.wide.u32 q, i, 4, p; ld.global.u32 i, [q];\n"
                               ".loc 1 12 3\n"
                               "mad.wide.u32 p, i, 4, p; ld.global.u32 i, [p];\n"
                               "st.global.u32 [q], i; ret; }"));
  OK(cuModuleGetFunction(&kernel, module, "chase"));
  OK(launch(kernel, 1, words, NULL));
}

int main(int argc, char **argv) {
  const char *scenario = argc > 1 ? argv[1] : "";
  Handle context = start();
  OK(cuMemAlloc_v2(&words, BLOCKS * BLOCK * 4));
  Handle kernel = compute(1);
  if (!strcmp(scenario, "exhaust")) exhaust_memory();
  if (!strcmp(scenario, "fork")) fork_and_exit(context, kernel);
  if (!strcmp(scenario, "gather")) gather();
  compute(2);
  compute(3);
  if (!strcmp(scenario, "exit")) leave_work_in_flight(kernel);
  puts("PASS");
  return 0;
}
