// The function objects that CUDA 13 dropped from CUB, and that most older reductions use.
#pragma once
#if __CUDACC_VER_MAJOR__ >= 13 && !defined(KW_CPU)

namespace cub {
// A file's own definition hides one that is only brought in by `using`.
namespace kw_dropped {

#define KW_OPERATOR(NAME, RESULT)                                       \
  struct NAME {                                                         \
    template <class A, class B>                                         \
    __host__ __device__ auto operator()(const A& a, const B& b) const { \
      return RESULT;                                                    \
    }                                                                   \
  };
KW_OPERATOR(Sum, a + b)
KW_OPERATOR(Max, a < b ? b : a)
KW_OPERATOR(Min, b < a ? b : a)
KW_OPERATOR(Equality, a == b)
#undef KW_OPERATOR

}  // namespace kw_dropped
using namespace kw_dropped;
}  // namespace cub

#endif
