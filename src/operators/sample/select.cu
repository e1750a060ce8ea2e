// Sampling without a sort.
//   Launch        a block of 1024 threads for each row
//   Small top-k   two reads. The k-th greatest of 256 groups' maxima bounds the k-th logit from
//                 below; the few tokens above it gather in shared memory, and rank themselves by
//                 counting.
//   Large top-k   a radix select of the cut-off, 11 bits a read
//   Top-p         draws from all, then weighs the tokens ahead of the winner. If they reach top-p,
//                 the true winner is among them, and it draws again: four reads, most often.
//   Accumulation  f32 in a fixed order; the shortlist's probabilities as integers
//   Runs on       any GPU, and the cpu device
#include "problem.cuh"

constexpr int LOADS = 2, WIDTH = PER_CHUNK<ELEMENT>;
constexpr int GROUPS = THREADS / 4, SMALL_TOP_K = GROUPS / 2, DIGIT_BITS = 11,
              BINS = 1 << DIGIT_BITS, SHORTLIST = THREADS / 2;
static_assert(BINS == 2 * THREADS);

struct Row {
  const Problem& p;
  float top, scale;

  static KW_INLINE int index_at(int first, int i) {
    return first + i / WIDTH * THREADS * WIDTH + i % WIDTH;
  }

  // Visits this thread's spans whose greatest logit reaches `floor`, with that logit.
  template <class Visit>
  KW_INLINE void for_each_span_from(float floor, Visit visit) const {
    for_each_span<THREADS, LOADS, ALIGNED>(p.logits + i64(blockIdx.x) * p.vocab, p.vocab,
                                           -infinity(), [&](const float* values, int first) {
                                             float most = -infinity();
#pragma unroll
                                             for (int i = 0; i < LOADS * WIDTH; ++i)
                                               most = fmaxf(most, values[i]);
                                             if (most >= floor) visit(values, first, most);
                                           });
  }

  // Visits the ranks of this thread's logits from `floor` to `ceiling`.
  template <class Visit>
  KW_INLINE void for_each(float floor, float ceiling, Visit visit) const {
    for_each_span_from(floor, [&](const float* values, int first, float) {
#pragma unroll
      for (int i = 0; i < LOADS * WIDTH; ++i) {
        if (!(values[i] < floor) && !(values[i] > ceiling) && index_at(first, i) < p.vocab)
          visit(rank_of(values[i], index_at(first, i)));
      }
    });
  }

  // A token's probability over the likeliest one's.
  KW_INLINE float weight(float value) const { return fast_exp2(below(value, top) * scale * LOG2E); }
  KW_INLINE u32 mass(u64 rank) const { return u32(weight(value_of(rank)) * 0x1p31f); }
  KW_INLINE u64 share(u64 total) const { return greater(u64(ceil(double(total) * p.top_p)), 1ull); }
  KW_INLINE u64 noisy(u64 rank, u32 key) const {
    if (is_under_min_p(p, below(value_of(rank), top) * scale)) return 0;
    return rank_of(below(value_of(rank), top) * scale + gumbel<float>(key, index_of(rank)),
                   index_of(rank));
  }
};

KW_INLINE float floor_of(u64 rank) { return fmaxf(value_of(rank), -infinity()); }

// Returns this thread's entry in the draw, or ~0 in all threads where ties overflow the shortlist.
KW_INLINE u64 draw_from_shortlist(const Row& row, float own_top) {
  __shared__ float own_tops[THREADS], group_tops[GROUPS];
  __shared__ u64 shortlist[SHORTLIST];
  __shared__ u32 masses[SHORTLIST], count;
  // A group's threads lie far apart, so that a short row still fills many groups.
  own_tops[threadIdx.x] = own_top;
  __syncthreads();
  own_top = warp_max<4>(own_tops[threadIdx.x / 4 + threadIdx.x % 4 * GROUPS]);
  if (threadIdx.x % 4 == 0) group_tops[threadIdx.x / 4] = own_top;
  if (threadIdx.x == 0) count = 0;
  __syncthreads();
  int at_least = 0;
#pragma unroll 8
  for (int i = threadIdx.x % 4; i < GROUPS; i += 4) at_least += group_tops[i] >= own_top;
  const float bound =
      block_max<THREADS>(warp_sum<4>(at_least) >= row.p.top_k ? own_top : -infinity());

  row.for_each(bound, infinity(), [&](u64 rank) {
    const u32 place = atomicAdd(&count, 1);
    if (place < SHORTLIST) shortlist[place] = rank, masses[place] = row.mass(rank);
  });
  __syncthreads();
  if (count > SHORTLIST) return ~0ull;
  const u64 own = threadIdx.x < count ? shortlist[threadIdx.x] : 0;
  u64 mass_ahead = 0;
  int ahead = 0;
  for (u32 i = 0; own && i < count; ++i) {
    if (shortlist[i] > own) ++ahead, mass_ahead += masses[i];
  }
  const bool in_top_k = own && ahead < row.p.top_k;
  const u64 total = block_sum<THREADS>(u64(in_top_k ? masses[threadIdx.x] : 0));
  return in_top_k && (row.p.top_p >= 1 || mass_ahead < row.share(total))
             ? row.noisy(own, row_key(row.p))
             : 0;
}

// The sum of `value` over the threads after this one.
KW_INLINE u32 sum_above(u32 value) {
  __shared__ u32 of_warps[32];
  const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  u32 from_here = value;
#pragma unroll
  for (int gap = 1; gap < 32; gap *= 2) {
    const u32 other = __shfl_down_sync(~0u, from_here, gap);
    if (lane + gap < 32) from_here += other;
  }
  if (lane == 0) of_warps[warp] = from_here;
  __syncthreads();
  return from_here - value + warp_sum(lane > warp ? of_warps[lane] : 0);
}

// The rank of the k-th token.
KW_INLINE u64 cut_off(const Row& row) {
  __shared__ u32 counts[BINS], found_digit, found_need;
  // 16-bit logits leave a rank's middle bits the same for all of one sign, and a small vocabulary
  // the top of its index.
  constexpr int VALUE_BITS = is_same<ELEMENT, bf16> ? 16 : is_same<ELEMENT, f16> ? 19 : 32;
  const int index_bits = 32 - __clz(row.p.vocab);
  auto squeezed = [&](u64 rank) {
    return rank >> (64 - VALUE_BITS) << index_bits | (u32(rank) & ((1u << index_bits) - 1));
  };

  u64 prefix = 0;
  u32 need = row.p.top_k;
  float floor = -infinity(), ceiling = infinity();
  for (int left = VALUE_BITS + index_bits; left > 0;) {
    const int bits = lesser(left, DIGIT_BITS), first_bin = 2 * threadIdx.x;
    left -= bits;
    counts[first_bin] = counts[first_bin + 1] = 0;
    if (threadIdx.x == 0) found_digit = 0, found_need = 1;
    __syncthreads();
    row.for_each(floor, ceiling, [&](u64 rank) {
      const u64 key = squeezed(rank) >> left;
      if (key >> bits == prefix) atomicAdd(&counts[key & ((1 << bits) - 1)], 1);
    });
    __syncthreads();
    const u32 lower = counts[first_bin], upper = counts[first_bin + 1],
              above = sum_above(lower + upper);
    if (above < need && need <= above + upper + lower) {
      const bool in_upper = need <= above + upper;
      found_digit = first_bin + in_upper, found_need = need - above - (in_upper ? 0 : upper);
    }
    __syncthreads();
    prefix = prefix << bits | found_digit, need = found_need;
    // The next read need only look at logits that begin with the prefix.
    floor = fmaxf(floor, floor_of(prefix << left >> index_bits << (64 - VALUE_BITS)));
    ceiling = fminf(
        ceiling,
        value_of(((((((prefix + 1) << left) - 1) >> index_bits) + 1) << (64 - VALUE_BITS)) - 1));
    __syncthreads();
  }
  const u64 value = prefix >> index_bits << (64 - VALUE_BITS),
            unused = (1ull << (64 - VALUE_BITS)) - (1ull << 32);
  return value | (value >> 63 ? 0 : unused) | u32(~0ull << index_bits) |
         (u32(prefix) & ((1u << index_bits) - 1));
}

// The weight of the tokens above `floor`, and of those that equal it up to the index `last_tie`.
KW_INLINE float weight_above(const Row& row, float floor, int last_tie) {
  float sum = 0;
  row.for_each_span_from(floor, [&](const float* values, int first, float) {
#pragma unroll
    for (int i = 0; i < LOADS * WIDTH; ++i) {
      if (Row::index_at(0, i) <= last_tie - first ? values[i] >= floor : values[i] > floor)
        sum += row.weight(values[i]);
    }
  });
  return block_sum<THREADS>(sum);
}

// The winner among the tokens from this rank up, if its noisy logit exceeds -log(odds). Only a
// token whose uniform is under its weight times `odds` can, so the others cost just a hash.
KW_INLINE u64 draw_with_odds(const Row& row, u64 least, float odds) {
  const u32 key = row_key(row.p);
  u64 best = rank_of(-infinity(), 0);
  row.for_each_span_from(floor_of(least), [&](const float* values, int first, float most) {
    if (is_under_min_p(row.p, below(most, row.top) * row.scale)) return;
    const u32 limit = u32(fminf(row.weight(most) * odds * 0x1p32f, 0x1.fffffep31f)) | 0xffff;
#pragma unroll
    for (int i = 0; i < LOADS * WIDTH; ++i) {
      const int index = Row::index_at(first, i);
      if (leading_noise_bits(key, index) > limit) continue;
      const u64 rank = rank_of(values[i], index);
      if (rank >= least && index < row.p.vocab) best = greater(best, row.noisy(rank, key));
    }
  });
  return block_max<THREADS>(best);
}

KW_INLINE u64 draw_from_all(const Row& row, u64 least) {
  // The winner misses these odds once in e^ODDS draws, or where min-p takes most of the weight.
  constexpr float ODDS = 20;
  float weight = weight_above(row, floor_of(least), index_of(least)), odds = ODDS / weight;
  const float share = weight * row.p.top_p;
  for (;;) {
    const u64 best = draw_with_odds(row, least, odds);
    if (odds < infinity() && !(value_of(best) > 0.01f - __logf(odds))) {
      odds = infinity();
      continue;
    }
    if (row.p.top_p >= 1) return best;
    const int token = index_of(best);
    const float logit = to_float(row.p.logits[i64(blockIdx.x) * row.p.vocab + token]);
    least = rank_of(logit, token) + 1;
    weight = weight_above(row, fmaxf(logit, -infinity()), token - 1), odds = ODDS / weight;
    if (!(weight > 0 && weight >= share)) return best;
  }
}

__global__ void __launch_bounds__(THREADS)
    sample_select(const __grid_constant__ Problem given, float* logp) {
#if PER_ROW
  const Problem p = for_own_row(given);
#else
  const Problem& p = given;
#endif
  float own_top = -infinity();
  for_each_span<THREADS, 2 * LOADS, ALIGNED>(p.logits + i64(blockIdx.x) * p.vocab, p.vocab,
                                             -infinity(), [&](const float* values, i64) {
#pragma unroll
                                               for (int i = 0; i < 2 * LOADS * WIDTH; ++i)
                                                 own_top = fmaxf(own_top, values[i]);
                                             });
  const Row row{p, fmaxf(block_max<THREADS>(own_top), LOWEST_FLOAT),
                fminf(1 / p.temperature, -LOWEST_FLOAT)};

  u64 best = p.top_k && p.top_k <= SMALL_TOP_K ? draw_from_shortlist(row, own_top) : ~0ull;
  best = best == ~0ull ? draw_from_all(row, p.top_k ? cut_off(row) : 0)
                       : block_max<THREADS>(greater(best, rank_of(-infinity(), 0)));
  if (threadIdx.x == 0) p.tokens[blockIdx.x] = index_of(best);
  if (HAS_LOGP) store_logp(p, logp, index_of(best), row.top);
}
