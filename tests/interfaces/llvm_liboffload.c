// A client for LLVM's own liboffload, which then drives gantry's libcuda. Usage: PROGRAM kernels.ptx
// It destroys no program and does not shut down: LLVM's library fails in both for a PTX image.
#include <stdbool.h>

#include <offload/OffloadAPI.h>

#include "../clients/expect.h"

#define OK(call) EXPECT(call, NULL)

static ol_device_handle_t device, host;

static bool remember(ol_device_handle_t found, void *unused) {
  ol_device_type_t type;
  OK(olGetDeviceInfo(found, OL_DEVICE_INFO_TYPE, sizeof type, &type));
  *(type == OL_DEVICE_TYPE_HOST ? &host : &device) = found;
  return !unused;
}

int main(int argc, char **argv) {
  size_t size;
  const char *ptx = read_file(argv[argc - 1], &size);
  ol_program_handle_t program;
  ol_queue_handle_t queue;
  ol_symbol_handle_t add_two, reverse;
  int *out, values[70];
  OK(olInit());
  OK(olIterateDevices(remember, NULL));
  OK(olCreateProgram(device, ptx, size + 1, &program));
  OK(olCreateQueue(device, &queue));
  OK(olGetSymbol(program, "add_two", OL_SYMBOL_KIND_KERNEL, &add_two));
  OK(olGetSymbol(program, "reverse", OL_SYMBOL_KIND_KERNEL, &reverse));
  OK(olMemAlloc(device, OL_ALLOC_TYPE_DEVICE, sizeof values, (void **)&out));
  if (failures) return finish();

  ol_kernel_launch_size_args_t sizes = {1, {1, 1, 1}, {70, 1, 1}, 64 << 10};
  OK(olLaunchKernel(queue, device, reverse, &out, sizeof out, &sizes));
  // The library asks the driver where the parameters end, and cuts the padding off.
  struct { short a; int *out; signed char b; } arguments = {-300, out, 42};
  sizes.GroupSize.x = 1;
  OK(olLaunchKernel(queue, device, add_two, &arguments, sizeof arguments, &sizes));
  OK(olMemcpy(queue, values, host, out, device, sizeof values));
  OK(olSyncQueue(queue));
  for (int t = 0; t < 70; ++t) EXPECT(values[t], 69 - t - (t == 0 ? 258 : 0));
  return finish();
}
