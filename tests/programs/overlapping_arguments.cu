// A thread reads what it has written, through whichever argument.
#include <numeric>

#include "check.h"

constexpr int kThreads = 256, kRow = 16, kRowPitch = kRow + 1, kWords = kThreads * kRowPitch;

__host__ __device__ void carry_along(int row, const int* in, int* out, int length) {
  for (int k = 0; k < length; ++k) out[row * kRowPitch + k] = 3 * in[row * kRowPitch + k] + 1;
}

__host__ __device__ void add_up(int row, const int* in, int* out, int length) {
  int* sum = &out[row * kRowPitch + 5];
  *sum = 0;
  for (int k = 0; k < length; ++k) *sum += in[row * kRowPitch + k];
}

template <void (*kWork)(int, const int*, int*, int)>
__global__ void for_rows(const int* in, int* out, int length) {
  kWork(blockIdx.x * blockDim.x + threadIdx.x, in, out, length);
}

__device__ int variable[kWords];

template <void (*kWork)(int, const int*, int*, int)>
__global__ void from_variable(int* out, int length) {
  kWork(blockIdx.x * blockDim.x + threadIdx.x, variable, out, length);
}

template <void (*kWork)(int, const int*, int*, int)>
void compare() {
  std::vector<int> start(kWords), apart(kWords), together(kWords), got(kWords);
  std::iota(start.begin(), start.end(), 1);
  together = start;
  for (int row = 0; row < kThreads; ++row) {
    kWork(row, start.data(), apart.data() + 1, kRow);
    kWork(row, together.data(), together.data() + 1, kRow);
  }

  const DeviceArray<int> in(start), out(kWords);
  for_rows<kWork><<<2, 128>>>(in.ptr, out.ptr + 1, kRow);
  EXPECT_EQ(out.read(), apart);
  for_rows<kWork><<<2, 128>>>(in.ptr, in.ptr + 1, kRow);
  EXPECT_EQ(in.read(), together);

  int* managed;
  CUDA_OK(cudaMallocManaged(&managed, kWords * sizeof(int)));
  std::copy(start.begin(), start.end(), managed);
  for_rows<kWork><<<2, 128>>>(managed, managed + 1, kRow);
  WAIT_FOR_DEVICE();
  EXPECT_EQ(std::vector<int>(managed, managed + kWords), together);
  CUDA_OK(cudaFree(managed));

  int* place;
  CUDA_OK(cudaGetSymbolAddress(reinterpret_cast<void**>(&place), variable));
  CUDA_OK(cudaMemcpyToSymbol(variable, start.data(), sizeof variable));
  from_variable<kWork><<<2, 128>>>(place + 1, kRow);
  CUDA_OK(cudaMemcpyFromSymbol(got.data(), variable, sizeof variable));
  EXPECT_EQ(got, together);
}

int main() {
  compare<carry_along>();
  compare<add_up>();
  return finish();
}
