// Outputs too large for the cache, which a processor writes in another way where whole lines allow.
// needs: time
#include <numeric>

#include "check.h"

constexpr int kRows = 4000;

__global__ void mirror(const int* in, int* out, int width) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < width) out[y * width + x] = in[y * width + width - 1 - x];
}

__global__ void rotate_records(const int4* in, int4* out, int n) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
    out[i] = make_int4(in[i].y, in[i].z, in[i].w, in[i].x);
}

// `again` is the same array, so each thread reads what its neighbour has just written.
__global__ void write_then_read(int* out, const int* again, int* wrong) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = ~i;
  __syncthreads();
  if (again[i ^ 64] != ~(i ^ 64)) *wrong = 1;
}

int main() {
  std::vector<int> values(kRows * 1024), wanted(values.size());
  std::iota(values.begin(), values.end(), 1);
  const DeviceArray<int> in(values);
  const int count = values.size();

  for (const int width : {1024, 1000, 1021}) {
    const DeviceArray<int> out(count);
    for (int i = 0; i < count; ++i)
      wanted[i] = i < kRows * width ? values[i / width * width + width - 1 - i % width] : 0;
    mirror<<<dim3(32, kRows / 8), dim3(32, 8)>>>(in.ptr, out.ptr, width);
    EXPECT_EQ(out.read(), wanted);
  }

  const DeviceArray<int> out(count), wrong(1);
  for (int i = 0; i < count; ++i) wanted[i] = i < count - 4 ? values[i - i % 4 + (i + 1) % 4] : 0;
  rotate_records<<<3, 128>>>(reinterpret_cast<int4*>(in.ptr), reinterpret_cast<int4*>(out.ptr), count / 4 - 1);
  EXPECT_EQ(out.read(), wanted);

  write_then_read<<<count / 256, 256>>>(out.ptr, out.ptr, wrong.ptr);
  EXPECT_EQ(wrong.read(), std::vector<int>{0});
  return finish();
}
