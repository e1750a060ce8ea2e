// Attention's gradients on mma.sync. Each side makes the weights again from the log-sum-exp, so
// there are no atomics, and every run gives the same bits.
//   Tile          64 own rows x BLOCK_N of the other side's. Tiles that nothing sees are skipped.
//   Launch        a block of 4 warps for each tile of queries; then one for each tile of keys,
//                 which passes over all the heads that share them
//   Memory        the own side's two tiles stay in shared memory; the other's are double-buffered
//   Accumulation  f32; weights and their gradients are rounded to 16 bits for the second product
//   Runs on       sm_80 and later, and the cpu device
#include "../attention/general_tiles.cuh"
#include "deltas.cuh"

using Gradients = GradientsOf<Element, float>;
constexpr int OWN_BYTES = OWN * ROW_BYTES, STEP_BYTES = BLOCK_N * ROW_BYTES;

// Q and dO, or K and V.
struct Pair {
  SharedAddress first, second;
};
KW_INLINE Pair own_pair() {
  extern __shared__ __align__(128) u8 shared[];
  return {shared_address(shared), shared_address(shared) + OWN_BYTES};
}
KW_INLINE Pair other_pair(int turn) {
  const SharedAddress start = own_pair().second + OWN_BYTES + turn % 2 * 2 * STEP_BYTES;
  return {start, start + STEP_BYTES};
}

// Calls `use` for each turn, while `fetch` brings the next one's tiles.
template <class Fetch, class Use>
KW_INLINE void for_each_turn(int turns, Fetch fetch, Use use) {
  if (turns > 0) fetch(0);
  commit_copies();
#pragma unroll 1
  for (int turn = 0; turn < turns; ++turn) {
    wait_for_copies<0>();
    __syncthreads();
    if (turn + 1 < turns) fetch(turn + 1);
    commit_copies();
    use(turn);
  }
  wait_for_copies<0>();
}

KW_INLINE int steps_in(Span span) { return ceil_div(greater(span.end - span.begin, 0), BLOCK_N); }

__global__ void __launch_bounds__(THREADS)
    query_gradients(const __grid_constant__ General p, const __grid_constant__ Gradients g) {
  const Tile tile = p.tile<OWN>(blockIdx.x, p.seq, p.heads);
  const Sequence& s = tile.sequence;
  if (tile.first >= s.queries) return;
  const Span keys = keys_of(p, tile);
  float d_q[1][DIM / 2] = {}, lse[2], deltas[2];
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    const i64 row = p.row_at(s, tile.head, lesser(tile.first + row_of(2 * half), s.queries - 1));
    lse[half] = g.lse[row], deltas[half] = g.deltas[row];
  }
  copy_queries<OWN>(own_pair().first, p.q, p, s, tile.head, tile.first);
  copy_queries<OWN>(own_pair().second, g.d_o, p, s, tile.head, tile.first);

  const auto fetch = [&](int turn) {
    const int start = keys.begin + turn * BLOCK_N;
    copy_keys<BLOCK_N>(other_pair(turn).first, p.k, p, s, tile.head / p.group, start, keys);
    copy_keys<BLOCK_N>(other_pair(turn).second, p.v, p, s, tile.head / p.group, start, keys);
  };
  for_each_turn(steps_in(keys), fetch, [&](int turn) {
    float products[1][BLOCK_N / 2], d_weights[1][BLOCK_N / 2];
    score<OWN, BLOCK_N>(products, own_pair().first, strip_row(), other_pair(turn).first);
    score<OWN, BLOCK_N>(d_weights, own_pair().second, strip_row(), other_pair(turn).second);
#pragma unroll
    for (int i = 0; i < BLOCK_N / 2; ++i) {
      const auto own = p.score(products[0][i], s, tile.head, tile.first + row_of(i),
                               keys.begin + turn * BLOCK_N + column_of(i));
      products[0][i] =
          Slopes<float>(own, lse[i / 2 % 2], d_weights[0][i], deltas[i / 2 % 2]).d_product;
    }
    accumulate<BLOCK_N>(d_q, products, other_pair(turn).first);
  });
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    const int query = tile.first + row_of(2 * half);
    if (query < s.queries) store_row(g.d_q + p.query_at(s, tile.head, query), d_q[0], half);
  }
}

// At a head size of 256, the registers hold only one of the two gradients at a time.
template <bool OF_KEYS, bool OF_VALUES>
__global__ void __launch_bounds__(THREADS)
    key_gradients(const __grid_constant__ General p, const __grid_constant__ Gradients g) {
  const Tile tile = p.tile<OWN>(blockIdx.x, p.kv_seq, p.heads / p.group);
  const Sequence& s = tile.sequence;
  // Keys beyond a sequence's length get zeros.
  const int stored = PACKED ? s.keys : p.kv_seq;
  if (tile.first >= stored) return;
  const Span queries = {p.queries_that_see(s, tile.first).begin,
                        p.queries_that_see(s, tile.first + OWN - 1).end};
  const int steps = tile.first < s.keys ? steps_in(queries) : 0;
  const auto head_of = [&](int turn) { return tile.head * p.group + turn / steps; };
  const auto start_of = [&](int turn) { return queries.begin + turn % steps * BLOCK_N; };
  float d_k[1][DIM / 2] = {}, d_v[1][DIM / 2] = {};
  copy_keys<OWN>(own_pair().first, p.k, p, s, tile.head, tile.first, {0, s.keys});
  copy_keys<OWN>(own_pair().second, p.v, p, s, tile.head, tile.first, {0, s.keys});

  const auto fetch = [&](int turn) {
    copy_queries<BLOCK_N>(other_pair(turn).first, p.q, p, s, head_of(turn), start_of(turn));
    copy_queries<BLOCK_N>(other_pair(turn).second, g.d_o, p, s, head_of(turn), start_of(turn));
  };
  for_each_turn(steps * p.group, fetch, [&](int turn) {
    const int head = head_of(turn), start = start_of(turn);
    float weights[1][BLOCK_N / 2], d_weights[1][BLOCK_N / 2] = {};
    score<OWN, BLOCK_N>(weights, own_pair().first, strip_row(), other_pair(turn).first);
    if (OF_KEYS)
      score<OWN, BLOCK_N>(d_weights, own_pair().second, strip_row(), other_pair(turn).second);
#pragma unroll
    for (int i = 0; i < BLOCK_N / 2; ++i) {
      const int query = start + column_of(i);
      const i64 row = p.row_at(s, head, lesser(query, s.queries - 1));
      const Slopes<float> slopes(p.score(weights[0][i], s, head, query, tile.first + row_of(i)),
                                 g.lse[row], d_weights[0][i], g.deltas[row]);
      weights[0][i] = slopes.weight, d_weights[0][i] = slopes.d_product;
    }
    if (OF_VALUES) accumulate<BLOCK_N>(d_v, weights, other_pair(turn).second);
    if (OF_KEYS) accumulate<BLOCK_N>(d_k, d_weights, other_pair(turn).first);
  });
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    const int key = tile.first + row_of(2 * half);
    if (OF_KEYS && key < stored) store_row(g.d_k + p.key_at(s, tile.head, key), d_k[0], half);
    if (OF_VALUES && key < stored) store_row(g.d_v + p.key_at(s, tile.head, key), d_v[0], half);
  }
}
