// Warpgroup matrix multiplication (sm_90a): d[64 x N] += a[64 x K] b[K x N] in f32, K being 32
// bytes. With w the warp within the warpgroup, g = lane / 4 and u = lane % 4, d[i] is row 16w + g +
// 8((i >> 1) & 1) and column 8(i >> 2) + 2u + (i & 1).
#pragma once
#include <kw/hopper.cuh>
#include <kw/wgmma_widths.cuh>

namespace kw {

// Descriptors of operands in panels (see mma.cuh). Adding n moves one by 16n bytes.
// K-major: a panel row is one m or n, with 128 bytes of k. A k-step adds 2.
KW_INLINE u64 k_major_descriptor(SharedAddress panel) {
  return 0x4000004000010000ull | (shared_offset(panel) & 0x3ffff) >> 4;
}
// MN-major, 16-bit only: a panel row is one k, with 64 of m or n. A k-step adds 128.
KW_INLINE u64 mn_major_descriptor(SharedAddress panel, int panel_bytes) {
  return 0x4000004000000000ull | u32(panel_bytes >> 4) << 16 |
         (shared_offset(panel) & 0x3ffff) >> 4;
}
// The address field never carries into the high word, so this spares the 64-bit addition.
KW_INLINE u64 advanced(u64 descriptor, u32 by) {
  return (descriptor & 0xffffffff00000000ull) | (u32(descriptor) + by);
}

// The compiler does not know that wgmma writes registers later. This keeps it from moving their
// uses.
template <int COUNT>
KW_INLINE void pin(float (&sums)[COUNT]) {
#pragma unroll
  for (int i = 0; i < COUNT; ++i) asm volatile("" : "+f"(sums[i])::"memory");
}
template <int COUNT>
KW_INLINE void pin(u32 (&words)[COUNT]) {
#pragma unroll
  for (int i = 0; i < COUNT; ++i) asm volatile("" : "+r"(words[i])::"memory");
}
template <class T, int ROWS, int COUNT>
KW_INLINE void pin(T (&rows)[ROWS][COUNT]) {
#pragma unroll
  for (auto& row : rows) pin(row);
}

// Before the first wgmma, and whenever ordinary code has touched its registers.
template <class... Registers>
KW_INLINE void wgmma_fence(Registers&... registers) {
  (pin(registers), ...);
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}
KW_INLINE void wgmma_commit() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }
// Waits until at most PENDING groups are in flight. Name the registers that are then ready.
template <int PENDING, class... Registers>
KW_INLINE void wgmma_wait(Registers&... registers) {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(PENDING) : "memory");
  (pin(registers), ...);
}

template <int N>
struct Wgmma;

#define KW_ISSUE(N, KIND, KEEP, OPERANDS, TRANSPOSES, ...)                  \
  asm volatile("{ .reg .pred keep; setp.ne.b32 keep, %" #KEEP               \
               ", 0;\n"                                                     \
               "wgmma.mma_async.sync.aligned.m64n" #N KIND " {" KW_TEXT_##N \
               "}, " OPERANDS ", keep, 1, 1" TRANSPOSES "; }"               \
               : KW_SUMS_##N                                                \
               : __VA_ARGS__)
#define KW_FROM_SHARED(N, KIND, I0, I1, I2, TRANSPOSES)                           \
  KW_ISSUE(N, KIND, I0, "%" #I1 ", %" #I2, TRANSPOSES, "r"(keep), "l"(a), "l"(b), \
           "n"(int(TRANS_A)), "n"(int(TRANS_B)))
#define KW_FROM_REGISTERS(N, KIND, I0, I1, I2, I3, I4, I5, I6)                                   \
  KW_ISSUE(N, KIND, I0, "{%" #I1 ", %" #I2 ", %" #I3 ", %" #I4 "}, %" #I5, ", %" #I6, "r"(keep), \
           "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b), "n"(int(TRANS_B)))
#define KW_WIDTH(N, I0, I1, I2, I3, I4, I5, I6)                                               \
  template <>                                                                                 \
  struct Wgmma<N> {                                                                           \
    template <class T, bool TRANS_A, bool TRANS_B>                                            \
    static KW_INLINE void shared(float* d, u64 a, u64 b, int keep) {                          \
      if constexpr (is_same<T, f16>)                                                          \
        KW_FROM_SHARED(N, "k16.f32.f16.f16", I0, I1, I2, ", %" #I3 ", %" #I4);                \
      if constexpr (is_same<T, bf16>)                                                         \
        KW_FROM_SHARED(N, "k16.f32.bf16.bf16", I0, I1, I2, ", %" #I3 ", %" #I4);              \
      if constexpr (is_same<T, tf32>) KW_FROM_SHARED(N, "k8.f32.tf32.tf32", I0, I1, I2, "");  \
      if constexpr (is_same<T, e4m3>) KW_FROM_SHARED(N, "k32.f32.e4m3.e4m3", I0, I1, I2, ""); \
    }                                                                                         \
    template <class T, bool TRANS_B>                                                          \
    static KW_INLINE void registers(float* d, const u32* a, u64 b, int keep) {                \
      if constexpr (is_same<T, f16>)                                                          \
        KW_FROM_REGISTERS(N, "k16.f32.f16.f16", I0, I1, I2, I3, I4, I5, I6);                  \
      if constexpr (is_same<T, bf16>)                                                         \
        KW_FROM_REGISTERS(N, "k16.f32.bf16.bf16", I0, I1, I2, I3, I4, I5, I6);                \
    }                                                                                         \
  };
KW_EACH_WIDTH(KW_WIDTH)
#undef KW_WIDTH
#undef KW_FROM_REGISTERS
#undef KW_FROM_SHARED
#undef KW_ISSUE

// Both operands in shared memory. Without `accumulate`, d is overwritten.
template <class T, int N, bool A_MN_MAJOR = false, bool B_MN_MAJOR = false>
KW_INLINE void wgmma(float (&d)[N / 2], u64 a, u64 b, bool accumulate) {
  static_assert(sizeof(T) == 2 || !(A_MN_MAJOR || B_MN_MAJOR),
                "tf32 and fp8 operands must be K-major");
  Wgmma<N>::template shared<T, A_MN_MAJOR, B_MN_MAJOR>(d, a, b, accumulate);
}

// A in four registers, laid out as for mma.sync. 16-bit only.
template <class T, int N, bool B_MN_MAJOR = false>
KW_INLINE void wgmma_from_registers(float (&d)[N / 2], const u32* a, u64 b, bool accumulate) {
  static_assert(sizeof(T) == 2);
  Wgmma<N>::template registers<T, B_MN_MAJOR>(d, a, b, accumulate);
}

}  // namespace kw
