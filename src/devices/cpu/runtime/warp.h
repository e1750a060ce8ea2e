// Barriers, shuffles, votes and warp reductions.
#pragma once

inline void __syncthreads() { kw_cpu::block_barrier(0); }
inline int __syncthreads_count(int vote) { return kw_cpu::block_barrier(vote); }
inline int __syncthreads_or(int vote) { return kw_cpu::block_barrier(vote) != 0; }
inline int __syncthreads_and(int vote) { return kw_cpu::block_barrier(!vote) == 0; }
inline void __syncwarp(unsigned mask = ~0u) {
  kw_cpu::warp_collective(mask, nullptr, [](void* const (&)[32]) {});
}
// Divergence is not modelled: every lane that has not exited counts as active.
inline unsigned __activemask() { return kw_cpu::live_lanes(); }

namespace kw_cpu {

// A lane outside the mask gives poison, where hardware gives an undefined value.
template <class T> T shuffle(unsigned mask, T value, int source) {
  struct Operand { T value, result; int source; } mine{value, value, source};
  warp_collective(mask, &mine, [](void* const (&lanes)[32]) {
    for (void* operand : lanes) {
      Operand* lane = static_cast<Operand*>(operand);
      if (!lane) continue;
      if (lanes[lane->source]) lane->result = static_cast<Operand*>(lanes[lane->source])->value;
      else memset((void*)&lane->result, 0xff, sizeof(T));
    }
  });
  return mine.result;
}

// Folds every lane's value into each lane's result: result = step(result, own, other, other's lane).
template <class R, class T> R fold(unsigned mask, T value, R start, R (*step)(R, T, T, int)) {
  struct Operand { T value; R result; R (*step)(R, T, T, int); } mine{value, start, step};
  warp_collective(mask, &mine, [](void* const (&lanes)[32]) {
    for (void* operand : lanes) {
      Operand* lane = static_cast<Operand*>(operand);
      for (int other = 0; lane && other < 32; ++other) {
        if (!lanes[other]) continue;
        lane->result = lane->step(lane->result, lane->value, static_cast<Operand*>(lanes[other])->value, other);
      }
    }
  });
  return mine.result;
}

}  // namespace kw_cpu

template <class T> T __shfl_sync(unsigned mask, T value, int source, int width = 32) {
  return kw_cpu::shuffle(mask, value, (kw_cpu::lane() & -width) | (source & (width - 1)));
}
template <class T> T __shfl_up_sync(unsigned mask, T value, unsigned delta, int width = 32) {
  const int lane = kw_cpu::lane();
  return kw_cpu::shuffle(mask, value, unsigned(lane % width) >= delta ? lane - delta : lane);
}
template <class T> T __shfl_down_sync(unsigned mask, T value, unsigned delta, int width = 32) {
  const int lane = kw_cpu::lane();
  return kw_cpu::shuffle(mask, value, lane % width + delta < unsigned(width) ? lane + delta : lane);
}
template <class T> T __shfl_xor_sync(unsigned mask, T value, int bits, int width = 32) {
  const int lane = kw_cpu::lane(), source = lane ^ (bits & 31);
  return kw_cpu::shuffle(mask, value, source / width > lane / width ? lane : source);
}

inline unsigned __ballot_sync(unsigned mask, int vote) {
  return kw_cpu::fold<unsigned, bool>(mask, vote, 0, [](unsigned r, bool, bool v, int lane) { return r | unsigned(v) << lane; });
}
inline int __any_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote) != 0; }
inline int __all_sync(unsigned mask, int vote) { return __ballot_sync(mask, !vote) == 0; }
template <class T> unsigned __match_any_sync(unsigned mask, T value) {
  return kw_cpu::fold<unsigned, T>(mask, value, 0, [](unsigned r, T own, T v, int lane) { return r | unsigned(own == v) << lane; });
}

#define KW_REDUCE(NAME, START, STEP)                                                         \
  template <class T> T __reduce_##NAME##_sync(unsigned mask, T value) {                      \
    return kw_cpu::fold<T, T>(mask, value, START, [](T r, T, T v, int) -> T { return STEP; }); \
  }
KW_REDUCE(add, 0, r + v)
KW_REDUCE(min, value, v < r ? v : r)
KW_REDUCE(max, value, v > r ? v : r)
KW_REDUCE(and, value, r & v)
KW_REDUCE(or, 0, r | v)
KW_REDUCE(xor, 0, r ^ v)
#undef KW_REDUCE
