// Ampere's tools, which every later GPU has too: cp.async, ldmatrix and mma.sync. Each has a body
// for the cpu device, so kernels written on these run there unchanged.
#pragma once
#include <kw/numeric.cuh>

namespace kw {

// An f32 in memory that tensor cores take with 10 fraction bits.
struct tf32 {
  float value;
};
KW_INLINE float to_float(tf32 x) { return x.value; }

// A panel is rows of 128 bytes whose 16-byte chunks are permuted by the row, so that eight rows'
// worth of one chunk cover all banks. It is the layout of TMA's 128-byte swizzle.
constexpr int PANEL_ROW_BYTES = 128;
KW_INLINE int panel_offset(int row, int chunk) {
  return row * PANEL_ROW_BYTES + (chunk ^ (row & 7)) * 16;
}

#ifdef KW_CPU
using SharedAddress = unsigned char*;
inline SharedAddress shared_address(const void* pointer) { return (unsigned char*)pointer; }
inline u32 shared_offset(SharedAddress address) { return __cvta_generic_to_shared((char*)address); }
#else
using SharedAddress = u32;
KW_INLINE SharedAddress shared_address(const void* pointer) {
  return u32(__cvta_generic_to_shared(pointer));
}
KW_INLINE u32 shared_offset(SharedAddress address) { return address; }
#endif

// Makes the compiler keep an address whole, so that constants added to it cost no instruction.
KW_INLINE SharedAddress as_base(SharedAddress address) {
#ifndef KW_CPU
  asm("" : "+r"(address));
#endif
  return address;
}

// 16 bytes that are read once: they bypass L1. A hint to prefetch 256 bytes would cost an H200 6%.
KW_INLINE uint4 load_streaming(const void* from) {
#ifdef KW_CPU
  return *static_cast<const uint4*>(from);
#else
  uint4 v;
  asm volatile("ld.global.L1::no_allocate.v4.u32 {%0, %1, %2, %3}, [%4];"
               : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w)
               : "l"(from));
  return v;
#endif
}

// Brings a line into L2. That is safe even while an earlier launch may still write it.
KW_INLINE void prefetch_line(const void* address) {
#ifndef KW_CPU
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
#endif
}

// Brings the 64 bytes number `piece` of a small array into L2, if it has so many. A load that a
// loop waits for would otherwise queue behind all the weights in flight.
template <class T>
KW_INLINE void prefetch_piece(const T* array, u64 count, u32 piece) {
  const u64 first = u64(piece) * (64 / sizeof(T));
  if (first < count) prefetch_line(array + first);
}

// Copies `valid_bytes` (0 to 16) and fills the rest of the 16 with zeros.
KW_INLINE void copy_async(SharedAddress to, const void* from, int valid_bytes) {
#ifdef KW_CPU
  kw_cpu::async_copy(to, from, 16, valid_bytes);
#else
  asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;" ::"r"(to), "l"(from),
               "r"(valid_bytes)
               : "memory");
#endif
}

// All 16 bytes, in fewer instructions.
KW_INLINE void copy_async(SharedAddress to, const void* from) {
#ifdef KW_CPU
  kw_cpu::async_copy(to, from, 16, 16);
#else
  asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16;" ::"r"(to), "l"(from)
               : "memory");
#endif
}

KW_INLINE void commit_copies() {
#ifdef KW_CPU
  kw_cpu::async_commit();
#else
  asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

// Waits until at most PENDING of this thread's committed groups are in flight.
template <int PENDING>
KW_INLINE void wait_for_copies() {
#ifdef KW_CPU
  kw_cpu::async_wait(PENDING);
#else
  asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory");
#endif
}

// Loads four 8 x 8 matrices of 16-bit values. Lane l gives the address of row l % 8 of matrix l /
// 8, and receives columns 2(l % 4) and 2(l % 4) + 1 of row l / 4 of each, or of its transpose.
template <bool TRANSPOSE>
KW_INLINE void load_matrices(u32 (&to)[4], SharedAddress row) {
#ifdef KW_CPU
  struct Operand {
    u32* to;
    const u16* row;
  } mine{to, (const u16*)row};
  if ((size_t)row % 16) kw_cpu::fault("misaligned address in ldmatrix");
  kw_cpu::warp_collective(~0u, &mine, [](void* const(&lanes)[32]) {
    for (int lane = 0; lane < 32; ++lane) {
      for (int matrix = 0; matrix < 4; ++matrix) {
        auto at = [&](int r, int c) -> u32 {
          return ((Operand*)lanes[8 * matrix + (TRANSPOSE ? c : r)])->row[TRANSPOSE ? r : c];
        };
        ((Operand*)lanes[lane])->to[matrix] =
            at(lane / 4, lane % 4 * 2) | at(lane / 4, lane % 4 * 2 + 1) << 16;
      }
    }
  });
#else
  if constexpr (TRANSPOSE) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                 : "r"(row)
                 : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                 : "r"(row)
                 : "memory");
  }
#endif
}

// d[16 x 8] += a[16 x K] b[K x 8] in f32, where K is 32 bytes of T. With g = lane / 4 and
// u = lane % 4: a[j] is row g + 8(j & 1), word u + 4(j >> 1); b0 and b1 are column g, words u and
// u + 4; d[i] is row g + 8(i >> 1), column 2u + (i & 1).
template <class T>
KW_INLINE void mma(float* d, const u32 (&a)[4], u32 b0, u32 b1) {
#ifdef KW_CPU
  struct Operand {
    float* d;
    u32 words[6];
  } mine{d, {a[0], a[1], a[2], a[3], b0, b1}};
  kw_cpu::warp_collective(~0u, &mine, [](void* const(&lanes)[32]) {
    constexpr int PER_WORD = 4 / sizeof(T), K = 8 * PER_WORD;
    float rows[24][K];  // A's 16 rows, then B's 8 columns
    for (int lane = 0; lane < 32; ++lane) {
      for (int j = 0; j < 6; ++j) {
        const u32 word = ((Operand*)lanes[lane])->words[j] & (is_same<T, tf32> ? 0xffffe000 : ~0u);
        float* to = rows[lane / 4 + (j < 4 ? 8 * (j & 1) : 16)] +
                    PER_WORD * (lane % 4 + 4 * (j < 4 ? j >> 1 : j - 4));
        for (int e = 0; e < PER_WORD; ++e) to[e] = to_float(((const T*)&word)[e]);
      }
    }
    for (int lane = 0; lane < 32; ++lane) {
      for (int i = 0; i < 4; ++i) {
        float sum = 0;
        for (int k = 0; k < K; ++k)
          sum += rows[lane / 4 + 8 * (i >> 1)][k] * rows[16 + lane % 4 * 2 + (i & 1)][k];
        ((Operand*)lanes[lane])->d[i] += sum;
      }
    }
  });
#else
#define KW_MMA(SHAPE, TYPE)                                             \
  asm("mma.sync.aligned." SHAPE ".row.col.f32." TYPE "." TYPE           \
      ".f32 "                                                           \
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])                  \
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1))
  if constexpr (is_same<T, f16>)
    KW_MMA("m16n8k16", "f16");
  else if constexpr (is_same<T, bf16>)
    KW_MMA("m16n8k16", "bf16");
  else if constexpr (is_same<T, tf32>)
    KW_MMA("m16n8k8", "tf32");
  else
    KW_MMA("m16n8k32", "e4m3");
#undef KW_MMA
#endif
}

}  // namespace kw
