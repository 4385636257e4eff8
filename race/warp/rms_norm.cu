// Root-mean-square normalisation with a block for each row, which it reads and writes as float4.
extern "C" __global__ void rms_norm(const float4* __restrict__ in, const float4* __restrict__ gain,
                                    float4* __restrict__ out, int vectors, float epsilon) {
    __shared__ float partial[32];
    in += blockIdx.x * vectors;
    out += blockIdx.x * vectors;

    float sum = 0.0f;
    for (int i = threadIdx.x; i < vectors; i += blockDim.x) {
        float4 v = in[i];
        sum += v.x * v.x + v.y * v.y + v.z * v.z + v.w * v.w;
    }
    for (int bit = 16; bit > 0; bit >>= 1) sum += __shfl_xor_sync(~0u, sum, bit);
    int lane = threadIdx.x % 32;
    if (lane == 0) partial[threadIdx.x / 32] = sum;
    __syncthreads();
    sum = lane < blockDim.x / 32 ? partial[lane] : 0.0f;
    for (int bit = 16; bit > 0; bit >>= 1) sum += __shfl_xor_sync(~0u, sum, bit);

    float scale = rsqrtf(sum / (4 * vectors) + epsilon);
    for (int i = threadIdx.x; i < vectors; i += blockDim.x) {
        float4 v = in[i], g = gain[i];
        out[i] = make_float4(v.x * scale * g.x, v.y * scale * g.y, v.z * scale * g.z,
                             v.w * scale * g.w);
    }
}
