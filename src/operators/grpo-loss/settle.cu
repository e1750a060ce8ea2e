// From the masses that exponentials.cuh leaves, to each token's log-probability and gradient. A
// row's reference is its target's logit, so one pass needs no running maximum. Only where another
// logit is vastly greater is the product made again, with that as the reference.
//   Launch        a warp for each row
//   Accumulation  f32, in a fixed order
//   Runs on       any GPU, and the cpu device
#include "../linear-logp-backward/kept_rows.cuh"
#include "objective.cuh"

// Powers up to 2^this leave room for their sums and their factor.
constexpr float MOST_EXPONENT = 48;

KW_INLINE Part whole_row(const Rows& rows, int row) {
  Part all = {-infinity(), 0, 0};
#pragma unroll 4
  for (int i = threadIdx.x % 32; i < rows.parts_per_row; i += 32) {
    const Part part = rows.part(row, i);
    all = {fmaxf(all.top, part.top), all.sum + part.sum, all.weighted + part.weighted};
  }
  return {warp_max(all.top), warp_sum(all.sum), warp_sum(all.weighted)};
}

__global__ void __launch_bounds__(128) raise_references(Rows rows, Kept, int* repeat) {
  const int row = own_row();
  if (row >= *rows.count) return;
  const float top = whole_row(rows, row).top;
  if (threadIdx.x % 32 == 0 && (top - rows.row(row).chosen) * rows.scale > MOST_EXPONENT)
    rows.row(row).reference = top, atomicMax(repeat, *rows.count);
}

KW_INLINE float divisor_of(const Batch<float>& b, const List& list, int token) {
  if (b.normalisation != BY_SEQUENCE) return b.normalisation == BY_TOKEN ? *list.total : b.divisor;
  const int start = token / b.length * b.length;
  return float(b.sequences) * (list.count_below(start + b.length) - list.count_below(start));
}

// Where the powers are `stored`, they become the gradient with no pass over them: the target's gets
// its entry, and the hidden states take the factor.
__global__ void __launch_bounds__(128, 1)
    settle_rows(Rows rows, Kept kept, Batch<float> b, List list, bf16* stored, i64 ld) {
  const int row = own_row();
  if (row >= *rows.count) return;
  const int token = kept.tokens[row];
  const Row own = rows.row(row);
  const Part others = whole_row(rows, row);
  const float d = fmaxf((own.chosen - own.reference) * rows.scale, -1e38f), weight = exp2f(d),
              total = others.sum + weight;
  const float log_total = d == 0 ? log1pf(others.sum) : logf(total), logp = d * LN2 - log_total;
  float factor = -Objective<float>(b, token, logp).upstream / divisor_of(b, list, token) *
                 (rows.scale * LN2) / total;
  if (stored) {
    // The factor makes up for the entry's rounding, since that is most of the gradient.
    const bf16 entry = from_float<bf16>(-others.sum);
    if (to_float(entry) != 0) factor *= -others.sum / to_float(entry);
    if (threadIdx.x % 32 == 0) stored[row * ld + own.target] = entry;
    for (int column = threadIdx.x % 32 * 8; column < kept.hidden; column += 256) {
      float state[8];
      unpack<bf16>(state, eight(kept.states, row, kept.hidden, column));
      eight(kept.states, row, kept.hidden, column) = packed(state, factor);
    }
  }
  if (threadIdx.x % 32) return;
  rows.row(row).factor = factor, rows.row(row).entry = -others.sum;
  b.logp[token] = logp;
  b.entropies[token] = log_total - (others.weighted + weight * d) / total * LN2;
}

// Turns a slice's depths into its gradients, where they lie. A Part has 2^part_bits columns.
__global__ void __launch_bounds__(128)
    expand_depths(Rows rows, Kept, bf16* slice, int first, int ld, int part_bits) {
  constexpr int LOADS = 4;
  const int row = own_row();
  if (row >= *rows.count) return;
  const Row own = rows.row(row);
  for (int start = threadIdx.x % 32 * 8; start < ld; start += 256 * LOADS) {
    uint4 chunks[LOADS];
    float tops[LOADS];
#pragma unroll
    for (int i = 0; i < LOADS; ++i) {
      const int column = start + 256 * i;
      if (column < ld)
        chunks[i] = eight(slice, row, ld, column),
        tops[i] = rows.part(row, (first + column) >> part_bits).top;
    }
#pragma unroll
    for (int i = 0; i < LOADS; ++i) {
      const int column = start + 256 * i;
      if (column >= ld) break;
      const u32 words[4] = {chunks[i].x, chunks[i].y, chunks[i].z, chunks[i].w};
      const float top = (tops[i] - own.reference) * rows.scale;
      float powers[8];
#pragma unroll
      for (int j = 0; j < 8; ++j) {
        const float depth =
            __uint_as_float(__byte_perm(words[j / 2], 0x4b000000, j % 2 ? 0x7432 : 0x7410)) -
            0x1p23f;
        powers[j] = depth < DEEPEST ? fast_exp2(fmaf(depth, -1 / DEPTHS_PER_UNIT, top)) : 0;
        if (j == own.target - first - column) powers[j] = own.entry;
      }
      eight(slice, row, ld, column) = packed(powers, own.factor);
    }
  }
}
