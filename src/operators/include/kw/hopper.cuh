// Hopper's asynchronous machinery: mbarriers, TMA, clusters and register hand-over.
// The cpu device runs them all, given a tier of sm_90.
#pragma once
#include <kw/mma.cuh>

namespace kw {

// Pass by value, as `const __grid_constant__`.
struct alignas(128) TensorMap {
  u64 opaque[16];
};

constexpr int WARPGROUP_THREADS = 128;

// A value that is the same in every lane, told to the compiler. It then keeps it, and what follows
// from it, in the uniform registers that wgmma's descriptors and TMA's operands must be in.
template <class T>
KW_INLINE T uniform(T value) {
  return __shfl_sync(~0u, value, 0);
}
KW_INLINE int warp_index() { return uniform(int(threadIdx.x / 32)); }

// True in one lane of a converged warp.
KW_INLINE bool elect_one() {
  u32 elected;
  asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.u32 %0, 1, 0, p; }"
               : "=r"(elected));
  return elected;
}

// The start of dynamic shared memory, at the 1024 bytes that swizzled panels need.
KW_INLINE SharedAddress aligned_dynamic_shared() {
  extern __shared__ __align__(1024) u8 dynamic_shared[];
#ifdef KW_CPU
  return shared_address(dynamic_shared);
#else
  return uniform(shared_address(dynamic_shared));
#endif
}

// For plain loads and stores, so many bytes into it.
template <class T>
KW_INLINE T* shared_at(int offset) {
  extern __shared__ __align__(1024) u8 dynamic_shared[];
  return reinterpret_cast<T*>(dynamic_shared + offset);
}

template <int REGISTERS>
KW_INLINE void release_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(REGISTERS));
}
template <int REGISTERS>
KW_INLINE void claim_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(REGISTERS));
}

// Division by a number that the host knows, in a few instructions. Both are under 2^31.
struct Divisor {
  u64 reciprocal;  // 2^62 / value, rounded up
  u32 value;
  KW_INLINE u32 quotient(u32 of) const { return __umul64hi(u64(of) << 2, reciprocal); }
};

// Named barriers, 1 to 15.
KW_INLINE void named_sync(int id, int threads) {
  asm volatile("bar.sync %0, %1;" ::"r"(id), "r"(threads) : "memory");
}
KW_INLINE void named_arrive(int id, int threads) {
  asm volatile("bar.arrive %0, %1;" ::"r"(id), "r"(threads) : "memory");
}

KW_INLINE void cluster_sync() {
  asm volatile("barrier.cluster.arrive;\nbarrier.cluster.wait;" ::: "memory");
}
// The same meeting, without making earlier writes visible.
KW_INLINE void cluster_meet() {
  asm volatile("barrier.cluster.arrive.relaxed;\nbarrier.cluster.wait;" ::: "memory");
}
// Its two halves, for work in between.
KW_INLINE void cluster_arrive() { asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory"); }
KW_INLINE void cluster_wait() { asm volatile("barrier.cluster.wait;" ::: "memory"); }

// Lets TMA and wgmma see this thread's ordinary writes to shared memory.
KW_INLINE void fence_async_shared() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

struct Barrier {
  static constexpr int BYTES = 8;
  SharedAddress address;

  KW_INLINE void init(int arrivals) const {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(address), "r"(arrivals)
                 : "memory");
  }
  static KW_INLINE void publish_inits() {
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
  }

  KW_INLINE void arrive() const {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(address) : "memory");
  }

  // Arrives at the same barrier in another block of the cluster.
  KW_INLINE void arrive_at(int rank) const {
    asm volatile(
        "{ .reg .b32 remote; mapa.shared::cluster.u32 remote, %0, %1;\n"
        "mbarrier.arrive.shared::cluster.b64 _, [remote]; }" ::"r"(address),
        "r"(rank)
        : "memory");
  }

  // Arrives, and holds the phase open until TMA has delivered this many bytes.
  KW_INLINE void expect(int bytes) const {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(address), "r"(bytes)
                 : "memory");
  }

  // Waits for the phase with this parity to end. A wrong count traps instead of hanging. `brkpt` is
  // the same instruction as `trap`, but ptxas sees no exit in it, so the loops around stay uniform.
  KW_INLINE void wait(u32 parity) const {
    asm volatile(
        "{ .reg .pred p; .reg .u32 tries;\n"
        "mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1; @p bra DONE;\n"
        "mov.u32 tries, 0;\n"
        "AGAIN: add.u32 tries, tries, 1; setp.ge.u32 p, tries, 0x4000000; @p brkpt;\n"
        "mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1; @!p bra AGAIN;\n"
        "DONE: }" ::"r"(address),
        "r"(parity)
        : "memory");
  }
};

// A place in a ring of buffers that a producer fills and consumers empty. Each role keeps its own.
template <int COUNT>
struct Ring {
  static constexpr int BARRIER_BYTES = 2 * COUNT * Barrier::BYTES;
  SharedAddress barriers;
  int stage = 0;
  u32 phase = 0;

  KW_INLINE Barrier full() const { return {barriers + stage * Barrier::BYTES}; }
  KW_INLINE Barrier empty() const { return {barriers + (COUNT + stage) * Barrier::BYTES}; }

  // Call from one elected thread: several lanes would take turns, with a fence each.
  // `readers` is how many arrivals empty a stage, and `writers` how many fill it.
  KW_INLINE void init(int readers, int writers = 1) const {
#pragma unroll
    for (int i = 0; i < COUNT; ++i)
      Ring{barriers, i}.full().init(writers), Ring{barriers, i}.empty().init(readers);
  }

  KW_INLINE void wait_until_full() const { full().wait(phase); }
  KW_INLINE void wait_until_empty() const { empty().wait(phase ^ 1); }
  KW_INLINE void advance() {
    if (++stage == COUNT) stage = 0, phase ^= 1;
  }
};

KW_INLINE void prefetch(const TensorMap& map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
}

// Loads a box, with coordinates innermost first. With BLOCKS above 1, every block of the cluster
// gets it at the same address, and its bytes count on each one's barrier.
template <int BLOCKS = 1>
KW_INLINE void tma_load(SharedAddress to, const TensorMap& map, Barrier barrier, int x, int y,
                        int z) {
  if constexpr (BLOCKS == 1) {
    asm volatile(
        "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, "
        "{%3, %4, %5}], [%2];" ::"r"(to),
        "l"(&map), "r"(barrier.address), "r"(x), "r"(y), "r"(z)
        : "memory");
  } else {
    asm volatile(
        "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
        ".multicast::cluster [%0], [%1, {%3, %4, %5}], [%2], %6;" ::"r"(to),
        "l"(&map), "r"(barrier.address), "r"(x), "r"(y), "r"(z), "h"(u16((1 << BLOCKS) - 1))
        : "memory");
  }
}

// The same for a box that no other block reads: it is the first to leave L2. Any cache hint slows
// a box that several blocks read together, by up to a third on an H100.
KW_INLINE void tma_load_once(SharedAddress to, const TensorMap& map, Barrier barrier, int x, int y,
                             int z) {
  asm volatile(
      "{ .reg .b64 policy; createpolicy.fractional.L2::evict_first.b64 policy;\n"
      "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint "
      "[%0], [%1, {%3, %4, %5}], [%2], policy; }" ::"r"(to),
      "l"(&map), "r"(barrier.address), "r"(x), "r"(y), "r"(z)
      : "memory");
}

KW_INLINE void tma_load(SharedAddress to, const TensorMap& map, Barrier barrier, int x, int y,
                        int z, int w) {
  asm volatile(
      "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%3, "
      "%4, %5, %6}], [%2];" ::"r"(to),
      "l"(&map), "r"(barrier.address), "r"(x), "r"(y), "r"(z), "r"(w)
      : "memory");
}

// Stores a box, clipped to the tensor, as a group of its own.
KW_INLINE void tma_store(const TensorMap& map, SharedAddress from, int x, int y, int z) {
  asm volatile(
      "cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%0, {%2, %3, %4}], "
      "[%1];\ncp.async.bulk.commit_group;" ::"l"(&map),
      "r"(from), "r"(x), "r"(y), "r"(z)
      : "memory");
}

KW_INLINE void tma_store(const TensorMap& map, SharedAddress from, int x, int y, int z, int w) {
  asm volatile(
      "cp.async.bulk.tensor.4d.global.shared::cta.bulk_group [%0, {%2, %3, %4, %5}], "
      "[%1];\ncp.async.bulk.commit_group;" ::"l"(&map),
      "r"(from), "r"(x), "r"(y), "r"(z), "r"(w)
      : "memory");
}

// Adds a box to the tensor, in its own type.
KW_INLINE void tma_add(const TensorMap& map, SharedAddress from, int x, int y, int z) {
  asm volatile(
      "cp.reduce.async.bulk.tensor.3d.global.shared::cta.add.bulk_group [%0, {%2, %3, %4}], "
      "[%1];\ncp.async.bulk.commit_group;" ::"l"(&map),
      "r"(from), "r"(x), "r"(y), "r"(z)
      : "memory");
}

// Loads contiguous bytes, a multiple of 16.
KW_INLINE void bulk_load(SharedAddress to, const void* from, int bytes, Barrier barrier) {
  asm volatile(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::
          "r"(to),
      "l"(from), "r"(bytes), "r"(barrier.address)
      : "memory");
}

// Adds contiguous floats to device memory, each atomically, as a group of stores of its own.
KW_INLINE void bulk_add(float* to, SharedAddress from, int bytes) {
  asm volatile(
      "cp.reduce.async.bulk.global.shared::cta.bulk_group.add.f32 [%0], [%1], %2;\n"
      "cp.async.bulk.commit_group;" ::"l"(to),
      "r"(from), "r"(bytes)
      : "memory");
}

// Waits until at most PENDING of this thread's stores have yet to read their shared memory.
template <int PENDING>
KW_INLINE void wait_for_store_reads() {
  asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(PENDING) : "memory");
}

// Where a byte of a TMA box lies, if the box is swizzled at its own width.
template <int ROW_BYTES>
KW_INLINE int swizzled(int plain) {
  return plain ^ ((plain >> 7) & (ROW_BYTES / 16 - 1)) << 4;
}

// Writes a warp's 16 rows by COLUMNS (16, 32 or 64) accumulators, packed in pairs of 16 bits, in
// the layout of a TMA box that is swizzled at its own width. With TURNED, each of their 8 x 8
// blocks is transposed in its place.
template <int COLUMNS, bool TURNED = false>
KW_INLINE void stage_rows(SharedAddress box, const u32* pairs) {
  constexpr int ROW_BYTES = 2 * COLUMNS;
  const int lane = threadIdx.x % 32;
#pragma unroll
  for (int step = 0; step < COLUMNS / 16; ++step) {
    const u32* d = pairs + 4 * step;
    const SharedAddress to =
        box + swizzled<ROW_BYTES>(lane % 16 * ROW_BYTES + (2 * step + lane / 16) * 16);
    if constexpr (TURNED)
      asm volatile(
          "stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(to),
          "r"(d[0]), "r"(d[1]), "r"(d[2]), "r"(d[3])
          : "memory");
    else
      asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(to),
                   "r"(d[0]), "r"(d[1]), "r"(d[2]), "r"(d[3])
                   : "memory");
  }
}

// The same for COLUMNS (8, 16 or 32) accumulators of 32 bits.
template <int COLUMNS>
KW_INLINE void stage_wide_rows(SharedAddress box, const u32* words) {
  constexpr int ROW_BYTES = 4 * COLUMNS;
  const int lane = threadIdx.x % 32;
#pragma unroll
  for (int i = 0; i < COLUMNS / 4; ++i) {
    const int plain = (i % 2 * 8 + lane / 4) * ROW_BYTES + i / 2 * 32 + lane % 4 * 8;
    asm volatile("st.shared.v2.u32 [%0], {%1, %2};" ::"r"(box + swizzled<ROW_BYTES>(plain)),
                 "r"(words[2 * i]), "r"(words[2 * i + 1])
                 : "memory");
  }
}

// A warp's way out for results: a small ring of boxes of 16 rows, which TMA stores from.
template <class T, int COLUMNS, int BYTES, bool ADDS = false, bool TURNED = false>
struct Staging {
  static constexpr int BOX_BYTES = 16 * COLUMNS * sizeof(T), BOXES = greater(1, BYTES / BOX_BYTES);
  SharedAddress boxes;
  u32 next = 0;

  // `at` is what `tma_store` takes after the box.
  template <class... Place>
  KW_INLINE void store(const u32* words, const TensorMap& map, Place... at) {
    const SharedAddress box = boxes + next++ % BOXES * BOX_BYTES;
    if (elect_one()) wait_for_store_reads<BOXES - 1>();
    __syncwarp();
    if constexpr (sizeof(T) == 4)
      stage_wide_rows<COLUMNS>(box, words);
    else
      stage_rows<COLUMNS, TURNED>(box, words);
    fence_async_shared();
    __syncwarp();
    if constexpr (ADDS) {
      if (elect_one()) tma_add(map, box, at...);
    } else if (elect_one()) {
      tma_store(map, box, at...);
    }
  }

  template <class... Place>
  KW_INLINE void store(const float (&values)[COLUMNS / 2], const TensorMap& map, Place... at) {
    u32 pairs[COLUMNS / 4];
#pragma unroll
    for (int i = 0; i < COLUMNS / 4; ++i) pairs[i] = pack2<T>(values[2 * i], values[2 * i + 1]);
    store(pairs, map, at...);
  }

  // Shared memory must outlast the stores that read it.
  KW_INLINE void drain() const {
    if (elect_one()) wait_for_store_reads<0>();
  }
};

}  // namespace kw
