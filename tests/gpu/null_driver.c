// A CUDA driver that does nothing, over which the cost of a library can be seen alone.
// `names.h` has a NOTHING for every function of the driver; those below replace theirs.
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef ONLY_NAMES
#define NOTHING(name) \
  __attribute__((weak)) int name(void) { return 0; }
#include "names.h"
#else

enum { INVALID_VALUE = 1, NOT_FOUND = 500 };

static char object;
static _Thread_local void *current;

#define GIVES(name, type, value) \
  int name(type *out) { return *out = value, 0; }

GIVES(cuDriverGetVersion, int, 13000)
GIVES(cuDeviceGetCount, int, 1)
GIVES(cuDeviceGet, int, 0)
GIVES(cuDeviceGetName, char, 0)
GIVES(cuDeviceTotalMem_v2, size_t, 1 << 30)
GIVES(cuDevicePrimaryCtxRetain, void *, &object)
GIVES(cuCtxGetCurrent, void *, current)
GIVES(cuCtxGetLimit, size_t, 1024)
GIVES(cuStreamCreate, void *, &object)
GIVES(cuStreamCreateWithPriority, void *, &object)
GIVES(cuEventCreate, void *, &object)
GIVES(cuModuleLoadData, void *, &object)
GIVES(cuModuleLoadDataEx, void *, &object)
GIVES(cuModuleGetFunction, void *, &object)

int cuCtxSetCurrent(void *context) { return current = context, 0; }
int cuModuleGetGlobal_v2(void) { return NOT_FOUND; }
int cuGetErrorString(int status, const char **out) { return *out = "no driver", 0; }
int cuDeviceGetUuid(char *out) { return memset(out, 0, 16), 0; }

int cuDevicePrimaryCtxGetState(int device, unsigned *flags, int *active) {
  return *flags = *active = 0;
}

int cuDeviceGetAttribute(int *out, int attribute) {
  switch (attribute) {
    case 10: return *out = 32, 0;       // The warp size.
    case 75: return *out = 8, 0;        // The compute capability.
    case 76: return *out = 0, 0;
    default: return *out = 1024, 0;
  }
}

int cuFuncGetAttribute(int *out, int attribute) { return *out = attribute == 0 ? 1024 : 0, 0; }

// The parameters of the kernel in launch_cost.c.
int cuFuncGetParamInfo(void *function, size_t index, size_t *offset, size_t *size) {
  if (index > 3) return INVALID_VALUE;
  *offset = index < 2 ? 4 * index : 8 * (index - 1);
  *size = index < 2 ? 4 : 8;
  return 0;
}
#endif
