// Each warp moves the positive values of its row to the front, placing them by a ballot.
extern "C" __global__ void compact(const int* in, int* out, int* counts, int columns) {
    int row = (blockIdx.x * blockDim.x + threadIdx.x) / 32, lane = threadIdx.x % 32;
    int count = 0;
    for (int base = 0; base < columns; base += 32) {
        int value = base + lane < columns ? in[row * columns + base + lane] : 0;
        unsigned kept = __ballot_sync(~0u, value > 0);
        if (value > 0) out[row * columns + count + __popc(kept & ((1u << lane) - 1))] = value;
        count += __popc(kept);
    }
    if (lane == 0) counts[row] = count;
}
