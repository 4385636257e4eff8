// The heart of gantry's libcudart_static.a. The build script defines LIBRARY, NAMES (each ends
// in a NUL) and COUNT, and appends one jump through each slot.
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

__attribute__((visibility("hidden"), used)) void *gantry_runtime_slots[COUNT];

static void fill_slots(void) {
  void *library = dlopen(LIBRARY, RTLD_LAZY);
  const char *name = NAMES;
  for (int index = 0; index < COUNT; ++index, name += strlen(name) + 1) {
    if (library && (gantry_runtime_slots[index] = dlsym(library, name))) continue;
    fprintf(stderr,
            "error: this program was linked with gantry's CUDA runtime: %s\n"
            "  help: start it with `gantry run -- PROGRAM`\n",
            dlerror());
    _exit(127);
  }
}

// Ahead of every constructor that could register a kernel or call the runtime.
__attribute__((section(".init_array.00000"), used)) static void (*const first)(void) = fill_slots;
