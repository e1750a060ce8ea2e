// CUDA arrays, and sampling them as the texture unit does.
#include <math.h>

#include "state.h"

struct cudaArray {
  char* data;
  cudaChannelFormatDesc format;
  size_t size[3], pitch;
  size_t texel_bytes() const { return (format.x + format.y + format.z + format.w) / 8; }
  char* at(size_t byte, size_t y, size_t z) const {
    return data + (z * size[1] + y) * pitch + byte;
  }
};

namespace kw_cpu {
namespace {

struct Texture {
  cudaArray array;
  cudaTextureDesc sampling;
};

const Texture& texture_of(cudaTextureObject_t object) {
  if (!object) fault("it used a texture object that was never created");
  return *reinterpret_cast<const Texture*>(object);
}

bool gives_floats(const Texture& texture) {
  return texture.array.format.f == cudaChannelFormatKindFloat ||
         texture.sampling.readMode == cudaReadModeNormalizedFloat;
}

double channel_of(const Texture& texture, const char* texel, int channel) {
  const cudaChannelFormatDesc& format = texture.array.format;
  const int bits = format.x, is_signed = format.f == cudaChannelFormatKindSigned;
  if (size_t(channel) * bits / 8 >= texture.array.texel_bytes()) return 0;
  u64 word = 0;
  memcpy(&word, texel + channel * bits / 8, bits / 8);
  if (format.f == cudaChannelFormatKindFloat)
    return decode(word, bits == 16 ? Format::F16 : Format::F32);
  const double value = is_signed ? i64(word << (64 - bits)) >> (64 - bits) : i64(word);
  return gives_floats(texture) ? std::max(value / ((u64(1) << (bits - is_signed)) - 1), -1.0)
                               : value;
}

void deliver(const Texture& texture, const double (&values)[4], void* channels) {
  for (int i = 0; i < 4; ++i) {
    if (gives_floats(texture))
      static_cast<float*>(channels)[i] = values[i];
    else
      static_cast<u32*>(channels)[i] = i64(values[i]);
  }
}

// Gives -1 for the border. Wrapping and mirroring exist only for normalised coordinates.
i64 addressed(i64 index, i64 size, cudaTextureAddressMode mode, bool normalised) {
  if (mode == cudaAddressModeBorder) return index >= 0 && index < size ? index : -1;
  if (mode == cudaAddressModeClamp || !normalised) return std::clamp<i64>(index, 0, size - 1);
  const i64 period = mode == cudaAddressModeWrap ? size : 2 * size,
            place = (index % period + period) % period;
  return place < size ? place : period - 1 - place;
}

cudaPitchedPtr pitched(const cudaArray* array, cudaPitchedPtr plain) {
  return array ? cudaPitchedPtr{array->data, array->pitch, 0, array->size[1]} : plain;
}

}  // namespace

void sample_texture(cudaTextureObject_t object, int dimensions, const float* at, int layer,
                    void* channels) {
  const Texture& texture = texture_of(object);
  const auto& [array, sampling] = texture;
  const bool linear = sampling.filterMode == cudaFilterModeLinear;
  i64 first[3] = {0, 0, std::clamp<i64>(layer, 0, array.size[2] - 1)};
  double fraction[3] = {};
  for (int axis = 0; axis < dimensions; ++axis) {
    double place = at[axis] == at[axis]
                       ? at[axis] * (sampling.normalizedCoords ? double(array.size[axis]) : 1)
                       : 0;
    // The hardware's weights have 8 bits.
    if (linear) place = floor((place - 0.5) * 256 + 0.5) / 256;
    first[axis] = floor(std::clamp(place, -1e15, 1e15));
    fraction[axis] = linear ? place - floor(place) : 0;
  }
  double values[4] = {};
  for (int corner = 0; corner < (linear ? 1 << dimensions : 1); ++corner) {
    i64 index[3] = {0, 0, first[2]};
    double weight = 1;
    for (int axis = 0; axis < dimensions; ++axis) {
      const int next = corner >> axis & 1;
      weight *= next ? fraction[axis] : 1 - fraction[axis];
      index[axis] = addressed(first[axis] + next, array.size[axis], sampling.addressMode[axis],
                              sampling.normalizedCoords);
    }
    const bool border = *std::min_element(index, index + 3) < 0;
    for (int i = 0; i < 4 && weight; ++i) {
      values[i] +=
          weight *
          (border ? sampling.borderColor[i]
                  : channel_of(texture,
                               array.at(index[0] * array.texel_bytes(), index[1], index[2]), i));
    }
  }
  deliver(texture, values, channels);
}

void fetch_texel(cudaTextureObject_t object, int index, void* channels) {
  const Texture& texture = texture_of(object);
  double values[4] = {};
  for (int i = 0; i < 4 && size_t(index) < texture.array.size[0]; ++i) {
    values[i] = channel_of(texture, texture.array.at(index * texture.array.texel_bytes(), 0, 0), i);
  }
  deliver(texture, values, channels);
}

void* surface_element(cudaSurfaceObject_t object, int byte, int y, int z, size_t bytes,
                      cudaSurfaceBoundaryMode mode) {
  const cudaArray& array = texture_of(object).array;
  const int inside[] = {std::clamp<int>(byte, 0, array.pitch - bytes),
                        std::clamp<int>(y, 0, array.size[1] - 1),
                        std::clamp<int>(z, 0, array.size[2] - 1)};
  const bool outside = inside[0] != byte || inside[1] != y || inside[2] != z;
  if (outside && mode == cudaBoundaryModeTrap) fault("it went outside a surface");
  return outside && mode == cudaBoundaryModeZero ? nullptr
                                                 : array.at(inside[0], inside[1], inside[2]);
}

}  // namespace kw_cpu

using namespace kw_cpu;

cudaError_t cudaMalloc3DArray(cudaArray_t* result, const cudaChannelFormatDesc* format,
                              cudaExtent extent, unsigned) {
  cudaArray array{
      nullptr,
      *format,
      {extent.width, std::max<size_t>(extent.height, 1), std::max<size_t>(extent.depth, 1)},
      0};
  array.pitch = array.size[0] * array.texel_bytes();
  const cudaError_t error = cudaMalloc(reinterpret_cast<void**>(&array.data),
                                       array.pitch * array.size[1] * array.size[2]);
  if (!error) *result = new cudaArray(array);
  return error;
}

cudaError_t cudaFreeArray(cudaArray_t array) {
  const cudaError_t error = cudaFree(array ? array->data : nullptr);
  delete array;
  return error;
}

cudaError_t cudaGetChannelDesc(cudaChannelFormatDesc* format, cudaArray_const_t array) {
  return *format = array->format, status();
}

cudaError_t cudaMemcpyToArray(cudaArray_t to, size_t x, size_t y, const void* from, size_t bytes,
                              cudaMemcpyKind kind) {
  return waited(cudaMemcpy2DAsync(to->at(x, y, 0), bytes, from, bytes, bytes, 1, kind));
}

cudaError_t cudaMemcpy2DToArray(cudaArray_t to, size_t x, size_t y, const void* from, size_t pitch,
                                size_t width, size_t height, cudaMemcpyKind kind) {
  return waited(cudaMemcpy2DAsync(to->at(x, y, 0), to->pitch, from, pitch, width, height, kind));
}

cudaError_t cudaMemcpy2DFromArray(void* to, size_t pitch, cudaArray_const_t from, size_t x,
                                  size_t y, size_t width, size_t height, cudaMemcpyKind kind) {
  return waited(cudaMemcpy2DAsync(to, pitch, from->at(x, y, 0), from->pitch, width, height, kind));
}

// Widths and places are in an array's elements where one takes part, and else in bytes.
cudaError_t cudaMemcpy3DAsync(const cudaMemcpy3DParms* copy, cudaStream_t stream) {
  const cudaArray* array = copy->dstArray ? copy->dstArray : copy->srcArray;
  const size_t unit = array ? array->texel_bytes() : 1;
  const cudaPitchedPtr to = pitched(copy->dstArray, copy->dstPtr),
                       from = pitched(copy->srcArray, copy->srcPtr);
  const auto slice = [&](cudaPitchedPtr side, cudaPos at, bool is_array, size_t z) {
    return static_cast<char*>(side.ptr) + ((at.z + z) * side.ysize + at.y) * side.pitch +
           at.x * (is_array ? unit : 1);
  };
  for (size_t z = 0; z < copy->extent.depth; ++z) {
    const cudaError_t error =
        cudaMemcpy2DAsync(slice(to, copy->dstPos, copy->dstArray, z), to.pitch,
                          slice(from, copy->srcPos, copy->srcArray, z), from.pitch,
                          copy->extent.width * unit, copy->extent.height, copy->kind, stream);
    if (error) return error;
  }
  return status();
}

cudaError_t cudaCreateTextureObject(cudaTextureObject_t* object, const cudaResourceDesc* resource,
                                    const cudaTextureDesc* sampling, const void* view) {
  if (view || resource->resType == cudaResourceTypeMipmappedArray)
    unsupported("mipmaps and resource views");
  const auto& [linear, plane] = std::pair(resource->res.linear, resource->res.pitch2D);
  cudaArray array{static_cast<char*>(plane.devPtr),
                  plane.desc,
                  {plane.width, plane.height, 1},
                  plane.pitchInBytes};
  if (resource->resType == cudaResourceTypeArray) array = *resource->res.array.array;
  if (resource->resType == cudaResourceTypeLinear)
    array = {array.data,
             array.format,
             {linear.sizeInBytes / array.texel_bytes(), 1, 1},
             linear.sizeInBytes};
  *object = cudaTextureObject_t(new Texture{array, *sampling});
  return status();
}

cudaError_t cudaDestroyTextureObject(cudaTextureObject_t object) {
  delete reinterpret_cast<Texture*>(object);
  return status();
}

// From the driver's descriptors, as textures.ts writes them.
struct DriverResource {
  u32 type;
  void* data;
  u32 format, channels;
  size_t sizes[3];
};

KW_EXPORT int kw_texture(cudaTextureObject_t* object, const DriverResource* given,
                         const u32* words) {
  const u32 format = given->format;
  const int bits = format >= 16 ? format : 8 << (format >= 8 ? format - 8 : format - 1),
            channels = given->channels;
  const cudaChannelFormatDesc channel{bits, channels > 1 ? bits : 0, channels > 2 ? bits : 0,
                                      channels > 2 ? bits : 0,
                                      format >= 16  ? cudaChannelFormatKindFloat
                                      : format >= 8 ? cudaChannelFormatKindSigned
                                                    : cudaChannelFormatKindUnsigned};
  cudaResourceDesc resource{cudaResourceType(given->type), {}};
  resource.res.pitch2D = {given->data, channel, given->sizes[0], given->sizes[1], given->sizes[2]};
  cudaTextureDesc sampling{};
  std::fill_n(sampling.addressMode, 3, cudaTextureAddressMode(words[0]));
  sampling.filterMode = cudaTextureFilterMode(words[3]);
  sampling.readMode = words[4] & 1 ? cudaReadModeElementType : cudaReadModeNormalizedFloat;
  sampling.normalizedCoords = words[4] >> 1;
  return cudaCreateTextureObject(object, &resource, &sampling, nullptr);
}
