// The producers of wgmma.cu: which tile comes next, and how its Q, K and V reach shared memory.
#pragma once
#include "warpgroup_tiles.cuh"

constexpr int CONSUMERS = BLOCK_M / 64, KV_STAGES = 2;
constexpr int Q_BYTES = 2 * DIM * BLOCK_M, KV_BYTES = 2 * DIM * BLOCK_N;
// Shared memory, in order. wgmma.ts sizes it.
constexpr int K_AT = Q_STAGES * Q_BYTES, V_AT = K_AT + KV_STAGES * KV_BYTES,
              STAGING_AT = V_AT + KV_STAGES * KV_BYTES;
constexpr int BARRIERS_AT = STAGING_AT + 4 * CONSUMERS * WARP_STAGING_BYTES,
              TILES_AT = BARRIERS_AT + 128;

struct Maps {
  TensorMap q, k, v, o;
};

struct Schedule {
  u32* counter;  // zero before and after the launch
  u32 tiles;
  Sections sections;
};

// The producer hands each to the consumers beside its Q. `first` is negative after the last.
struct Work {
  int first, head;
  int place, length;  // the sequence's number or, packed, its start; and its keys

  KW_INLINE Sequence sequence(const General& p) const {
    return PACKED ? Sequence{0, place, length, length} : Sequence{place, 0, p.seq, length};
  }
  KW_INLINE Span seen_by(const General& p, int row) const {
    return p.keys_seen_by(sequence(p), first + row);
  }
  // The first keys of the blocks that it passes between.
  KW_INLINE int last_block(const General& p) const {
    return u32(greater(seen_by(p, BLOCK_M - 1).end - 1, 0)) / BLOCK_N * BLOCK_N;
  }
  KW_INLINE int first_block(const General& p) const {
    return u32(seen_by(p, 0).begin) / BLOCK_N * BLOCK_N;
  }
};

struct Rings {
  SharedAddress shared;
  Ring<Q_STAGES> q;
  Ring<KV_STAGES> k, v;

  KW_INLINE explicit Rings(SharedAddress shared)
      : shared(shared), q{shared + BARRIERS_AT}, k{q.barriers + 32}, v{k.barriers + 32} {}

  KW_INLINE void put(const Work& tile) const {
    asm volatile("st.shared.v4.s32 [%0], {%1, %2, %3, %4};" ::"r"(shared + TILES_AT + 16 * q.stage),
                 "r"(tile.first), "r"(tile.head), "r"(tile.place), "r"(tile.length)
                 : "memory");
  }
  KW_INLINE Work take() const {
    Work tile;
    q.wait_until_full();
    asm volatile("ld.shared.v4.s32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(tile.first), "=r"(tile.head), "=r"(tile.place), "=r"(tile.length)
                 : "r"(shared + TILES_AT + 16 * q.stage)
                 : "memory");
    return {uniform(tile.first), uniform(tile.head), uniform(tile.place), uniform(tile.length)};
  }
};

KW_INLINE Work work_at(const General& p, const Schedule& schedule, u32 index) {
  const auto [flat_head, rank] = schedule.sections.locate(index, (PACKED ? 1 : p.batch) * p.heads);
  if (PACKED) {
    const Tile tile = p.tile<BLOCK_M>(rank, p.seq, 1);
    return {tile.first, int(flat_head), tile.sequence.start, tile.sequence.keys};
  }
  const int batch = flat_head / p.heads;
  return {int(schedule.sections.per_head - 1 - rank) * BLOCK_M, int(flat_head) - batch * p.heads,
          batch, p.sequence(batch).keys};
}

// A cache's pages come in boxes of PAGE_ROWS. TMA gives zeros for one that does not exist.
KW_INLINE void load_keys(const Ring<KV_STAGES>& ring, SharedAddress tiles, const TensorMap& map,
                         const General& p, const Work& tile, int kv_head, int start) {
  const SharedAddress to = tiles + ring.stage * KV_BYTES;
  const Sequence s = tile.sequence(p);
  ring.full().expect(KV_BYTES);
#if PAGE
#pragma unroll 1
  for (int row = 0; row < BLOCK_N; row += PAGE_ROWS) {
    const int key = start + row, page = key < s.keys ? p.page_of(s, key) : -1;
    load_panels<BLOCK_N>(to + row * PANEL_ROW_BYTES, map, ring.full(), u32(key) % PAGE, kv_head,
                         page);
  }
#else
  load_panels<BLOCK_N>(to, map, ring.full(), s.start + start, kv_head, s.index);
#endif
}

// One thread loads Q and K, and takes the tiles. Another follows it with V, so neither holds the
// other up.
KW_INLINE void produce_scores(Rings& rings, const General& p, const Maps& maps,
                              const Schedule& schedule) {
  // Every tile draws once, which wraps the counter.
  const auto draw = [&] { return gridDim.x + atomicInc(schedule.counter, schedule.tiles - 1); };
  for (u32 index = blockIdx.x; index < schedule.tiles;) {
    const Work tile = work_at(p, schedule, index);
    const Sequence s = tile.sequence(p);
    if (PACKED && tile.first >= s.queries) {
      index = draw();
      continue;
    }
    rings.q.wait_until_empty();
    rings.put(tile);
    rings.q.full().expect(Q_BYTES);
    load_panels<BLOCK_M>(rings.shared + rings.q.stage * Q_BYTES, maps.q, rings.q.full(),
                         s.start + tile.first, tile.head, s.index);
    rings.q.advance();
    const int lowest = tile.first_block(p), kv_head = u32(tile.head) / p.group;
#pragma unroll 1
    for (int start = tile.last_block(p); start >= lowest; start -= BLOCK_N) {
      // Late, so that a block claims its next tile only when it is nearly free.
      if (start == lowest) index = draw();
      rings.k.wait_until_empty();
      load_keys(rings.k, rings.shared + K_AT, maps.k, p, tile, kv_head, start);
      rings.k.advance();
    }
  }
  rings.q.wait_until_empty();
  rings.put({-1});
  rings.q.full().arrive();
}

// For a whole warp, of which one lane loads.
KW_INLINE void produce_values(Rings& rings, const General& p, const Maps& maps) {
  for (Work tile = rings.take(); tile.first >= 0; tile = rings.take()) {
    if (elect_one()) rings.q.empty().arrive();
    rings.q.advance();
    const int lowest = tile.first_block(p), kv_head = u32(tile.head) / p.group;
#pragma unroll 1
    for (int start = tile.last_block(p); start >= lowest; start -= BLOCK_N) {
      rings.v.wait_until_empty();
      if (elect_one()) load_keys(rings.v, rings.shared + V_AT, maps.v, p, tile, kv_head, start);
      rings.v.advance();
    }
  }
}
