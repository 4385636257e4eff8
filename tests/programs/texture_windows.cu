// One kernel reads windows of neighbouring texels, from textures whose settings change between launches.
// compilers: nvcc
#include <algorithm>

#include "check.h"

constexpr int kWidth = 40, kHeight = 12, kPitch = 128, kReach = 2;

struct Pair {
  int weight;
  cudaTextureObject_t textures[2];
};

__global__ void windows(Pair pair, float* out) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= kWidth) return;
  float sum = pair.weight * tex2D<float>(pair.textures[1], x - 1.0f, y + 1.0f);
  for (int dy = -kReach; dy <= kReach; ++dy)
    for (int dx = -kReach; dx <= kReach; ++dx)
      sum += (dx + 3 * dy) * tex2D<float>(pair.textures[0], x + dx + 0.5f, y + dy + 0.5f);
  out[y * kWidth + x] = sum;
}

// A register holds first the one handle, and then the other.
__global__ void in_turn(cudaTextureObject_t first, cudaTextureObject_t second, float* out, int turns) {
#pragma unroll 1
  for (int turn = 0; turn < turns; ++turn, first = second) out[turn] = tex2D<float>(first, 3.0f, 0.0f);
}

struct Mode {
  bool has_border, is_filtered;

  float texel(int x, int y) const {
    const int column = std::clamp(x, 0, kWidth - 1), row = std::clamp(y, 0, kHeight - 1);
    return has_border && (column != x || row != y) ? 0 : (column * 7 + row * 13) % 32;
  }

  // At a texel's upper left corner.
  float corner(int x, int y) const {
    if (!is_filtered) return texel(x, y);
    return (texel(x - 1, y - 1) + texel(x, y - 1) + texel(x - 1, y) + texel(x, y)) / 4;
  }

  cudaTextureObject_t over(float* texels) const {
    cudaResourceDesc resource{cudaResourceTypePitch2D};
    resource.res.pitch2D = {texels, cudaCreateChannelDesc<float>(), kWidth, kHeight, 4 * kPitch};
    cudaTextureDesc mode{};
    mode.addressMode[0] = has_border ? cudaAddressModeBorder : cudaAddressModeClamp;
    mode.addressMode[1] = mode.addressMode[0];
    mode.filterMode = is_filtered ? cudaFilterModeLinear : cudaFilterModePoint;
    cudaTextureObject_t texture;
    CUDA_OK(cudaCreateTextureObject(&texture, &resource, &mode, nullptr));
    return texture;
  }
};

int main() {
  std::vector<float> texels;
  for (int i = 0; i < kPitch * kHeight; ++i) texels.push_back(Mode{}.texel(i % kPitch, i / kPitch));
  DeviceArray<float> image(texels), out(kWidth * kHeight);
  // More pairs than get code of their own, and then the first again.
  for (int number : {0b0000, 0b1101, 0b0110, 0b1011, 0b0011, 0b1000, 0b0000}) {
    const Mode first{bool(number & 1), bool(number & 2)}, second{bool(number & 4), bool(number & 8)};
    const Pair pair{5, {first.over(image.ptr), second.over(image.ptr)}};
    windows<<<dim3(3, kHeight / 4), dim3(16, 4)>>>(pair, out.ptr);
    for (auto texture : pair.textures) CUDA_OK(cudaDestroyTextureObject(texture));

    std::vector<float> wanted;
    for (int y = 0; y < kHeight; ++y)
      for (int x = 0; x < kWidth; ++x) {
        float sum = pair.weight * second.corner(x - 1, y + 1);
        for (int dy = -kReach; dy <= kReach; ++dy)
          for (int dx = -kReach; dx <= kReach; ++dx) sum += (dx + 3 * dy) * first.texel(x + dx, y + dy);
        wanted.push_back(sum);
      }
    EXPECT_EQ(out.read(), wanted);
  }
  const Mode plain{}, filtered{true, true};
  const DeviceArray<float> two(2);
  in_turn<<<1, 1>>>(plain.over(image.ptr), filtered.over(image.ptr), two.ptr, 2);
  EXPECT_EQ(two.read(), std::vector<float>{plain.corner(3, 0), filtered.corner(3, 0)});
  return finish();
}
