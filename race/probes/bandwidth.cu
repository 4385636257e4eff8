// Prints GB/s, read and written, of a triad kernel and of copies to, within and from the device.
// The arrays are as large as those of ceilings.cpp.
#include <vector>

#include "probe.h"

__global__ void triad(float* a, const float* b, const float* c, float scale, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) a[i] = b[i] + scale * c[i];
}

int main() {
    const int n = 1 << 25;
    const size_t bytes = n * sizeof(float);
    std::vector<float> source(n), result(n);
    for (int i = 0; i < n; i++) source[i] = i % 1021;
    float *a, *b, *c;
    for (float** array : {&a, &b, &c}) CUDA_OK(cudaMalloc(array, bytes));

    auto copy = [&](float* to, const float* from) {
        return best_seconds(20, [&] { CUDA_OK(cudaMemcpy(to, from, bytes, cudaMemcpyDefault)); });
    };
    double to = copy(b, source.data()), within = copy(c, b);
    double kernel = best_seconds(40, [&] { triad<<<n / 256, 256>>>(a, b, c, 3, n); });
    double from = copy(result.data(), a);

    for (int i = 0; i < n; i++) require(result[i] == 4 * source[i], "the triad's result");
    std::printf("%f\n", 3e-9 * bytes / kernel);
    for (double taken : {to, within, from}) std::printf("%f\n", 2e-9 * bytes / taken);
}
