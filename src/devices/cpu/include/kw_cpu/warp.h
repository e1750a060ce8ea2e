// Barriers, shuffles, votes and warp reductions.
#pragma once

#define KW_LINE int line = __builtin_LINE()
KW_THIN void __syncthreads(KW_LINE) { kw_cpu::block_barrier(0, line); }
KW_THIN int __syncthreads_count(int vote, KW_LINE) { return kw_cpu::block_barrier(vote, line); }
KW_THIN int __syncthreads_or(int vote, KW_LINE) { return kw_cpu::block_barrier(vote, line) != 0; }
KW_THIN int __syncthreads_and(int vote, KW_LINE) { return kw_cpu::block_barrier(!vote, line) == 0; }
KW_THIN void __barrier_sync(unsigned id) { kw_cpu::named_barrier(id, 0, true); }
KW_THIN void __barrier_sync_count(unsigned id, unsigned threads) {
  kw_cpu::named_barrier(id, threads, true);
}
KW_THIN void __syncwarp(unsigned mask = ~0u) { kw_cpu::warp_barrier(mask); }
KW_THIN unsigned __activemask() { return kw_cpu::active_lanes(); }

namespace kw_cpu {

template <class T>
KW_THIN T shuffled(unsigned mask, T value, int source) {
  shuffle(mask, &value, sizeof value, source);
  return value;
}

inline int lane_at(int source, int width) { return (lane() & -width) | (source & (width - 1)); }
inline int lane_above(unsigned delta, int width) {
  return lane() % width + (delta & 31) < unsigned(width) ? lane() + (delta & 31) : lane();
}
inline int lane_below(unsigned delta, int width) {
  return unsigned(lane() % width) >= (delta & 31) ? lane() - (delta & 31) : lane();
}
inline int lane_across(int bits, int width) {
  return (lane() ^ (bits & 31)) / width > lane() / width ? lane() : lane() ^ (bits & 31);
}

// Every lane's value, as one lane sees them.
struct Lanes {
  u64 values[32];
  unsigned members;
  KW_THIN Lanes(unsigned mask, u64 own) { members = gather(mask, own, values); }

  KW_UNWATCHED unsigned equal_to(u64 value) const {
    unsigned found = 0;
    for (int lane = 0; lane < 32; ++lane) found |= unsigned(values[lane] == value) << lane;
    return found & members;
  }

  KW_UNWATCHED u64 combined(Change change) const {
    u64 result = values[__builtin_ctz(members)];
    for (unsigned rest = members & (members - 1); rest; rest &= rest - 1)
      result = change(result, values[__builtin_ctz(rest)], 0);
    return result;
  }
};

}  // namespace kw_cpu

// Narrow integers are promoted, as they are by CUDA's overloads.
#define KW_SHUFFLES_OF(T)                                                           \
  KW_THIN T __shfl_sync(unsigned mask, T value, int source, int width = 32) {       \
    return kw_cpu::shuffled(mask, value, kw_cpu::lane_at(source, width));           \
  }                                                                                 \
  KW_THIN T __shfl_up_sync(unsigned mask, T value, unsigned by, int width = 32) {   \
    return kw_cpu::shuffled(mask, value, kw_cpu::lane_below(by, width));            \
  }                                                                                 \
  KW_THIN T __shfl_down_sync(unsigned mask, T value, unsigned by, int width = 32) { \
    return kw_cpu::shuffled(mask, value, kw_cpu::lane_above(by, width));            \
  }                                                                                 \
  KW_THIN T __shfl_xor_sync(unsigned mask, T value, int bits, int width = 32) {     \
    return kw_cpu::shuffled(mask, value, kw_cpu::lane_across(bits, width));         \
  }
#define KW_LANE_VALUE(T)                                                                 \
  KW_SHUFFLES_OF(T)                                                                      \
  KW_THIN unsigned __match_any_sync(unsigned mask, T value) {                            \
    return kw_cpu::Lanes(mask, kw_cpu::to_word(value)).equal_to(kw_cpu::to_word(value)); \
  }                                                                                      \
  KW_THIN unsigned __match_all_sync(unsigned mask, T value, int* all) {                  \
    const kw_cpu::Lanes lanes(mask, kw_cpu::to_word(value));                             \
    return (*all = lanes.equal_to(kw_cpu::to_word(value)) == lanes.members) ? mask : 0;  \
  }
KW_LANE_VALUE(int)
KW_LANE_VALUE(unsigned)
KW_LANE_VALUE(long)
KW_LANE_VALUE(unsigned long)
KW_LANE_VALUE(long long)
KW_LANE_VALUE(unsigned long long)
KW_LANE_VALUE(float)
KW_LANE_VALUE(double)
#undef KW_LANE_VALUE

KW_THIN unsigned __ballot_sync(unsigned mask, int vote) {
  return kw_cpu::Lanes(mask, vote != 0).equal_to(1);
}
KW_THIN int __any_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote) != 0; }
KW_THIN int __all_sync(unsigned mask, int vote) { return __ballot_sync(mask, !vote) == 0; }
KW_THIN int __uni_sync(unsigned mask, int vote) {
  return kw_cpu::Lanes(mask, vote != 0).equal_to(!vote) == 0;
}

#define KW_REDUCE(NAME, T, CHANGE)                                           \
  KW_THIN T __reduce_##NAME##_sync(unsigned mask, T value) {                 \
    return kw_cpu::Lanes(mask, unsigned(value)).combined(kw_cpu::CHANGE<T>); \
  }
KW_REDUCE(add, int, adding)
KW_REDUCE(min, int, minimising)
KW_REDUCE(max, int, maximising)
KW_REDUCE(add, unsigned, adding)
KW_REDUCE(min, unsigned, minimising)
KW_REDUCE(max, unsigned, maximising)
KW_REDUCE(and, unsigned, anding)
KW_REDUCE(or, unsigned, oring)
KW_REDUCE(xor, unsigned, xoring)
#undef KW_REDUCE
