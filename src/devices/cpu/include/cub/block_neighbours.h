// CUB's primitives that hold each of a block's items against its neighbour, and its histogram.
#pragma once

namespace cub {

// The item before each thread's first, or with a `side` of 1 the one after its last. The thread at
// the block's edge gets its own.
template <class T, int ITEMS>
KW_THIN T kw_neighbour(const T (&items)[ITEMS], int side) {
  T shown = items[side < 0 ? ITEMS - 1 : 0];
  kw_cpu::show_operand(&shown);
  const int other = std::clamp(kw_cpu::thread_rank() + side, 0, kw_cpu::threads_in_block() - 1);
  const T found = *static_cast<T*>(kw_cpu::operand_of(other));
  kw_cpu::block_barrier(0, 0);
  return found;
}

// Sets each result to `pair(item, neighbour, place)`. `beyond` is what lies past the block's edge;
// without it, the item at that edge gets `lone(item)`.
template <int SIDE, class T, int ITEMS, class R, class Pair, class Lone, class... Beyond>
KW_THIN void kw_each_with_neighbour(const T (&items)[ITEMS], R (&results)[ITEMS], Pair pair,
                                    Lone lone, Beyond... beyond) {
  T outer = kw_neighbour(items, SIDE);
  const int rank = kw_cpu::thread_rank();
  const bool at_edge = rank == (SIDE < 0 ? 0 : kw_cpu::threads_in_block() - 1);
  if (at_edge) ((outer = beyond), ...);
  // In this order, the results may overwrite the items.
  for (int step = 0; step < ITEMS; ++step) {
    const int i = SIDE < 0 ? ITEMS - 1 - step : step;
    const bool is_outer = step == ITEMS - 1;
    results[i] = is_outer && at_edge && !sizeof...(beyond)
                     ? R(lone(items[i]))
                     : R(pair(items[i], is_outer ? outer : items[i + SIDE], rank * ITEMS + i));
  }
}

template <class T, int X, int Y = 1, int Z = 1>
struct BlockDiscontinuity : KwCollective {
  using KwCollective::KwCollective;
  template <class Op>
  static KW_THIN bool kw_differ(Op op, const T& a, const T& b, int place_of_b) {
    if constexpr (std::is_invocable_v<Op, T, T, int>)
      return op(a, b, place_of_b);
    else
      return op(a, b);
  }
  template <int ITEMS, class Flag, class Op, class... Before>
  KW_THIN void FlagHeads(Flag (&flags)[ITEMS], T (&items)[ITEMS], Op op, Before... before) {
    kw_each_with_neighbour<-1>(
        items, flags, [&](T own, T other, int place) { return kw_differ(op, other, own, place); },
        [](T) { return 1; }, before...);
  }
  template <int ITEMS, class Flag, class Op, class... After>
  KW_THIN void FlagTails(Flag (&flags)[ITEMS], T (&items)[ITEMS], Op op, After... after) {
    kw_each_with_neighbour<1>(
        items, flags,
        [&](T own, T other, int place) { return kw_differ(op, own, other, place + 1); },
        [](T) { return 1; }, after...);
  }
  template <int ITEMS, class Flag, class Op>
  KW_THIN void FlagHeadsAndTails(Flag (&heads)[ITEMS], Flag (&tails)[ITEMS], T (&items)[ITEMS],
                                 Op op) {
    FlagHeads(heads, items, op), FlagTails(tails, items, op);
  }
};

template <class T, int X, int Y = 1, int Z = 1>
struct BlockAdjacentDifference : KwCollective {
  using KwCollective::KwCollective;
  template <int ITEMS, class R, class Op, class... Before>
  KW_THIN void SubtractLeft(T (&items)[ITEMS], R (&results)[ITEMS], Op op, Before... before) {
    kw_each_with_neighbour<-1>(
        items, results, [&](T own, T other, int) { return op(own, other); },
        [](T own) { return own; }, before...);
  }
  template <int ITEMS, class R, class Op, class... After>
  KW_THIN void SubtractRight(T (&items)[ITEMS], R (&results)[ITEMS], Op op, After... after) {
    kw_each_with_neighbour<1>(
        items, results, [&](T own, T other, int) { return op(own, other); },
        [](T own) { return own; }, after...);
  }
};

enum BlockHistogramAlgorithm { BLOCK_HISTO_SORT, BLOCK_HISTO_ATOMIC };

template <class T, int X, int ITEMS, int BINS, BlockHistogramAlgorithm = BLOCK_HISTO_SORT,
          int Y = 1, int Z = 1>
struct BlockHistogram : KwCollective {
  using KwCollective::KwCollective;
  template <class Count>
  KW_THIN void InitHistogram(Count* bins) {
    for (int i = kw_cpu::thread_rank(); i < BINS; i += X * Y * Z) bins[i] = 0;
  }
  template <class Count>
  KW_THIN void Composite(T (&items)[ITEMS], Count* bins) {
    for (const T& item : items) atomicAdd(bins + item, Count(1));
  }
  template <class Count>
  KW_THIN void Histogram(T (&items)[ITEMS], Count* bins) {
    InitHistogram(bins);
    kw_cpu::block_barrier(0, 0);
    Composite(items, bins);
  }
};

}  // namespace cub
