// One channel of an image's bytes, and stores that only a run of a warp's lanes make.
#include "check.h"

template <int kChannels>
__global__ void weigh(const unsigned char* in, int* out, int weight, int from, int to) {
  __shared__ unsigned char tile[128 * kChannels];
  const int t = threadIdx.x, x = blockIdx.x * 128 + t;
  for (int i = t; i < 128 * kChannels; i += 128) tile[i] = i * 29 + blockIdx.x;
  __syncthreads();
  if (x >= from && x < to) out[x] = weight * in[kChannels * x + kChannels - 1] + x * tile[kChannels * t];
}

template <int kChannels>
void compare(int from, int to) {
  std::vector<unsigned char> bytes(kChannels * to);
  for (size_t i = 0; i < bytes.size(); ++i) bytes[i] = i * i / 3;
  std::vector<int> wanted(384, -1);
  const DeviceArray<unsigned char> in(bytes);
  const DeviceArray<int> out(wanted);
  weigh<kChannels><<<3, 128>>>(in.ptr, out.ptr, -70'000, from, to);
  for (int x = from; x < to; ++x)
    wanted[x] = -70'000 * bytes[kChannels * x + kChannels - 1] + x * ((kChannels * (x % 128) * 29 + x / 128) & 255);
  EXPECT_EQ(out.read(), wanted);
}

int main() {
  for (int from = 0; from < 34; from += 3)
    for (int length : {1, 7, 8, 9, 17, 31, 350}) {
      compare<2>(from, from + length);
      compare<3>(from, from + length);
      compare<4>(from, from + length);
    }
  return finish();
}
