// Launches from 8 threads while allocations, modules, streams and events come and go. Every result
// must be right, and the process must stop growing once it is warm. Usage: soak LAUNCHES
#include <dirent.h>
#include <malloc.h>
#include <pthread.h>

#include "driver.h"

enum { THREADS = 8, PHASES = 10, WARM = 2, LAUNCHES_PER_ROUND = 25, KERNELS = 4 };
enum { HUGE_PAGE_KIB = 2048 };

static Handle context;
static long rounds_per_phase;

static void one_round(unsigned *seed) {
  const unsigned step = 1 + rand_r(seed) % KERNELS, blocks = 1 + rand_r(seed) % 16;
  const unsigned first = rand_r(seed);
  // One allocation in 16 is large enough for a mapping of its own.
  const size_t extra = rand_r(seed) % (1 << 16) + (rand_r(seed) % 16 ? 0 : 1 << 20);
  Handle module, streams[2], event, kernel = load_kernel(&module, step);
  Pointer words;
  OK(cuMemAlloc_v2(&words, blocks * BLOCK * 4 + extra));
  for (int i = 0; i < 2; i++) OK(cuStreamCreate(&streams[i], rand_r(seed) % 2));
  OK(cuEventCreate(&event, 0));

  OK(cuMemsetD32Async(words, first, blocks * BLOCK, streams[0]));
  const int handover = rand_r(seed) % LAUNCHES_PER_ROUND;
  for (int i = 0; i < LAUNCHES_PER_ROUND; i++) {
    if (i == handover) {
      OK(cuEventRecord(event, streams[0]));
      OK(cuStreamWaitEvent(streams[1], event, 0));
      // Both may still have work to do.
      OK(cuEventDestroy_v2(event));
      OK(cuStreamDestroy_v2(streams[0]));
    }
    OK(launch(kernel, blocks, words, streams[i >= handover]));
  }
  require_all(words, blocks, first + LAUNCHES_PER_ROUND * step, streams[1]);

  OK(cuStreamDestroy_v2(streams[1]));
  OK(cuMemFree_v2(words));
  OK(cuModuleUnload(module));
}

static void *work(void *seed) {
  OK(cuCtxSetCurrent(context));
  for (long i = 0; i < rounds_per_phase; i++) one_round(seed);
  return NULL;
}

typedef struct {
  long resident_kib, heap_kib, mappings, files, threads;
} Usage;

static long count_entries(const char *path) {
  long count = -2;
  DIR *folder = opendir(path);
  while (readdir(folder)) count++;
  closedir(folder);
  return count;
}

static Usage measure(void) {
  Usage usage = {.files = count_entries("/proc/self/fd"),
                 .threads = count_entries("/proc/self/task")};
  usage.heap_kib = mallinfo2().uordblks >> 10;
  char line[4096];
  FILE *file = fopen("/proc/self/smaps", "r");
  for (long kib; fgets(line, sizeof line, file);)
    if (sscanf(line, "Rss: %ld", &kib) == 1) usage.mappings++, usage.resident_kib += kib;
  fclose(file);
  return usage;
}

int main(int argc, char **argv) {
  const long per_round = THREADS * LAUNCHES_PER_ROUND;
  rounds_per_phase = argc == 2 ? atol(argv[1]) / PHASES / per_round : 0;
  if (rounds_per_phase < 1) return fprintf(stderr, "usage: soak LAUNCHES, at least 2000\n"), 2;
  context = start();

  unsigned seeds[THREADS] = {1, 2, 3, 4, 5, 6, 7, 8};
  Usage warm = {0}, now = {0};
  puts("  launches  resident KiB  heap KiB  mappings  files  threads");
  for (int phase = 1; phase <= PHASES; phase++) {
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) REQUIRE(!pthread_create(&threads[i], NULL, work, &seeds[i]));
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    now = measure();
    if (phase == WARM) warm = now;
    printf("%10ld %13ld %9ld %9ld %6ld %8ld\n", phase * rounds_per_phase * per_round,
           now.resident_kib, now.heap_kib, now.mappings, now.files, now.threads);
    fflush(stdout);
  }

  // The allocator keeps as many large blocks as were ever live together, each between two guards.
  REQUIRE(now.resident_kib <= warm.resident_kib + 4 * HUGE_PAGE_KIB);
  REQUIRE(now.mappings <= warm.mappings + 3 * THREADS);
  REQUIRE(now.heap_kib <= warm.heap_kib + 128);
  // Up to four compilers may start at any time, and a joined thread may still be listed.
  REQUIRE(now.files <= warm.files + 8);
  REQUIRE(now.threads <= warm.threads + THREADS);
  puts("PASS");
  return 0;
}
