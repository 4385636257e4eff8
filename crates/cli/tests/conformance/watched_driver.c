// A driver that passes each call on to gantry's own, unless it is told to fail it. It also keeps a
// rule of NVIDIA's that gantry's does not: a stream callback may make no call.
// The build defines CORE, the path of libgantry.so, and FUNCTIONS, a FORWARD for each name.
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Every function takes integers and pointers, and none takes more than these.
typedef uintptr_t word;
#define PARAMETERS \
  word a, word b, word c, word d, word e, word f, word g, word h, word i, word j, word k
#define ARGUMENTS a, b, c, d, e, f, g, h, i, j, k
typedef int (*function)(PARAMETERS);

static void *core;
static char failing[64];
static int failure, failures_left, version;
static const char *launched = "";
static _Thread_local int is_in_callback;

// Makes the next calls of `name`, or of every function for "*", return `status`.
void fail(const char *name, int status, int times) {
  snprintf(failing, sizeof failing, "%s", name);
  failure = status;
  failures_left = times;
}

const char *last_kernel(void) { return launched; }

__attribute__((constructor)) static void start(void) {
  if (!(core = dlopen(CORE, RTLD_NOW))) abort();
  ((void (*)(void))dlsym(core, "gantry_pin_to_cpu"))();
  if (getenv("FAIL_INIT")) fail("cuInit", atoi(getenv("FAIL_INIT")), 1);
  if (getenv("PRETEND_VERSION")) version = atoi(getenv("PRETEND_VERSION"));
}

static void *real(const char *name) {
  char symbol[96];
  snprintf(symbol, sizeof symbol, "gantry_cuda_%s", name);
  return dlsym(core, symbol);
}

struct callback {
  void (*run)(word, int, word);
  word data;
};

static void call_back(word stream, int status, struct callback *callback) {
  is_in_callback = 1;
  callback->run(stream, status, callback->data);
  is_in_callback = 0;
  free(callback);
}

static int forward(const char *name, PARAMETERS) {
  if (is_in_callback) fprintf(stderr, "a callback called %s\n", name), abort();
  int is_lost = !strcmp(failing, "*") && strncmp(name, "cuGetError", 10);
  if (failures_left > 0 && (is_lost || !strcmp(failing, name))) return --failures_left, failure;
  if (version && !strcmp(name, "cuDriverGetVersion")) return *(int *)a = version, 0;
  if (!strcmp(name, "cuLaunchKernel"))
    ((int (*)(const char **, word))real("cuFuncGetName"))(&launched, a);
  if (!strcmp(name, "cuStreamAddCallback")) {
    struct callback *callback = malloc(sizeof *callback);
    *callback = (struct callback){(void (*)(word, int, word))b, c};
    b = (word)call_back, c = (word)callback;
  }
  return ((function)real(name))(ARGUMENTS);
}

#define FORWARD(name) \
  int name(PARAMETERS) { return forward(#name, ARGUMENTS); }
FUNCTIONS
