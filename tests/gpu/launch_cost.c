// Times the launch of an empty kernel through several libraries, in turns, in one process.
// Usage: launch_cost CALLS LABEL=LIBRARY...
// Each library is a liboffload or a libcuda. The first is the yardstick.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { ROUNDS = 31, MOST_LIBRARIES = 8 };

static const char PTX[] =
    ".version 8.0\n.target sm_75\n.address_size 64\n"
    ".visible .entry saxpy(.param .u32 n, .param .f32 a, .param .u64 x, .param .u64 y) { ret; }\n";

static struct { int n; float a; void *x, *y; } arguments;
static void *pointers[] = {&arguments.n, &arguments.a, &arguments.x, &arguments.y};
static const struct { size_t dimensions; uint32_t grid[3], block[3]; size_t shared; } SIZES = {
    1, {1, 1, 1}, {32, 1, 1}, 0};

// Counts the allocations of the thread that launches.
static _Thread_local long allocations;
void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);
void *malloc(size_t size) { return ++allocations, __libc_malloc(size); }
void *calloc(size_t count, size_t size) { return ++allocations, __libc_calloc(count, size); }
void *realloc(void *old, size_t size) { return ++allocations, __libc_realloc(old, size); }

// Both interfaces take only integers and pointers, and return 0 in the low 32 bits for success.
typedef uintptr_t word;
typedef unsigned (*function)(word, word, word, word, word, word, word, word, word, word, word);

struct library {
  const char *label;
  void *handle;
  bool is_offload;
  word device, queue, kernel;
  function launch, wait;
  double launch_ns, round_trip_ns, allocations;
};

static void require(bool holds, const struct library *it, const char *what) {
  if (!holds) fprintf(stderr, "%s: %s failed\n", it->label, what), exit(1);
}

static function find(const struct library *it, const char *name) {
  function found = (function)dlsym(it->handle, name);
  require(found, it, name);
  return found;
}

#define CALL(it, name, ...) call(it, name, (word[4]){__VA_ARGS__})
static void call(const struct library *it, const char *name, const word *a) {
  require(!find(it, name)(a[0], a[1], a[2], a[3], 0, 0, 0, 0, 0, 0, 0), it, name);
}

// liboffload lists its host device last.
static bool take_first(word device, word *out) { return *out = device, false; }

static void open_library(struct library *it, char *argument) {
  it->label = strsep(&argument, "=");
  it->handle = argument ? dlopen(argument, RTLD_NOW) : NULL;
  if (!it->handle) fprintf(stderr, "%s: %s\n", it->label, dlerror()), exit(1);
  word module, context;
  if ((it->is_offload = dlsym(it->handle, "olInit"))) {
    CALL(it, "olInit", 0);
    CALL(it, "olIterateDevices", (word)take_first, (word)&it->device);
    CALL(it, "olCreateProgram", it->device, (word)PTX, sizeof PTX, (word)&module);
    CALL(it, "olGetSymbol", module, (word) "saxpy", 0, (word)&it->kernel);
    CALL(it, "olCreateQueue", it->device, (word)&it->queue);
  } else {
    CALL(it, "cuInit", 0);
    CALL(it, "cuDevicePrimaryCtxRetain", (word)&context, 0);
    CALL(it, "cuCtxSetCurrent", context);
    CALL(it, "cuModuleLoadData", (word)&module, (word)PTX);
    CALL(it, "cuModuleGetFunction", (word)&it->kernel, module, (word) "saxpy");
    CALL(it, "cuStreamCreate", (word)&it->queue, 1);
  }
  it->launch = find(it, it->is_offload ? "olLaunchKernel" : "cuLaunchKernel");
  it->wait = find(it, it->is_offload ? "olSyncQueue" : "cuStreamSynchronize");
  it->launch_ns = it->round_trip_ns = it->allocations = 1e99;
}

static void launch(const struct library *it) {
  unsigned failed =
      it->is_offload
          ? it->launch(it->queue, it->device, it->kernel, (word)&arguments, sizeof arguments,
                       (word)&SIZES, 0, 0, 0, 0, 0)
          : it->launch(it->kernel, 1, 1, 1, 32, 1, 1, 0, it->queue, (word)pointers, 0);
  require(!failed, it, "the launch");
}

static void wait_for(const struct library *it) {
  require(!it->wait(it->queue, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0), it, "the wait");
}

static double now_ns(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1e9 + time.tv_nsec;
}

static void keep_least(double *least, double value) {
  if (value < *least) *least = value;
}

static void time_round(struct library *it, int calls) {
  long before = allocations;
  double start = now_ns();
  for (int index = 0; index < calls; ++index) launch(it);
  keep_least(&it->launch_ns, (now_ns() - start) / calls);
  keep_least(&it->allocations, (double)(allocations - before) / calls);
  wait_for(it);
  start = now_ns();
  for (int index = 0; index < calls; ++index) launch(it), wait_for(it);
  keep_least(&it->round_trip_ns, (now_ns() - start) / calls);
}

int main(int argc, char **argv) {
  static struct library all[MOST_LIBRARIES];
  int count = argc - 2, calls = argc > 1 ? atoi(argv[1]) : 0;
  if (count < 1 || count > MOST_LIBRARIES || calls < 1)
    return fputs("Usage: launch_cost CALLS LABEL=LIBRARY...\n", stderr), 2;
  for (int index = 0; index < count; ++index) open_library(&all[index], argv[index + 2]);
  for (int round = 0; round < ROUNDS; ++round)
    for (int index = 0; index < count; ++index) time_round(&all[index], calls);

  printf("%-20s %10s %6s %12s %6s %12s\n", "library", "launch ns", "ratio", "and wait ns", "ratio",
         "allocations");
  for (struct library *it = all; it < all + count; ++it)
    printf("%-20s %10.1f %6.2f %12.1f %6.2f %12.2f\n", it->label, it->launch_ns,
           it->launch_ns / all->launch_ns, it->round_trip_ns,
           it->round_trip_ns / all->round_trip_ns, it->allocations);
  // LLVM's library cannot unload a PTX image.
  fflush(stdout);
  _Exit(0);
}
