// Device code with constructors and a destructor, which liboffload runs at load and at unload.
// Built for the host, it is the client that checks them. Usage: PROGRAM constructors.ptx
#ifdef __NVPTX__

volatile int trace;
int *farewell;
__attribute__((constructor(300))) void second(void) { trace = trace * 10 + 2; }
__attribute__((constructor(200))) void first(void) { trace = trace * 10 + 1; }
__attribute__((destructor)) void last(void) { *farewell = trace * 10 + 3; }

#else
#include <stdbool.h>

#include <offload/OffloadAPI.h>

#include "../clients/expect.h"

#define OK(call) EXPECT(call, NULL)

static bool take(ol_device_handle_t found, void *place) {
  *(ol_device_handle_t *)place = found;
  return false;
}

int main(int argc, char **argv) {
  size_t size;
  const char *ptx = read_file(argv[argc - 1], &size);
  ol_device_handle_t device;
  ol_program_handle_t program;
  ol_symbol_handle_t farewell;
  int *result;
  void *address;
  OK(olInit());
  OK(olIterateDevices(take, &device));
  OK(olCreateProgram(device, ptx, size, &program));
  OK(olMemAlloc(device, OL_ALLOC_TYPE_MANAGED, sizeof *result, (void **)&result));
  if (failures) return finish();
  OK(olGetSymbol(program, "farewell", OL_SYMBOL_KIND_GLOBAL_VARIABLE, &farewell));
  OK(olGetSymbolInfo(farewell, OL_SYMBOL_INFO_GLOBAL_VARIABLE_ADDRESS, sizeof address, &address));
  OK(olMemFill(NULL, address, sizeof result, &result, sizeof result));
  *result = 0;
  OK(olDestroyProgram(program));
  EXPECT(*result, 123);
  return finish();
}
#endif
