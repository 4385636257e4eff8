// The runtime's arrays, textures and surfaces.
#include "runtime_objects.h"

void start() { sweep::make_memories(); }

int create_array(const cudaChannelFormatDesc* format, cudaExtent extent, unsigned flags) {
  cudaArray_t it;
  const int code = cudaMalloc3DArray(&it, format, extent, flags);
  return code ? code : cudaFreeArray(it);
}

int create_mipmap(cudaExtent extent, unsigned levels, unsigned flags, int* made) {
  cudaMipmappedArray_t it;
  const int code = cudaMallocMipmappedArray(&it, &kFloat, extent, levels, flags);
  for (cudaArray_t level; !code && *made < 99 && !cudaGetMipmappedArrayLevel(&level, it, *made);) ++*made;
  return code ? code : cudaFreeMipmappedArray(it);
}

cudaResourceDesc of_array(cudaArray_t array) {
  cudaResourceDesc it = {cudaResourceTypeArray};
  it.res.array.array = array;
  return it;
}

cudaResourceDesc of_mipmap() {
  cudaResourceDesc it = {cudaResourceTypeMipmappedArray};
  it.res.mipmap.mipmap = mipmap();
  return it;
}

cudaResourceDesc of_line(cudaChannelFormatDesc format) {
  cudaResourceDesc it = {cudaResourceTypeLinear};
  it.res.linear = {device(), format, 1024};
  return it;
}

cudaResourceDesc of_rows(cudaChannelFormatDesc format) {
  cudaResourceDesc it = {cudaResourceTypePitch2D};
  it.res.pitch2D = {device(), format, 16, 8, 256};
  return it;
}

cudaTextureDesc sampler(int filter = 0, int read = 0, int normalized = 0) {
  cudaTextureDesc it = {};
  it.filterMode = cudaTextureFilterMode(filter), it.readMode = cudaTextureReadMode(read);
  it.normalizedCoords = normalized;
  return it;
}

int create_texture(cudaResourceDesc resource, const cudaTextureDesc* how, const cudaResourceViewDesc* view) {
  cudaTextureObject_t it;
  const int code = cudaCreateTextureObject(&it, &resource, how, view);
  return code ? code : cudaDestroyTextureObject(it);
}

int create_over_array(cudaChannelFormatDesc format, const cudaTextureDesc* how) {
  cudaArray_t texels;
  if (const int code = cudaMallocArray(&texels, &format, 16, 16, 0)) return code;
  AFTERWARDS(cudaFreeArray(texels));
  return create_texture(of_array(texels), how, nullptr);
}

int create_surface(cudaResourceDesc resource) {
  cudaSurfaceObject_t it;
  const int code = cudaCreateSurfaceObject(&it, &resource);
  return code ? code : cudaDestroySurfaceObject(it);
}

cudaResourceViewDesc view(size_t depth, unsigned last_level, unsigned last_layer) {
  return {cudaResViewFormatFloat1, 32, 16, depth, 0, last_level, 0, last_layer};
}

LAZY(cudaTextureObject_t, texture, auto resource = of_array(array()); auto how = sampler(1); NEED(cudaCreateTextureObject(&it, &resource, &how, nullptr)))

void list_calls() {
  const cudaChannelFormatDesc kBytes = {8, 8, 8, 8, cudaChannelFormatKindUnsigned};
  SWEEP(cudaMallocArray, any(), in(kFloat), 32, 16, 0);
  SWEEP(cudaMallocArray, any(), in(kBytes), 32, 0, 0);
  for (unsigned flags : {0, cudaArrayLayered, cudaArrayCubemap, cudaArrayCubemap | cudaArrayLayered, cudaArrayTextureGather, cudaArraySurfaceLoadStore}) {
    sweep::variant = "flags " + std::to_string(flags) + " ";
    SWEEP(create_array, fixed(&kFloat), (cudaExtent{16, 16, 6}), flags);
    SWEEP(create_array, fixed(&kFloat), (cudaExtent{16, 16, 0}), fixed(flags));
    SWEEP(create_array, fixed(&kFloat), (cudaExtent{16, 0, 6}), fixed(flags));
    SWEEP(create_mipmap, (cudaExtent{16, 16, 6}), 3, flags, fixed(out()));
  }
  for (int kind = 0; kind < 18; ++kind) {
    for (int bits : {8, 16, 32}) {
      for (int channels : {1, 2, 3, 4}) {
        const cudaChannelFormatDesc format = {bits, bits * (channels > 1), bits * (channels > 2), bits * (channels > 3), cudaChannelFormatKind(kind)};
        for (int mode = 0; mode < (kind < 3 || kind > 4 && channels == 1 && bits < 32 ? 4 : 1); ++mode) {
          sweep::variant = "kind " + std::to_string(kind) + ", " + std::to_string(channels) + "x" + std::to_string(bits) + ", mode " + std::to_string(mode) + " ";
          const auto how = sampler(mode % 2, mode / 2);
          PLAINLY(create_over_array, format, &how);
          PLAINLY(create_texture, of_rows(format), &how, nullptr);
          if (channels == 1) PLAINLY(create_texture, of_line(format), &how, nullptr);
        }
      }
    }
  }
  sweep::variant = "";
  SWEEP(cudaArrayGetInfo, out(), out(), out(), array());
  ONCE(cudaArrayGetInfo, out(), out(), out(), row_array());
  ONCE(cudaArrayGetInfo, out(), out(), out(), layers());
  SWEEP(cudaGetChannelDesc, out(), array());
  SWEEP(cudaGetMipmappedArrayLevel, any(), mipmap(), 1);
  SWEEP(cudaDeviceGetTexture1DLinearMaxWidth, any(), in(kFloat), 0);
  SWEEP(create_texture, of_line(kFloat), in(sampler()), nullptr);
  SWEEP(create_texture, of_line(kBytes), in(sampler(0, 1)), nullptr);
  SWEEP(create_texture, of_rows(kFloat), in(sampler(1)), nullptr);
  SWEEP(create_texture, of_rows(kBytes), in(sampler(1, 1, 1)), nullptr);
  SWEEP(create_texture, fixed(of_array(array())), in(sampler(1)), in(view(0, 0, 0)));
  SWEEP(create_texture, fixed(of_array(layers())), fixed(in(sampler())), in(view(8, 0, 7)));
  SWEEP(create_texture, fixed(of_mipmap()), in(sampler(1, 0, 1)), in(view(0, 2, 0)));
  ONCE(create_texture, of_line(kFloat), in(sampler()), in(view(0, 0, 0)));
  ONCE(create_surface, of_array(array()));
  ONCE(create_surface, of_array(array2()));
  ONCE(create_surface, of_mipmap());
  ONCE(create_surface, of_line(kFloat));
  SWEEP(cudaGetTextureObjectResourceDesc, out(), fixed(texture()));
  SWEEP(cudaGetTextureObjectTextureDesc, out{24}, fixed(texture()));
  SWEEP(cudaGetTextureObjectResourceViewDesc, out(), fixed(texture()));
  ONCE(cudaDestroyTextureObject, 0);
  ONCE(cudaDestroySurfaceObject, 0);
  ONCE(cudaFreeArray, nullptr);
  ONCE(cudaFreeMipmappedArray, nullptr);
}
