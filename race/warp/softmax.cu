// Softmax with a warp for each row.
extern "C" __global__ void softmax(const float* in, float* out, int rows, int columns) {
    int row = (blockIdx.x * blockDim.x + threadIdx.x) / 32, lane = threadIdx.x % 32;
    if (row >= rows) return;
    in += row * columns;
    out += row * columns;

    float largest = -INFINITY;
    for (int i = lane; i < columns; i += 32) largest = fmaxf(largest, in[i]);
    for (int bit = 16; bit > 0; bit >>= 1)
        largest = fmaxf(largest, __shfl_xor_sync(~0u, largest, bit));

    float sum = 0.0f;
    for (int i = lane; i < columns; i += 32) sum += out[i] = expf(in[i] - largest);
    for (int bit = 16; bit > 0; bit >>= 1) sum += __shfl_xor_sync(~0u, sum, bit);

    float scale = 1.0f / sum;
    for (int i = lane; i < columns; i += 32) out[i] *= scale;
}
