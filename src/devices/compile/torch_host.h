// The host's side of torch.h: declarations alone, and dispatch macros that take every branch.
#pragma once

#define TORCH_CHECK(...) ((void)0)
#define TORCH_INTERNAL_ASSERT(...) ((void)0)
#define AT_ASSERTM(...) ((void)0)
#define AT_ERROR(...) ((void)0)
#define C10_CUDA_CHECK(...) ((void)(__VA_ARGS__))
#define AT_CUDA_CHECK(...) ((void)(__VA_ARGS__))
#define C10_CUDA_KERNEL_LAUNCH_CHECK() ((void)0)
#define PYBIND11_MODULE(NAME, MODULE) \
  template <class Module>             \
  void kw_bindings(Module MODULE)

namespace c10 {

enum class ScalarType {
  Byte,
  Char,
  Short,
  Int,
  Long,
  Half,
  Float,
  Double,
  Bool,
  BFloat16,
  Float8_e4m3fn,
  Float8_e5m2
};
template <ScalarType TYPE>
struct KwElement;
#define KW_ELEMENT(NAME, T)                        \
  constexpr ScalarType k##NAME = ScalarType::NAME; \
  template <>                                      \
  struct KwElement<k##NAME> {                      \
    using Type = T;                                \
  };
KW_ELEMENT(Byte, uint8_t)
KW_ELEMENT(Char, int8_t)
KW_ELEMENT(Short, int16_t)
KW_ELEMENT(Int, int)
KW_ELEMENT(Long, int64_t)
KW_ELEMENT(Half, Half)
KW_ELEMENT(Float, float)
KW_ELEMENT(Double, double)
KW_ELEMENT(Bool, bool)
KW_ELEMENT(BFloat16, BFloat16)
#undef KW_ELEMENT
constexpr ScalarType kFloat16 = kHalf, kFloat32 = kFloat, kFloat64 = kDouble, kInt32 = kInt,
                     kInt64 = kLong, kUInt8 = kByte, kInt8 = kChar,
                     kFloat8_e4m3fn = ScalarType::Float8_e4m3fn,
                     kFloat8_e5m2 = ScalarType::Float8_e5m2;
using std::optional;

}  // namespace c10

namespace at {

struct Tensor {
  template <class T = void>
  T* data_ptr() const;
  template <class T = void>
  T* mutable_data_ptr() const;
  template <class T = void>
  const T* const_data_ptr() const;
  template <class T>
  T* data() const;
  template <class T, size_t RANK, template <class> class Traits = DefaultPtrTraits>
  PackedTensorAccessor32<T, RANK, Traits> packed_accessor32() const;
  template <class T, size_t RANK, template <class> class Traits = DefaultPtrTraits>
  PackedTensorAccessor64<T, RANK, Traits> packed_accessor64() const;
  template <class T, size_t RANK, template <class> class Traits = DefaultPtrTraits,
            class Index = long>
  PackedTensorAccessor<T, RANK, Traits, Index> packed_accessor() const;
  int64_t size(int64_t axis) const;
  int64_t stride(int64_t axis) const;
  int64_t numel() const;
  int64_t dim() const;
  std::vector<int64_t> sizes() const;
  ScalarType scalar_type() const;
  ScalarType dtype() const;
  Tensor contiguous() const;
  bool is_contiguous() const;
  bool is_cuda() const;
  bool defined() const;
};

namespace cuda {
struct CUDAStream {
  operator cudaStream_t() const;
  cudaStream_t stream() const;
};
CUDAStream getCurrentCUDAStream(int device = -1);
namespace detail {
template <class T, class Index>
TensorInfo<T, Index> getTensorInfo(const Tensor& tensor);
}
}  // namespace cuda

}  // namespace at

#define AT_DISPATCH_CASE(TYPE, ...)                       \
  {                                                       \
    using scalar_t = typename c10::KwElement<TYPE>::Type; \
    __VA_ARGS__();                                        \
  }
#define AT_DISPATCH_SWITCH(TYPE, NAME, ...) [&] { __VA_ARGS__ }()
#define AT_DISPATCH_CASE_FLOATING_TYPES(...) \
  AT_DISPATCH_CASE(c10::kFloat, __VA_ARGS__) AT_DISPATCH_CASE(c10::kDouble, __VA_ARGS__)
#define AT_DISPATCH_CASE_REDUCED_FLOATING_TYPES(...) \
  AT_DISPATCH_CASE(c10::kHalf, __VA_ARGS__) AT_DISPATCH_CASE(c10::kBFloat16, __VA_ARGS__)
#define AT_DISPATCH_CASE_INTEGRAL_TYPES(...) \
  AT_DISPATCH_CASE(c10::kInt, __VA_ARGS__)   \
  AT_DISPATCH_CASE(c10::kLong, __VA_ARGS__)  \
  AT_DISPATCH_CASE(c10::kShort, __VA_ARGS__) \
  AT_DISPATCH_CASE(c10::kChar, __VA_ARGS__) AT_DISPATCH_CASE(c10::kByte, __VA_ARGS__)
#define AT_DISPATCH_CASE_ALL_TYPES(...) \
  AT_DISPATCH_CASE_FLOATING_TYPES(__VA_ARGS__) AT_DISPATCH_CASE_INTEGRAL_TYPES(__VA_ARGS__)

#define KW_DISPATCH(KINDS, TYPE, NAME, ...) [&] { AT_DISPATCH_CASE_##KINDS##_TYPES(__VA_ARGS__) }()
#define KW_DISPATCH1(KINDS, A, TYPE, NAME, ...) \
  [&] {                                         \
    KW_DISPATCH(KINDS, , , __VA_ARGS__);        \
    AT_DISPATCH_CASE(A, __VA_ARGS__)            \
  }()
#define KW_DISPATCH2(KINDS, A, B, TYPE, NAME, ...) \
  [&] {                                            \
    KW_DISPATCH1(KINDS, A, , , __VA_ARGS__);       \
    AT_DISPATCH_CASE(B, __VA_ARGS__)               \
  }()
#define KW_DISPATCH3(KINDS, A, B, C, TYPE, NAME, ...) \
  [&] {                                               \
    KW_DISPATCH2(KINDS, A, B, , , __VA_ARGS__);       \
    AT_DISPATCH_CASE(C, __VA_ARGS__)                  \
  }()
#define AT_DISPATCH_REDUCED_FLOATING_TYPES(...) KW_DISPATCH(REDUCED_FLOATING, __VA_ARGS__)
#define AT_DISPATCH_INTEGRAL_TYPES(...) KW_DISPATCH(INTEGRAL, __VA_ARGS__)
#define AT_DISPATCH_FLOATING_TYPES(...) KW_DISPATCH(FLOATING, __VA_ARGS__)
#define AT_DISPATCH_FLOATING_TYPES_AND_HALF(...) KW_DISPATCH1(FLOATING, c10::kHalf, __VA_ARGS__)
#define AT_DISPATCH_FLOATING_TYPES_AND(...) KW_DISPATCH1(FLOATING, __VA_ARGS__)
#define AT_DISPATCH_FLOATING_TYPES_AND2(...) KW_DISPATCH2(FLOATING, __VA_ARGS__)
#define AT_DISPATCH_FLOATING_TYPES_AND3(...) KW_DISPATCH3(FLOATING, __VA_ARGS__)
#define AT_DISPATCH_INTEGRAL_TYPES_AND(...) KW_DISPATCH1(INTEGRAL, __VA_ARGS__)
#define AT_DISPATCH_ALL_TYPES_AND_HALF(...) KW_DISPATCH1(ALL, c10::kHalf, __VA_ARGS__)
#define AT_DISPATCH_ALL_TYPES(...) KW_DISPATCH(ALL, __VA_ARGS__)
#define AT_DISPATCH_ALL_TYPES_AND(...) KW_DISPATCH1(ALL, __VA_ARGS__)
#define AT_DISPATCH_ALL_TYPES_AND2(...) KW_DISPATCH2(ALL, __VA_ARGS__)
#define AT_DISPATCH_ALL_TYPES_AND3(...) KW_DISPATCH3(ALL, __VA_ARGS__)
#define AT_DISPATCH_INDEX_TYPES(TYPE, NAME, ...) \
  [&] {                                          \
    {                                            \
      using index_t = int;                       \
      __VA_ARGS__();                             \
    }                                            \
    {                                            \
      using index_t = int64_t;                   \
      __VA_ARGS__();                             \
    }                                            \
  }()

// Complex instances are left out.
#define AT_DISPATCH_FLOATING_AND_COMPLEX_TYPES AT_DISPATCH_FLOATING_TYPES
#define AT_DISPATCH_FLOATING_AND_COMPLEX_TYPES_AND1 AT_DISPATCH_FLOATING_TYPES_AND
#define AT_DISPATCH_FLOATING_AND_COMPLEX_TYPES_AND2 AT_DISPATCH_FLOATING_TYPES_AND2
#define AT_DISPATCH_ALL_TYPES_AND_COMPLEX AT_DISPATCH_ALL_TYPES
#define AT_DISPATCH_ALL_TYPES_AND_COMPLEX_AND AT_DISPATCH_ALL_TYPES_AND
#define AT_DISPATCH_ALL_TYPES_AND_COMPLEX_AND2 AT_DISPATCH_ALL_TYPES_AND2
#define AT_DISPATCH_ALL_TYPES_AND_COMPLEX_AND3 AT_DISPATCH_ALL_TYPES_AND3
