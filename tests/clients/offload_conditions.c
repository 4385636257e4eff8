// Every return condition that OffloadAPI.h documents, in its order, and the bad input on which
// LLVM's library crashes.
// needs: liboffload
// flags: -lLLVMOffload
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include <offload/OffloadAPI.h>

#include "expect.h"

static int code(ol_result_t result) { return result ? (int)result->Code : OL_ERRC_SUCCESS; }
#define OK(call) EXPECT(code(call), OL_ERRC_SUCCESS)
#define FAILS(call, name) EXPECT(code(call), OL_ERRC_##name)

// The conditions that the queries share. `property` has a value of more than one byte.
#define QUERY_CONDITIONS(Subject, subject, property, NO_SUBJECT)                      \
  do {                                                                                \
    char value[256];                                                                  \
    size_t size = 0;                                                                  \
    FAILS(olGet##Subject##InfoSize(NULL, property, NULL), NO_SUBJECT);                \
    FAILS(olGet##Subject##InfoSize(subject, property, NULL), INVALID_NULL_POINTER);   \
    FAILS(olGet##Subject##InfoSize(subject, 999, &size), INVALID_ENUMERATION);        \
    OK(olGet##Subject##InfoSize(subject, property, &size));                           \
    FAILS(olGet##Subject##Info(NULL, property, 0, NULL), INVALID_SIZE);               \
    FAILS(olGet##Subject##Info(NULL, property, size, NULL), NO_SUBJECT);              \
    FAILS(olGet##Subject##Info(subject, property, size, NULL), INVALID_NULL_POINTER); \
    FAILS(olGet##Subject##Info(subject, property, size - 1, value), INVALID_SIZE);    \
    FAILS(olGet##Subject##Info(subject, 999, size, value), INVALID_ENUMERATION);      \
    OK(olGet##Subject##Info(subject, property, size, value));                         \
    OK(olGet##Subject##Info(subject, property, sizeof value, value));                 \
  } while (0)

static ol_device_handle_t device, host;
static ol_queue_handle_t queue;
static char scratch[64];

static bool remember(ol_device_handle_t found, void *unused) {
  ol_device_type_t type;
  OK(olGetDeviceInfo(found, OL_DEVICE_INFO_TYPE, sizeof type, &type));
  if (type == OL_DEVICE_TYPE_HOST) host = found;
  else if (!device) device = found;
  return !unused;
}

static bool count_once(ol_device_handle_t found, void *count) { return ++*(int *)count, !found; }

static void devices(void) {
  FAILS(olIterateDevices(NULL, NULL), INVALID_NULL_POINTER);
  OK(olIterateDevices(remember, NULL));
  int count = 0;
  OK(olIterateDevices(count_once, &count));
  EXPECT(count, 1);

  ol_platform_handle_t platform;
  OK(olGetDeviceInfo(device, OL_DEVICE_INFO_PLATFORM, sizeof platform, &platform));
  QUERY_CONDITIONS(Platform, platform, OL_PLATFORM_INFO_NAME, INVALID_NULL_HANDLE);
  QUERY_CONDITIONS(Device, device, OL_DEVICE_INFO_NAME, INVALID_NULL_HANDLE);
  size_t size;
  FAILS(olGetPlatformInfoSize((void *)device, OL_PLATFORM_INFO_NAME, &size), INVALID_PLATFORM);
  FAILS(olGetDeviceInfoSize((void *)platform, OL_DEVICE_INFO_NAME, &size), INVALID_DEVICE);
  for (int property = 0; property <= OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_HALF; ++property) {
    OK(olGetDeviceInfoSize(device, property, &size));
    OK(olGetDeviceInfoSize(host, property, &size));
  }
  OK(olGetPlatformInfoSize(platform, OL_PLATFORM_INFO_NAME, &size));
  OK(olGetPlatformInfo(platform, OL_PLATFORM_INFO_NAME, size, scratch));
  EXPECT(size, strlen(scratch) + 1);

  // A failure explains itself, and the same one has the same address.
  ol_code_location_t here = {"devices", __FILE__, __LINE__, 0};
  ol_result_t failure = olSyncQueueWithCodeLoc(NULL, &here);
  EXPECT(failure, olSyncQueue(NULL));
  EXPECT(strstr(failure->Details, "queue") != NULL, true);
}

static void wait_for_release(void *released) {
  while (!atomic_load((atomic_bool *)released)) {}
}

static void queues_and_events(void) {
  ol_queue_handle_t gone;
  ol_event_handle_t event, none = NULL;
  FAILS(olCreateQueue(NULL, NULL), INVALID_NULL_HANDLE);
  FAILS(olCreateQueue(device, NULL), INVALID_NULL_POINTER);
  FAILS(olCreateQueue(host, &gone), INVALID_DEVICE);
  OK(olCreateQueue(device, &queue));
  OK(olCreateQueue(device, &gone));
  QUERY_CONDITIONS(Queue, queue, OL_QUEUE_INFO_DEVICE, INVALID_NULL_HANDLE);
  FAILS(olLaunchHostFunction(NULL, NULL, NULL), INVALID_NULL_HANDLE);
  FAILS(olLaunchHostFunction(queue, NULL, NULL), INVALID_NULL_POINTER);
  FAILS(olCreateEvent(NULL, NULL), INVALID_NULL_HANDLE);
  FAILS(olCreateEvent(queue, NULL), INVALID_NULL_POINTER);

  // Work and events outlive their queue, whose destruction does not wait.
  atomic_bool released = false;
  bool done = true;
  OK(olLaunchHostFunction(gone, wait_for_release, &released));
  OK(olCreateEvent(gone, &event));
  QUERY_CONDITIONS(Event, event, OL_EVENT_INFO_QUEUE, INVALID_NULL_HANDLE);
  OK(olDestroyQueue(gone));
  FAILS(olWaitEvents(NULL, NULL, 1), INVALID_NULL_HANDLE);
  FAILS(olWaitEvents(queue, NULL, 1), INVALID_NULL_POINTER);
  FAILS(olWaitEvents(queue, &none, 1), INVALID_NULL_HANDLE);
  OK(olWaitEvents(queue, &event, 1));
  OK(olGetQueueInfo(queue, OL_QUEUE_INFO_EMPTY, sizeof done, &done));
  EXPECT(done, false);
  OK(olGetEventInfo(event, OL_EVENT_INFO_IS_COMPLETE, sizeof done, &done));
  EXPECT(done, false);
  released = true;
  OK(olSyncEvent(event));
  OK(olGetEventInfo(event, OL_EVENT_INFO_IS_COMPLETE, sizeof done, &done));
  EXPECT(done, true);
  OK(olSyncQueue(queue));

  OK(olDestroyEvent(event));
  FAILS(olDestroyEvent(NULL), INVALID_NULL_HANDLE);
  FAILS(olSyncEvent(NULL), INVALID_NULL_HANDLE);
  FAILS(olDestroyQueue(NULL), INVALID_NULL_HANDLE);
  FAILS(olDestroyEvent(event), INVALID_EVENT);
  FAILS(olGetEventInfo(event, OL_EVENT_INFO_IS_COMPLETE, 1, &done), INVALID_EVENT);
  FAILS(olDestroyQueue(gone), INVALID_QUEUE);
  FAILS(olGetQueueInfo(gone, OL_QUEUE_INFO_EMPTY, 1, &done), INVALID_QUEUE);
}

static void memory(void) {
  char *block, *base, *pinned;
  size_t size;
  FAILS(olMemAlloc(NULL, OL_ALLOC_TYPE_DEVICE, 0, NULL), INVALID_SIZE);
  FAILS(olMemAlloc(NULL, OL_ALLOC_TYPE_DEVICE, 1, NULL), INVALID_NULL_HANDLE);
  FAILS(olMemAlloc(device, OL_ALLOC_TYPE_DEVICE, 1, NULL), INVALID_NULL_POINTER);
  FAILS(olMemAlloc(device, 7, 1, (void **)&block), INVALID_ENUMERATION);
  FAILS(olMemAlloc(host, OL_ALLOC_TYPE_HOST, 1, (void **)&block), INVALID_DEVICE);
  for (ol_alloc_type_t type = 0, found; type <= OL_ALLOC_TYPE_MANAGED; ++type) {
    OK(olMemAlloc(device, type, 51, (void **)&block));
    OK(olGetMemInfo(block + 50, OL_MEM_INFO_TYPE, sizeof found, &found));
    EXPECT(found, type);
    OK(olMemFree(block));
  }
  FAILS(olMemFree(NULL), INVALID_NULL_POINTER);
  FAILS(olMemFree(block), INVALID_ARGUMENT);
  OK(olMemAlloc(device, OL_ALLOC_TYPE_DEVICE, 51, (void **)&block));
  QUERY_CONDITIONS(Mem, block, OL_MEM_INFO_SIZE, INVALID_NULL_POINTER);
  FAILS(olGetMemInfo(scratch, OL_MEM_INFO_SIZE, sizeof size, &size), NOT_FOUND);
  FAILS(olGetMemInfoSize(scratch, OL_MEM_INFO_SIZE, &size), NOT_FOUND);
  OK(olGetMemInfo(block + 9, OL_MEM_INFO_BASE, sizeof base, &base));
  EXPECT(base, block);

  const char pattern[17] = "seventeen bytes!!";
  FAILS(olMemFill(queue, NULL, 17, NULL, 50), INVALID_SIZE);
  FAILS(olMemFill(queue, block, 0, pattern, 51), INVALID_SIZE);
  FAILS(olMemFill(queue, NULL, 17, pattern, 51), INVALID_NULL_POINTER);
  FAILS(olMemFill(queue, block, 17, NULL, 51), INVALID_NULL_POINTER);
  FAILS(olMemFill(queue, block, 17, pattern, 68), INVALID_ARGUMENT);
  OK(olMemFill(NULL, block, 17, pattern, 51));
  FAILS(olMemcpy(queue, NULL, NULL, NULL, device, 1), INVALID_NULL_HANDLE);
  FAILS(olMemcpy(queue, NULL, host, NULL, NULL, 1), INVALID_NULL_HANDLE);
  FAILS(olMemcpy(queue, NULL, host, block, device, 1), INVALID_NULL_POINTER);
  FAILS(olMemcpy(queue, scratch, host, NULL, device, 1), INVALID_NULL_POINTER);
  FAILS(olMemcpy(queue, scratch, host, pattern, host, 1), INVALID_ARGUMENT);
  OK(olMemcpy(NULL, scratch, host, block, device, 51));
  for (int i = 0; i < 51; ++i) EXPECT(scratch[i], pattern[i % 17]);
  OK(olMemcpy(NULL, scratch, host, "x", host, 1));
  EXPECT(scratch[0], 'x');

  // Registration is counted, and takes ranges inside an earlier one.
  FAILS(olMemRegister(NULL, NULL, 0, 0, NULL), INVALID_SIZE);
  FAILS(olMemRegister(NULL, NULL, 8, 0, NULL), INVALID_NULL_HANDLE);
  FAILS(olMemRegister(device, NULL, 8, 0, (void **)&pinned), INVALID_NULL_POINTER);
  FAILS(olMemRegister(device, scratch, 8, 0, NULL), INVALID_NULL_POINTER);
  OK(olMemRegister(device, scratch, 32, 0, (void **)&base));
  OK(olMemRegister(device, scratch + 8, 8, 0, (void **)&pinned));
  EXPECT(pinned, base + 8);
  FAILS(olMemRegister(device, scratch + 24, 16, 0, (void **)&pinned), INVALID_ARGUMENT);
  FAILS(olMemUnregister(NULL, NULL), INVALID_NULL_HANDLE);
  FAILS(olMemUnregister(device, NULL), INVALID_NULL_POINTER);
  OK(olMemUnregister(device, scratch + 8));
  OK(olMemUnregister(device, scratch));
  FAILS(olMemUnregister(device, scratch), INVALID_ARGUMENT);
}

static void programs(void) {
  size_t size, group;
  bool valid;
  const char *ptx = read_file("kernels.ptx", &size);
  FAILS(olIsValidBinary(NULL, NULL, 1, NULL), INVALID_NULL_HANDLE);
  FAILS(olIsValidBinary(device, NULL, 1, &valid), INVALID_NULL_POINTER);
  FAILS(olIsValidBinary(device, ptx, size, NULL), INVALID_NULL_POINTER);
  OK(olIsValidBinary(device, "junk", 4, &valid));
  EXPECT(valid, false);
  OK(olIsValidBinary(device, ptx, size, &valid));
  EXPECT(valid, true);

  ol_program_handle_t program;
  FAILS(olCreateProgram(NULL, NULL, 1, NULL), INVALID_NULL_HANDLE);
  FAILS(olCreateProgram(device, NULL, 1, &program), INVALID_NULL_POINTER);
  FAILS(olCreateProgram(device, ptx, size, NULL), INVALID_NULL_POINTER);
  FAILS(olCreateProgram(device, "junk", 4, &program), INVALID_BINARY);
  FAILS(olCreateProgram(device, ptx, 0, &program), INVALID_BINARY);
  OK(olCreateProgram(device, ptx, size, &program));

  ol_symbol_handle_t kernel, variable, again;
  FAILS(olGetSymbol(NULL, NULL, OL_SYMBOL_KIND_KERNEL, NULL), INVALID_NULL_HANDLE);
  FAILS(olGetSymbol(program, NULL, OL_SYMBOL_KIND_KERNEL, &kernel), INVALID_NULL_POINTER);
  FAILS(olGetSymbol(program, "count", OL_SYMBOL_KIND_KERNEL, NULL), INVALID_NULL_POINTER);
  FAILS(olGetSymbol(program, "count", 5, &kernel), INVALID_ENUMERATION);
  OK(olGetSymbol(program, "count", OL_SYMBOL_KIND_KERNEL, &kernel));
  OK(olGetSymbol(program, "count", OL_SYMBOL_KIND_KERNEL, &again));
  EXPECT(again, kernel);
  OK(olGetSymbol(program, "calls", OL_SYMBOL_KIND_GLOBAL_VARIABLE, &variable));
  QUERY_CONDITIONS(Symbol, variable, OL_SYMBOL_INFO_GLOBAL_VARIABLE_SIZE, INVALID_NULL_HANDLE);
  FAILS(olGetSymbolInfo(kernel, OL_SYMBOL_INFO_GLOBAL_VARIABLE_SIZE, 8, &size), SYMBOL_KIND);
  FAILS(olGetSymbolInfoSize(kernel, OL_SYMBOL_INFO_GLOBAL_VARIABLE_ADDRESS, &size), SYMBOL_KIND);

  FAILS(olCalculateOptimalOccupancy(NULL, kernel, 0, NULL), INVALID_NULL_HANDLE);
  FAILS(olCalculateOptimalOccupancy(device, NULL, 0, NULL), INVALID_NULL_HANDLE);
  FAILS(olCalculateOptimalOccupancy(device, kernel, 0, NULL), INVALID_NULL_POINTER);
  FAILS(olCalculateOptimalOccupancy(device, variable, 0, &group), SYMBOL_KIND);
  FAILS(olCalculateOptimalOccupancy(host, kernel, 0, &group), UNSUPPORTED);
  OK(olCalculateOptimalOccupancy(device, kernel, 0, &group));
  EXPECT(group > 0 && group <= 1024, true);

  ol_kernel_launch_size_args_t one = {1, {1, 1, 1}, {1, 1, 1}, 0};
  FAILS(olLaunchKernel(queue, NULL, NULL, NULL, 1, NULL), INVALID_ARGUMENT);
  FAILS(olLaunchKernel(queue, NULL, kernel, NULL, 0, NULL), INVALID_NULL_HANDLE);
  FAILS(olLaunchKernel(queue, device, NULL, NULL, 0, NULL), INVALID_NULL_HANDLE);
  FAILS(olLaunchKernel(queue, host, variable, NULL, 0, NULL), INVALID_NULL_POINTER);
  FAILS(olLaunchKernel(queue, host, variable, NULL, 0, &one), INVALID_DEVICE);
  FAILS(olLaunchKernel(queue, device, variable, NULL, 0, &one), SYMBOL_KIND);
  // Large dynamic shared memory needs no asking for.
  one.DynSharedMemory = 64 << 10;
  OK(olLaunchKernel(NULL, device, kernel, NULL, 0, &one));
  one.GroupSize.y = 0;
  FAILS(olLaunchKernel(queue, device, kernel, NULL, 0, &one), INVALID_ARGUMENT);

  FAILS(olDestroyProgram(NULL), INVALID_NULL_HANDLE);
  OK(olDestroyProgram(program));
  FAILS(olDestroyProgram(program), INVALID_ARGUMENT);
  FAILS(olGetSymbolInfoSize(kernel, OL_SYMBOL_INFO_KIND, &size), INVALID_ARGUMENT);
}

int main(void) {
  FAILS(olShutDown(), UNINITIALIZED);
  FAILS(olMemAlloc(NULL, 0, 0, NULL), UNINITIALIZED);
  OK(olInit());
  OK(olInit());
  OK(olShutDown());
  devices();
  queues_and_events();
  memory();
  programs();

  // The last shutdown releases everything, and the library can start again.
  void *block;
  OK(olMemAlloc(device, OL_ALLOC_TYPE_DEVICE, 8, &block));
  OK(olShutDown());
  FAILS(olSyncQueue(queue), UNINITIALIZED);
  OK(olInit());
  FAILS(olSyncQueue(queue), INVALID_QUEUE);
  FAILS(olMemFree(block), INVALID_ARGUMENT);
  OK(olShutDown());
  return finish();
}
