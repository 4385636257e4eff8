// Kernels whose threads each touch 16 or 32 adjacent bytes, one element at a time. With aligned
// pointers, wide loads and stores would do. `n` counts runs of 16 bytes.
#include <cuda_fp16.h>

#include <cstddef>
#include <cstdint>

#define EACH(k, count) _Pragma("unroll") for (int k = 0; k < (count); ++k)
#define KERNEL(name, T) \
  extern "C" __global__ void name(const T *__restrict__ x, T *__restrict__ y, int n)
#define THREAD (blockIdx.x * blockDim.x + threadIdx.x)

KERNEL(sixteen_bytes, uint8_t) {
  const int i = THREAD * 16;
  EACH(k, 16) y[i + k] = x[i + k] ^ 0x5a;
}

KERNEL(signed_bytes_unsigned_index, int8_t) {
  const unsigned i = THREAD * 16;
  if (THREAD < n) EACH(k, 16) y[i + k] = max(x[i + k] / 3, -7);
}

KERNEL(bytes_in_a_grid_stride_loop, uint8_t) {
  for (size_t i = THREAD; i < n; i += size_t(gridDim.x) * blockDim.x)
    EACH(k, 16) y[16 * i + k] += x[16 * i + k];
}

KERNEL(four_byte_vectors, uchar4) {
  const int i = THREAD * 4;
  EACH(k, 4) {
    const uchar4 pixel = x[i + k];
    y[i + k] = make_uchar4(pixel.z, pixel.y, pixel.x, 255);
  }
}

KERNEL(eight_shorts_reversed, int16_t) {
  const int i = THREAD * 8;
  EACH(k, 8) y[i + k] = x[i + 7 - k] >> 2;
}

KERNEL(eight_halves, __half) {
  const size_t i = size_t(THREAD) * 8;
  EACH(k, 8) y[i + k] = __float2half(__half2float(x[i + k]) * 0.5f);
}

KERNEL(four_floats, float) {
  const int i = THREAD * 4;
  EACH(k, 4) y[i + k] = 2 * x[i + k] + 1;
}

KERNEL(eight_ints, int) {
  if (THREAD >= n / 2) return;
  const int *from = x + THREAD * 8;
  int *to = y + THREAD * 8, sum = 0;
  EACH(k, 8) to[k] = sum += from[k];
}

KERNEL(two_doubles, double) {
  const int i = THREAD * 2;
  EACH(k, 2) y[i + k] = 3 * x[i + k];
}
