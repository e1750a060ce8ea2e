// CUB's primitives for a block.
#pragma once

namespace cub {

enum BlockReduceAlgorithm {
  BLOCK_REDUCE_RAKING_COMMUTATIVE_ONLY,
  BLOCK_REDUCE_RAKING,
  BLOCK_REDUCE_WARP_REDUCTIONS
};
enum BlockScanAlgorithm { BLOCK_SCAN_RAKING, BLOCK_SCAN_RAKING_MEMOIZE, BLOCK_SCAN_WARP_SCANS };
#define KW_TRANSFERS(WHAT)                                                                  \
  WHAT##_DIRECT, WHAT##_STRIPED, WHAT##_VECTORIZE, WHAT##_TRANSPOSE, WHAT##_WARP_TRANSPOSE, \
      WHAT##_WARP_TRANSPOSE_TIMESLICED
enum BlockLoadAlgorithm { KW_TRANSFERS(BLOCK_LOAD) };
enum BlockStoreAlgorithm { KW_TRANSFERS(BLOCK_STORE) };
#undef KW_TRANSFERS

template <class T, int X, BlockReduceAlgorithm HOW = BLOCK_REDUCE_WARP_REDUCTIONS, int Y = 1,
          int Z = 1>
struct BlockReduce : KwCollective {
  using KwCollective::KwCollective;
  // As in CUB, only thread 0 gets the result. Pairs combine first, which keeps a sum's error as
  // small.
  template <class Op>
  KW_THIN T Reduce(T value, Op op, int valid = X * Y * Z) {
    const int count = std::min({valid, X * Y * Z, kw_cpu::threads_in_block()});
    // In CUB, later warps leave their results in the storage, and thread 0 reads them after the
    // only barrier. So storage that is used again without another barrier is a race.
    const bool hands_over = kw_storage && HOW == BLOCK_REDUCE_WARP_REDUCTIONS && count > 32;
    if (hands_over && kw_cpu::thread_rank() == 32) kw_storage->kw_turn = kw_cpu::clock_ticks();
    kw_cpu::for_whole_block(value, [&](auto of) {
      for (int step = 1; step < count; step *= 2) {
        for (int i = 0; i + step < count; i += 2 * step) of(i) = op(of(i), of(i + step));
      }
    });
    if (hands_over && kw_cpu::thread_rank() == 0) kw_cpu::note_access(kw_storage, 4, 4, false);
    return value;
  }
  template <int ITEMS, class Op>
  KW_THIN T Reduce(T (&values)[ITEMS], Op op) {
    return Reduce(std::accumulate(values + 1, values + ITEMS, values[0], op), op);
  }
  KW_THIN T Sum(T value, int valid = X * Y * Z) { return Reduce(value, cub::Sum(), valid); }
  template <int ITEMS>
  KW_THIN T Sum(T (&values)[ITEMS]) {
    return Reduce(values, cub::Sum());
  }
};

template <class T, int X, BlockScanAlgorithm = BLOCK_SCAN_RAKING, int Y = 1, int Z = 1>
class BlockScan : public KwCollective {
  // `Items` is a T or an array of them. `extra` takes the total, or is a function from it to a
  // prefix.
  template <class Items, class Op, class Extra>
  KW_THIN void scan(const Items& items, Items& results, bool inclusive, const T* first, Op op,
                    Extra& extra) {
    constexpr int ITEMS = sizeof(Items) / sizeof(T), COUNT = X * Y * Z * ITEMS;
    constexpr bool CALLS = std::is_invocable_v<Extra&, T>;
    struct Own {
      T values[ITEMS], total;
    } own;
    for (int i = 0; i < ITEMS; ++i) own.values[i] = reinterpret_cast<const T*>(&items)[i];
    kw_cpu::for_whole_block(own, [&](auto of) {
      T total = own.values[0];
      for (int i = 1; i < COUNT; ++i) total = op(total, of(i / ITEMS).values[i % ITEMS]);
      T running = first ? *first : T{};
      if constexpr (CALLS) running = extra(total);
      for (int i = 0; i < COUNT; ++i) {
        T& value = of(i / ITEMS).values[i % ITEMS];
        const T next = i || first || CALLS ? T(op(running, value)) : value;
        value = inclusive ? next : running;
        running = next;
        of(i / ITEMS).total = total;
      }
    });
    for (int i = 0; i < ITEMS; ++i) reinterpret_cast<T*>(&results)[i] = own.values[i];
    if constexpr (!CALLS) extra = own.total;
    // CUB calls the function in every lane of the first warp.
    else if (kw_cpu::thread_rank() > 0 && kw_cpu::thread_rank() < 32)
      extra(own.total);
  }

 public:
  using KwCollective::KwCollective;
#define KW_ITEMS const kw_cpu::Same<Items>&items, Items &results
  template <class Items, class Op, class Extra = T>
  KW_THIN void InclusiveScan(KW_ITEMS, Op op, Extra&& extra = {}) {
    scan(items, results, true, nullptr, op, extra);
  }
  template <class Items, class Op, class Extra = T,
            class = std::enable_if_t<std::is_invocable_v<Op, T, T>>>
  KW_THIN void ExclusiveScan(KW_ITEMS, T first, Op op, Extra&& extra = {}) {
    scan(items, results, false, &first, op, extra);
  }
  template <class Items, class Op, class Extra = T,
            class = std::enable_if_t<std::is_invocable_v<Op, T, T>>>
  KW_THIN void ExclusiveScan(KW_ITEMS, Op op, Extra&& extra = {}) {
    scan(items, results, false, nullptr, op, extra);
  }
  template <class Items, class Extra = T>
  KW_THIN void InclusiveSum(KW_ITEMS, Extra&& extra = {}) {
    scan(items, results, true, nullptr, cub::Sum(), extra);
  }
  template <class Items, class Extra = T>
  KW_THIN void ExclusiveSum(KW_ITEMS, Extra&& extra = {}) {
    scan(items, results, false, nullptr, cub::Sum(), extra);
  }
#undef KW_ITEMS
};

// Loads and stores. Those that CUB transposes through shared memory synchronise, and so do these.
template <class T, int THREADS, int ITEMS, bool STRIPED, bool SYNCS>
struct KwTransfer : KwCollective {
  using KwCollective::KwCollective;
  static int place(int i) {
    return STRIPED ? i * THREADS + kw_cpu::thread_rank() % THREADS
                   : kw_cpu::thread_rank() % THREADS * ITEMS + i;
  }
  template <class From>
  KW_THIN void Load(From from, T (&items)[ITEMS], int valid = THREADS * ITEMS) {
    for (int i = 0; i < ITEMS; ++i) {
      if (place(i) < valid) items[i] = from[place(i)];
    }
    if (SYNCS) kw_cpu::block_barrier(0, 0);
  }
  template <class From, class V>
  KW_THIN void Load(From from, T (&items)[ITEMS], int valid, V filler) {
    for (T& item : items) item = filler;
    Load(from, items, valid);
  }
  template <class To>
  KW_THIN void Store(To to, T (&items)[ITEMS], int valid = THREADS * ITEMS) {
    if (SYNCS) kw_cpu::block_barrier(0, 0);
    for (int i = 0; i < ITEMS; ++i) {
      if (place(i) < valid) to[place(i)] = items[i];
    }
  }
};
template <class T, int X, int ITEMS, BlockLoadAlgorithm HOW = BLOCK_LOAD_DIRECT, int Y = 1,
          int Z = 1>
using BlockLoad =
    KwTransfer<T, X * Y * Z, ITEMS, HOW == BLOCK_LOAD_STRIPED, HOW == BLOCK_LOAD_TRANSPOSE>;
template <class T, int X, int ITEMS, BlockStoreAlgorithm HOW = BLOCK_STORE_DIRECT, int Y = 1,
          int Z = 1>
using BlockStore =
    KwTransfer<T, X * Y * Z, ITEMS, HOW == BLOCK_STORE_STRIPED, HOW == BLOCK_STORE_TRANSPOSE>;

template <int THREADS, class From, class T, int ITEMS, class... A>
KW_THIN void LoadDirectStriped(int, From from, T (&items)[ITEMS], A... rest) {
  KwTransfer<T, THREADS, ITEMS, true, false>().Load(from, items, rest...);
}
template <int THREADS, class To, class T, int ITEMS, class... A>
KW_THIN void StoreDirectStriped(int, To to, T (&items)[ITEMS], A... rest) {
  KwTransfer<T, THREADS, ITEMS, true, false>().Store(to, items, rest...);
}

template <class From, class T, int ITEMS>
KW_THIN void LoadDirectBlocked(int rank, From from, T (&items)[ITEMS], int valid = INT_MAX) {
  for (int i = 0; i < ITEMS && rank * ITEMS + i < valid; ++i) items[i] = from[rank * ITEMS + i];
}
template <class From, class T, int ITEMS, class V>
KW_THIN void LoadDirectBlocked(int rank, From from, T (&items)[ITEMS], int valid, V filler) {
  for (T& item : items) item = filler;
  LoadDirectBlocked(rank, from, items, valid);
}
template <class To, class T, int ITEMS>
KW_THIN void StoreDirectBlocked(int rank, To to, T (&items)[ITEMS], int valid = INT_MAX) {
  for (int i = 0; i < ITEMS && rank * ITEMS + i < valid; ++i) to[rank * ITEMS + i] = items[i];
}

template <class T, int X, int ITEMS, bool = false, int Y = 1, int Z = 1>
struct BlockExchange : KwCollective {
  using KwCollective::KwCollective;
  // `source` gives, for an item of this thread, the blocked place of its new value.
  template <class F>
  KW_THIN void kw_gather(const T (&items)[ITEMS], T (&results)[ITEMS], F source) {
    T shown[ITEMS];
    std::copy_n(items, ITEMS, shown);
    kw_cpu::show_operand(shown);
    for (int i = 0; i < ITEMS; ++i) {
      const int place = source(kw_cpu::thread_rank(), i);
      results[i] = static_cast<T*>(kw_cpu::operand_of(place / ITEMS))[place % ITEMS];
    }
    kw_cpu::block_barrier(0, 0);
  }
  KW_THIN void BlockedToStriped(const T (&items)[ITEMS], T (&results)[ITEMS]) {
    kw_gather(items, results, [](int own, int i) { return i * X * Y * Z + own; });
  }
  KW_THIN void StripedToBlocked(const T (&items)[ITEMS], T (&results)[ITEMS]) {
    kw_gather(items, results, [](int own, int i) {
      return (own * ITEMS + i) % (X * Y * Z) * ITEMS + (own * ITEMS + i) / (X * Y * Z);
    });
  }
  KW_THIN void BlockedToStriped(T (&items)[ITEMS]) { BlockedToStriped(items, items); }
  KW_THIN void StripedToBlocked(T (&items)[ITEMS]) { StripedToBlocked(items, items); }
};

// A radix sort's order, over some of a key's bits.
template <class K>
struct KwRadixOrder {
  int begin, end;
  bool descending;
  kw_cpu::u64 digits(K key) const {
    const kw_cpu::u64 sign = kw_cpu::u64(1) << (8 * sizeof(K) - 1), bits = kw_cpu::to_word(key);
    const kw_cpu::u64 ordered = std::is_unsigned_v<K>                     ? bits
                                : std::is_integral_v<K> || !(bits & sign) ? bits ^ sign
                                                                          : ~bits;
    return end > begin ? ordered << (64 - end) >> (64 - end + begin) : 0;
  }
  bool operator()(K a, K b) const {
    return descending ? digits(b) < digits(a) : digits(a) < digits(b);
  }
};

template <class K, int THREADS, int ITEMS, class V, class Less>
KW_THIN void kw_sort_block(K (&keys)[ITEMS], V* values, Less less, bool striped) {
  std::pair<K, V> own[ITEMS];
  for (int i = 0; i < ITEMS; ++i) own[i] = {keys[i], values ? values[i] : V{}};
  kw_cpu::for_whole_block(own, [&](auto of) {
    std::vector<std::pair<K, V>> all;
    for (int i = 0; i < THREADS * ITEMS; ++i) all.push_back(of(i / ITEMS)[i % ITEMS]);
    std::stable_sort(all.begin(), all.end(),
                     [&](auto& a, auto& b) { return less(a.first, b.first); });
    for (int i = 0; i < THREADS * ITEMS; ++i)
      (striped ? of(i % THREADS)[i / THREADS] : of(i / ITEMS)[i % ITEMS]) = all[i];
  });
  for (int i = 0; i < ITEMS; ++i) keys[i] = own[i].first;
  for (int i = 0; values && i < ITEMS; ++i) values[i] = own[i].second;
}

template <class K, int X, int ITEMS, class V = NullType, int = 4>
struct BlockRadixSort : KwCollective {
  using KwCollective::KwCollective;
#define KW_SORT(NAME, DESCENDING, STRIPED)                                                        \
  KW_THIN void NAME(K(&keys)[ITEMS], int begin = 0, int end = 8 * sizeof(K)) {                    \
    kw_sort_block<K, X>(keys, (V*)nullptr, KwRadixOrder<K>{begin, end, DESCENDING}, STRIPED);     \
  }                                                                                               \
  KW_THIN void NAME(K(&keys)[ITEMS], V(&values)[ITEMS], int begin = 0, int end = 8 * sizeof(K)) { \
    kw_sort_block<K, X>(keys, values, KwRadixOrder<K>{begin, end, DESCENDING}, STRIPED);          \
  }
  KW_SORT(Sort, false, false)
  KW_SORT(SortDescending, true, false)
  KW_SORT(SortBlockedToStriped, false, true)
  KW_SORT(SortDescendingBlockedToStriped, true, true)
#undef KW_SORT
};

template <class K, int X, int ITEMS, class V = NullType>
struct BlockMergeSort : KwCollective {
  using KwCollective::KwCollective;
  template <class Less>
  KW_THIN void Sort(K (&keys)[ITEMS], Less less) {
    kw_sort_block<K, X>(keys, (V*)nullptr, less, false);
  }
  template <class Less>
  KW_THIN void Sort(K (&keys)[ITEMS], V (&values)[ITEMS], Less less) {
    kw_sort_block<K, X>(keys, values, less, false);
  }
};

}  // namespace cub
