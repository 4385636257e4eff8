// Loads a plug-in that was built for the `native` architecture, and checks which that was.
#include <cuda_runtime.h>
#include <dlfcn.h>

int main(int, char** arguments) {
  void* plugin = dlopen(arguments[1], RTLD_NOW);
  int *on_device, architecture = 0;
  cudaDeviceProp device;
  if (!plugin || cudaGetDeviceProperties(&device, 0) || cudaMalloc(&on_device, sizeof(int))) return 1;
  reinterpret_cast<void (*)(int*)>(dlsym(plugin, "launch"))(on_device);
  cudaMemcpy(&architecture, on_device, sizeof(int), cudaMemcpyDeviceToHost);
  return architecture != device.major * 100 + device.minor * 10;
}
