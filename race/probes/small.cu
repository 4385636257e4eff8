// The least that a CUDA program does: allocate, copy, launch, copy back. It is timed from outside.
__global__ void twice(int* values) { values[threadIdx.x] *= 2; }

int main() {
    int values[256], *device;
    for (int i = 0; i < 256; i++) values[i] = i;
    cudaMalloc(&device, sizeof values);
    cudaMemcpy(device, values, sizeof values, cudaMemcpyHostToDevice);
    twice<<<1, 256>>>(device);
    cudaMemcpy(values, device, sizeof values, cudaMemcpyDeviceToHost);
    cudaFree(device);
    return values[255] != 510;
}
