// Work that threads do together, for cooperative groups, libcu++ and CUB.
#pragma once

namespace kw_cpu {

KW_THIN int threads_in_block() { return blockDim.x * blockDim.y * blockDim.z; }

// Combines the values of the first `count` lanes of `mask`, in order. With none it gives
// `fallback`.
template <class T, class Op>
KW_THIN T fold_lanes(unsigned mask, T value, int count, Op op, T fallback) {
  const Lanes shown(mask, u64(&value));
  for (unsigned rest = shown.members, i = 0; rest && int(i) < count; rest &= rest - 1, ++i) {
    const T& next = *reinterpret_cast<const T*>(shown.values[__builtin_ctz(rest)]);
    fallback = i ? T(op(fallback, next)) : next;
  }
  warp_barrier(mask);
  return fallback;
}

// One thread's share of a group's copy. It is asynchronous where a GPU's would be: into shared
// memory, and aligned to 4 bytes.
KW_THIN void copy_in_parts(void* to, const void* from, size_t bytes, size_t rank, size_t size,
                           bool may_defer = true) {
  const size_t together = size_t(to) | size_t(from) | bytes | 16, part = together & -together;
  for (size_t at = rank * part; at < bytes; at += size * part) {
    if (may_defer && part >= 4 && __isShared(to) && !__isShared(from))
      async_copy((char*)to + at, (const char*)from + at, part, part);
    else
      for (size_t i = at; i < at + part; ++i) ((char*)to)[i] = ((const char*)from)[i];
  }
}

// Has thread 0 run `work`, which is given a function from a thread's rank to its `own`.
template <class T, class F>
KW_THIN void for_whole_block(T& own, F work) {
  show_operand(&own);
  if (thread_rank() == 0)
    work([](int thread) -> T& { return *static_cast<T*>(operand_of(thread)); });
  block_barrier(0, 0);
}

}  // namespace kw_cpu
