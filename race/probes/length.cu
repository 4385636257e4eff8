// Prints the milliseconds of the first launch of a kernel and of one 10 times as long, in three
// styles: straight code, divergent branches, and loops with barriers. The cache must be off.
#include <utility>

#include "probe.h"

struct Straight {
    template <unsigned K>
    __host__ __device__ static unsigned step(unsigned x, const unsigned* table) {
        x = (x ^ x >> 13) * (2 * K + 3) + table[K % 64];
        x = (x ^ x >> 11) * (2 * K + 5);
        return (x << 7 | x >> 25) + (x & (K + 1));
    }
};

struct Branches {
    template <unsigned K>
    __host__ __device__ static unsigned step(unsigned x, const unsigned* table) {
        if (x >> K % 24 & 1) return (x ^ x >> 13) * (2 * K + 3) + table[x % 64];
        return x % 3 ? x * 5 + K : x ^ table[K % 64];
    }
};

struct Barriers {
    template <unsigned K>
    __host__ __device__ static unsigned step(unsigned x, const unsigned* table) {
#ifdef __CUDA_ARCH__
        __syncthreads();
#pragma unroll 1
#endif
        for (unsigned i = x % 4; i < 4; i++) x = (x ^ x >> 13) * (2 * K + 3) + table[i];
        return x;
    }
};

template <class Style, unsigned... K>
__host__ __device__ unsigned steps(unsigned x, const unsigned* table,
                                   std::integer_sequence<unsigned, K...>) {
    ((x = Style::template step<K>(x, table)), ...);
    return x;
}

template <class Style, class Steps> __global__ void kernel(unsigned* out, const unsigned* table) {
    out[threadIdx.x] = steps<Style>(threadIdx.x, table, Steps{});
}

template <class Style, unsigned Length> double first_launch() {
    using Steps = std::make_integer_sequence<unsigned, Length>;
    unsigned *out = managed<unsigned>(128), *table = managed<unsigned>(64);
    for (unsigned i = 0; i < 64; i++) table[i] = i * 0x9e3779b1u;
    double taken = seconds([&] { kernel<Style, Steps><<<1, 128>>>(out, table); });
    for (unsigned i = 0; i < 128; i++)
        require(out[i] == steps<Style>(i, table, Steps{}), "the kernel's result");
    return 1e3 * taken;
}

template <class Style> void report() {
    first_launch<Style, 1>(); // pays for reading the module and starting LLVM
    std::printf("%f\n", first_launch<Style, 20>());
    std::printf("%f\n", first_launch<Style, 200>());
}

int main() {
    report<Straight>();
    report<Branches>();
    report<Barriers>();
}
