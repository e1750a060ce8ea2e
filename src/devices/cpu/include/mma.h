// WMMA. An accumulator's elements lie where Ampere and Hopper put them; those of A and B, whose
// places no GPU promises either, are dealt out row by row.
#pragma once
#include "cuda_bf16.h"

namespace nvcuda::wmma {

struct row_major;
struct col_major;
struct matrix_a;
struct matrix_b;
struct accumulator;
namespace precision {
struct tf32;
}
// These are declared for the libraries that name them. A product of them is refused.
namespace experimental {
namespace precision {
struct u4;
struct s4;
struct b1;
}  // namespace precision
enum bmmaBitOp { bmmaBitOpXOR = 1, bmmaBitOpAND };
enum bmmaAccumulateOp { bmmaAccumulateOpPOPC = 1 };
}  // namespace experimental
enum layout_t { mem_row_major, mem_col_major };

inline float __float_to_tf32(float x) {
  return __uint_as_float(kw_cpu::encode(x, kw_cpu::Format::TF32, kw_cpu::NEAREST_AWAY));
}

template <class Use, int M, int N, int K, class T, class Layout = void>
struct fragment {
  using element_type = T;
  using storage_element_type = std::conditional_t<std::is_same_v<T, precision::tf32>, float, T>;
  static constexpr bool SUMS = std::is_same_v<Use, accumulator>;
  static constexpr int ROWS = std::is_same_v<Use, matrix_b> ? K : M,
                       COLUMNS = std::is_same_v<Use, matrix_a> ? K : N;
  enum { num_elements = ROWS * COLUMNS / 32, num_storage_elements = num_elements };
  storage_element_type x[num_elements];

  static constexpr int row_of(int lane, int i) {
    return SUMS ? lane / 4 + i / 2 % (ROWS / 8) * 8 : (lane * num_elements + i) / COLUMNS;
  }
  static constexpr int column_of(int lane, int i) {
    return SUMS ? lane % 4 * 2 + i % 2 + i / 2 / (ROWS / 8) * 8
                : (lane * num_elements + i) % COLUMNS;
  }
};

#define KW_NARROW(NAME, BITS)                                                                   \
  template <class Use, int M, int N, int K, class Layout>                                       \
  struct fragment<Use, M, N, K, experimental::precision::NAME, Layout> {                        \
    using storage_element_type = int;                                                           \
    enum { num_elements = 32 / BITS, num_storage_elements = 1 };                                \
    int x[1];                                                                                   \
  };                                                                                            \
  template <class Use, int M, int N, int K, class Layout>                                       \
  KW_THIN void load_matrix_sync(fragment<Use, M, N, K, experimental::precision::NAME, Layout>&, \
                                const void*, unsigned) {                                        \
    kw_cpu::unsupported("WMMA on elements of less than a byte");                                \
  }
KW_NARROW(u4, 4)
KW_NARROW(s4, 4)
KW_NARROW(b1, 1)
#undef KW_NARROW

namespace detail {

template <class T>
inline double wide(T value) {
  if constexpr (std::is_same_v<T, __half>)
    return __half2float(value);
  else if constexpr (std::is_same_v<T, __nv_bfloat16>)
    return __bfloat162float(value);
  else
    return value;
}

template <class F>
KW_UNWATCHED void unpack(const F& from, int lane, double (&to)[F::ROWS][F::COLUMNS]) {
  for (int i = 0; i < F::num_elements; ++i) {
    double value = wide(from.x[i]);
    if (std::is_same_v<typename F::element_type, precision::tf32>)
      value = __uint_as_float(__float_as_uint(value) & 0xffffe000);
    to[F::row_of(lane, i)][F::column_of(lane, i)] = value;
  }
}

template <class D, class A, class B, class C>
struct Product {
  D* d;
  const A* a;
  const B* b;
  const C* c;

  static KW_UNWATCHED void run(void* const (&lanes)[32]) {
    double a[A::ROWS][A::COLUMNS], b[B::ROWS][B::COLUMNS];
    for (int lane = 0; lane < 32; ++lane) {
      if (!lanes[lane]) kw_cpu::fault("mma_sync needs all 32 lanes, and some have exited");
      unpack(*static_cast<Product*>(lanes[lane])->a, lane, a);
      unpack(*static_cast<Product*>(lanes[lane])->b, lane, b);
    }
    for (int lane = 0; lane < 32; ++lane) {
      const Product& own = *static_cast<Product*>(lanes[lane]);
      for (int i = 0; i < D::num_elements; ++i) {
        double sum = wide(own.c->x[i]);
        for (int k = 0; k < A::COLUMNS; ++k)
          sum += a[D::row_of(lane, i)][k] * b[k][D::column_of(lane, i)];
        if constexpr (std::is_same_v<typename D::element_type, __half>)
          own.d->x[i] = __double2half(sum);
        else
          own.d->x[i] = sum;
      }
    }
  }
};

// The whole warp takes part, so what any lane did before and does after is ordered with it.
template <bool STORES, class F, class T>
KW_THIN void transfer(F& tile, T* memory, size_t stride, bool by_rows) {
  const size_t alignment = !F::SUMS && sizeof(T) == 2 && __isShared(memory) ? 16 : 4;
  kw_cpu::note_access(memory, 0, alignment, false);
  kw_cpu::note_access(memory + stride, 0, alignment, false);
  __syncwarp();
  for (int i = 0, lane = kw_cpu::lane(); i < F::num_elements; ++i) {
    const size_t row = F::row_of(lane, i), column = F::column_of(lane, i);
    T& element = memory[by_rows ? row * stride + column : column * stride + row];
    if constexpr (STORES)
      element = tile.x[i];
    else
      tile.x[i] = element;
  }
  __syncwarp();
}

}  // namespace detail

template <class F>
inline void fill_fragment(F& tile, const typename F::storage_element_type& value) {
  for (auto& element : tile.x) element = value;
}

template <class Use, int M, int N, int K, class T, class Layout>
KW_THIN void load_matrix_sync(
    fragment<Use, M, N, K, T, Layout>& tile,
    const typename fragment<Use, M, N, K, T, Layout>::storage_element_type* from, unsigned stride) {
  static_assert(!std::is_void_v<Layout>, "an accumulator is loaded with a layout");
  detail::transfer<false>(tile, from, stride, std::is_same_v<Layout, row_major>);
}

template <class F>
KW_THIN void load_matrix_sync(F& tile, const typename F::element_type* from, unsigned stride,
                              layout_t layout) {
  detail::transfer<false>(tile, from, stride, layout == mem_row_major);
}

template <class F>
KW_THIN void store_matrix_sync(typename F::element_type* to, const F& tile, unsigned stride,
                               layout_t layout) {
  detail::transfer<true>(tile, to, stride, layout == mem_row_major);
}

template <class D, class A, class B, class C>
KW_THIN void mma_sync(D& d, const A& a, const B& b, const C& c, bool = false) {
  if constexpr (int(A::num_elements) == A::num_storage_elements) {
    detail::Product<D, A, B, C> own{&d, &a, &b, &c};
    kw_cpu::warp_collective(~0u, &own, own.run);
  } else {
    kw_cpu::unsupported("WMMA on elements of less than a byte");
  }
}

template <class... A>
KW_THIN void bmma_sync(A&&...) {
  kw_cpu::unsupported("bmma_sync");
}

}  // namespace nvcuda::wmma
