// Texture and surface objects.
#pragma once

namespace kw_cpu {

template <class T, class = void>
struct ChannelOf {
  using Type = T;
};
template <class T>
struct ChannelOf<T, std::void_t<decltype(T::x)>> {
  using Type = decltype(T::x);
};

// Makes a T, such as uchar4, from four channels of 32 bits.
struct Texel {
  u32 channels[4];
  template <class T>
  KW_UNWATCHED T as() const {
    using Channel = typename ChannelOf<T>::Type;
    Channel parts[sizeof(T) / sizeof(Channel)];
    for (size_t i = 0; i < sizeof(T) / sizeof(Channel); ++i) {
      if constexpr (std::is_integral_v<Channel>)
        parts[i] = Channel(channels[i]);
      else
        parts[i] = from_word<float>(channels[i]);
    }
    return bits_as<T>(parts);
  }
};

template <class T>
KW_THIN T sampled(cudaTextureObject_t texture, int dimensions, float x, float y, float z,
                  int layer) {
  const float at[] = {x, y, z};
  Texel texel;
  sample_texture(texture, dimensions, at, layer, texel.channels);
  return texel.as<T>();
}

template <class T>
KW_THIN T surface_read(cudaSurfaceObject_t surface, int byte, int y, int z,
                       cudaSurfaceBoundaryMode mode) {
  const void* element = surface_element(surface, byte, y, z, sizeof(T), mode);
  return element ? *static_cast<const T*>(element) : T{};
}

template <class T>
KW_THIN void surface_write(T value, cudaSurfaceObject_t surface, int byte, int y, int z,
                           cudaSurfaceBoundaryMode mode) {
  if (void* element = surface_element(surface, byte, y, z, sizeof(T), mode))
    *static_cast<T*>(element) = value;
}

}  // namespace kw_cpu

template <class T>
KW_THIN T tex1Dfetch(cudaTextureObject_t texture, int index) {
  kw_cpu::Texel texel;
  kw_cpu::fetch_texel(texture, index, texel.channels);
  return texel.as<T>();
}
template <class T>
KW_THIN T tex1D(cudaTextureObject_t t, float x) {
  return kw_cpu::sampled<T>(t, 1, x, 0, 0, 0);
}
template <class T>
KW_THIN T tex2D(cudaTextureObject_t t, float x, float y) {
  return kw_cpu::sampled<T>(t, 2, x, y, 0, 0);
}
template <class T>
KW_THIN T tex3D(cudaTextureObject_t t, float x, float y, float z) {
  return kw_cpu::sampled<T>(t, 3, x, y, z, 0);
}
template <class T>
KW_THIN T tex1DLayered(cudaTextureObject_t t, float x, int layer) {
  return kw_cpu::sampled<T>(t, 1, x, 0, 0, layer);
}
template <class T>
KW_THIN T tex2DLayered(cudaTextureObject_t t, float x, float y, int layer) {
  return kw_cpu::sampled<T>(t, 2, x, y, 0, layer);
}
// A cube's faces are layers, in the order +x, -x, +y, -y, +z, -z. Filtering stays within a face.
template <class T>
KW_THIN T texCubemapLayered(cudaTextureObject_t texture, float x, float y, float z, int layer) {
  const int axis = fabsf(x) > fabsf(y) && fabsf(x) > fabsf(z) ? 0 : fabsf(y) > fabsf(z) ? 1 : 2;
  const float major = axis == 0 ? x : axis == 1 ? y : z, sign = major < 0 ? -1 : 1;
  const float s = axis == 0 ? -sign * z : axis == 1 ? x : sign * x, t = axis == 1 ? sign * z : -y;
  return kw_cpu::sampled<T>(texture, 2, (s / fabsf(major) + 1) / 2, (t / fabsf(major) + 1) / 2, 0,
                            6 * layer + 2 * axis + (major < 0));
}
template <class T>
KW_THIN T texCubemap(cudaTextureObject_t texture, float x, float y, float z) {
  return texCubemapLayered<T>(texture, x, y, z, 0);
}
#define KW_THROUGH_POINTER(NAME)                                    \
  template <class T, class... A>                                    \
  KW_THIN void NAME(T* to, cudaTextureObject_t object, A... rest) { \
    *to = NAME<T>(object, rest...);                                 \
  }
KW_THROUGH_POINTER(tex1Dfetch)
KW_THROUGH_POINTER(tex1D)
KW_THROUGH_POINTER(tex2D)
KW_THROUGH_POINTER(tex3D)

#define KW_MODE cudaSurfaceBoundaryMode mode = cudaBoundaryModeTrap
template <class T>
KW_THIN T surf1Dread(cudaSurfaceObject_t s, int x, KW_MODE) {
  return kw_cpu::surface_read<T>(s, x, 0, 0, mode);
}
template <class T>
KW_THIN T surf2Dread(cudaSurfaceObject_t s, int x, int y, KW_MODE) {
  return kw_cpu::surface_read<T>(s, x, y, 0, mode);
}
template <class T>
KW_THIN T surf3Dread(cudaSurfaceObject_t s, int x, int y, int z, KW_MODE) {
  return kw_cpu::surface_read<T>(s, x, y, z, mode);
}
template <class T>
KW_THIN void surf1Dwrite(T value, cudaSurfaceObject_t s, int x, KW_MODE) {
  kw_cpu::surface_write(value, s, x, 0, 0, mode);
}
template <class T>
KW_THIN void surf2Dwrite(T value, cudaSurfaceObject_t s, int x, int y, KW_MODE) {
  kw_cpu::surface_write(value, s, x, y, 0, mode);
}
template <class T>
KW_THIN void surf3Dwrite(T value, cudaSurfaceObject_t s, int x, int y, int z, KW_MODE) {
  kw_cpu::surface_write(value, s, x, y, z, mode);
}
KW_THROUGH_POINTER(surf1Dread)
KW_THROUGH_POINTER(surf2Dread)
KW_THROUGH_POINTER(surf3Dread)
#undef KW_MODE
#undef KW_THROUGH_POINTER

inline cudaChannelFormatDesc cudaCreateChannelDesc(int x, int y, int z, int w,
                                                   cudaChannelFormatKind kind) {
  return {x, y, z, w, kind};
}
inline cudaChannelFormatDesc cudaCreateChannelDescHalf() {
  return {16, 0, 0, 0, cudaChannelFormatKindFloat};
}
template <class T>
cudaChannelFormatDesc cudaCreateChannelDesc() {
  using Channel = typename kw_cpu::ChannelOf<T>::Type;
  const int bits = 8 * sizeof(Channel), count = sizeof(T) / sizeof(Channel);
  return {bits, count > 1 ? bits : 0, count > 2 ? bits : 0, count > 3 ? bits : 0,
          !std::is_integral_v<Channel> ? cudaChannelFormatKindFloat
          : std::is_signed_v<Channel>  ? cudaChannelFormatKindSigned
                                       : cudaChannelFormatKindUnsigned};
}
inline cudaError_t cudaMallocArray(cudaArray_t* array, const cudaChannelFormatDesc* format,
                                   size_t width, size_t height = 0, unsigned flags = 0) {
  return cudaMalloc3DArray(array, format, {width, height, 0}, flags);
}
inline cudaError_t cudaCreateSurfaceObject(cudaSurfaceObject_t* surface,
                                           const cudaResourceDesc* resource) {
  const cudaTextureDesc sampling{};
  return cudaCreateTextureObject(surface, resource, &sampling, nullptr);
}
inline cudaError_t cudaDestroySurfaceObject(cudaSurfaceObject_t surface) {
  return cudaDestroyTextureObject(surface);
}
