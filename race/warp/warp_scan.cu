// The running sums of each row. A thread adds up an int4, and shuffles carry the totals along.
extern "C" __global__ void warp_scan(const int4* in, int4* out, int vectors) {
    int row = blockIdx.x * blockDim.y + threadIdx.y, lane = threadIdx.x;
    int carry = 0;
    for (int i = row * vectors + lane; i < (row + 1) * vectors; i += 32) {
        int4 v = in[i];
        v.y += v.x;
        v.z += v.y;
        v.w += v.z;
        int total = v.w;
        for (int offset = 1; offset < 32; offset <<= 1) {
            int below = __shfl_up_sync(~0u, total, offset);
            if (lane >= offset) total += below;
        }
        int before = carry + total - v.w;
        out[i] = make_int4(v.x + before, v.y + before, v.z + before, v.w + before);
        carry += __shfl_sync(~0u, total, 31);
    }
}
