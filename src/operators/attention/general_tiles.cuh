// Moving the tiles of general.cuh's problems between device memory, shared memory and registers.
#pragma once
#include "general.cuh"
#include "warp_tiles.cuh"

// A block has four warps, each with a strip of 16 of the tile's OWN rows. It passes over the other
// side's rows, BLOCK_N at a time.
constexpr int THREADS = 128, OWN = 64;

// Rows outside `wanted`, and those whose place is negative, become zeros.
template <int ROWS, class Place>
KW_INLINE void copy_rows(SharedAddress tile, const Element* from, int first, Span wanted,
                         Place place_of) {
#pragma unroll 2
  for (int i = threadIdx.x; i < ROWS * ROW_CHUNKS; i += THREADS) {
    const int row = i / ROW_CHUNKS, chunk = i % ROW_CHUNKS;
    const i64 at = wanted.has(first + row) ? place_of(first + row) : -1;
    copy_async(tile + tile_offset<ROWS>(row, chunk), at < 0 ? from : from + at + chunk * 8,
               at < 0 ? 0 : 16);
  }
}

template <int ROWS>
KW_INLINE void copy_queries(SharedAddress tile, const Element* from, const General& p,
                            const Sequence& s, int head, int first) {
  copy_rows<ROWS>(tile, from, first, {0, s.queries},
                  [&](int query) { return p.query_at(s, head, query); });
}

template <int ROWS>
KW_INLINE void copy_keys(SharedAddress tile, const Element* from, const General& p,
                         const Sequence& s, int kv_head, int first, Span wanted) {
  copy_rows<ROWS>(tile, from, first, wanted, [&](int key) { return p.key_at(s, kv_head, key); });
}

// The keys that any query of the tile sees.
KW_INLINE Span keys_of(const General& p, const Tile& tile) {
  const int last = lesser(tile.first + OWN, tile.sequence.queries) - 1;
  return {p.keys_seen_by(tile.sequence, tile.first).begin, p.keys_seen_by(tile.sequence, last).end};
}

// Where a thread's i-th sum of a strip lies.
KW_INLINE int strip_row() { return threadIdx.x / 32 * 16; }
KW_INLINE int row_of(int i) { return strip_row() + threadIdx.x % 32 / 4 + i / 2 % 2 * 8; }
