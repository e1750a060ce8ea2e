// CUB's device-wide selections, runs and histograms, done on the host.
#pragma once

namespace cub {

// Copies what `chosen` picks by its index. A partition puts the rest at the end, backwards.
template <bool PARTITIONS, class In, class Out, class F>
size_t kw_select(In in, Out out, size_t count, F chosen) {
  size_t taken = 0;
  for (size_t i = 0; i < count; ++i) {
    if (chosen(i))
      out[taken++] = in[i];
    else if (PARTITIONS)
      out[count - 1 - (i - taken)] = in[i];
  }
  return taken;
}

template <bool PARTITIONS>
struct KwSelection {
  template <class In, class Flags, class Out, class Taken>
  KW_CALL(Flagged, In in, Flags flags, Out out, Taken taken, size_t count) {
    KW_WORK(*taken = kw_select<PARTITIONS>(in, out, count, [&](size_t i) { return flags[i]; }));
  }
  template <class In, class Out, class Taken, class F>
  KW_CALL(If, In in, Out out, Taken taken, size_t count, F chosen) {
    KW_WORK(*taken =
                kw_select<PARTITIONS>(in, out, count, [&](size_t i) { return chosen(in[i]); }));
  }
};

struct DevicePartition : KwSelection<true> {};

struct DeviceSelect : KwSelection<false> {
  template <class Keys, class In, class Unique, class Out, class Taken>
  KW_CALL(UniqueByKey, Keys keys, In in, Unique unique, Out out, Taken taken, size_t count) {
    KW_WORK(*taken = kw_each_run(keys, count, [&](size_t run, size_t start, size_t) {
              unique[run] = keys[start], out[run] = in[start];
            }));
  }
  template <class In, class Out, class Taken>
  KW_CALL(Unique, In in, Out out, Taken taken, size_t count) {
    return UniqueByKey(storage, bytes, in, in, out, out, taken, count);
  }
};

struct DeviceRunLengthEncode {
  template <class In, class Unique, class Lengths, class Runs>
  KW_CALL(Encode, In in, Unique unique, Lengths lengths, Runs runs, size_t count) {
    KW_WORK(*runs = kw_each_run(in, count, [&](size_t run, size_t start, size_t length) {
              unique[run] = in[start], lengths[run] = length;
            }));
  }
  template <class In, class Starts, class Lengths, class Runs>
  KW_CALL(NonTrivialRuns, In in, Starts starts, Lengths lengths, Runs runs, size_t count) {
    size_t found = 0;
    const auto note = [&](size_t, size_t start, size_t length) {
      if (length > 1) starts[found] = start, lengths[found++] = length;
    };
    KW_WORK(kw_each_run(in, count, note), *runs = found);
  }
};

struct DeviceHistogram {
  template <class In, class Count, class F>
  static void kw_count(In in, Count* bins, int levels, size_t count, F bin_of) {
    std::fill_n(bins, levels - 1, 0);
    for (size_t i = 0; i < count; ++i) {
      const ptrdiff_t bin = bin_of(in[i]);
      if (bin >= 0 && bin < levels - 1) ++bins[bin];
    }
  }
  template <class In, class Count, class Level>
  KW_CALL(HistogramEven, In in, Count* bins, int levels, Level low, Level high, size_t count) {
    using T = std::common_type_t<Level, KwValue<In>>;
    const auto bin_of = [&](T sample) -> ptrdiff_t {
      if (!(sample >= T(low) && sample < T(high))) return -1;
      if constexpr (std::is_integral_v<T>)
        return (__int128(sample) - low) * (levels - 1) / (__int128(high) - low);
      else
        return (sample - T(low)) * (T(levels - 1) / (T(high) - T(low)));
    };
    KW_WORK(kw_count(in, bins, levels, count, bin_of));
  }
  template <class In, class Count, class Level>
  KW_CALL(HistogramRange, In in, Count* bins, int levels, const Level* edges, size_t count) {
    KW_WORK(kw_count(in, bins, levels, count, [&](Level sample) {
      return std::upper_bound(edges, edges + levels, sample) - edges - 1;
    }));
  }
};

}  // namespace cub
