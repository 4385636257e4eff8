// Prints the milliseconds of a kernel that only computes.
#include "probe.h"

__host__ __device__ unsigned stir(unsigned x) {
    for (int i = 0; i < 2000; i++) x = (x ^ x >> 15) * 0x2c1b3c6du + i;
    return x;
}

__global__ void compute(unsigned* out) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = stir(i);
}

int main() {
    const unsigned n = 1 << 17;
    unsigned* out = managed<unsigned>(n);
    double taken = best_seconds(10, [&] { compute<<<n / 256, 256>>>(out); });
    for (unsigned i = 0; i < n; i += 251) require(out[i] == stir(i), "the kernel's result");
    std::printf("%f\n", 1e3 * taken);
}
