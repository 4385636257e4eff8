__global__ void store_architecture(int* out) {
#ifdef __CUDA_ARCH__
  *out = __CUDA_ARCH__;
#endif
}

extern "C" void launch(int* out) { store_architecture<<<1, 1>>>(out); }
