// A small top-k, from the few tokens that can be in it.
#pragma once
#include "row.cuh"

constexpr int GROUPS = THREADS / 4, SMALL_TOP_K = GROUPS / 2, SHORTLIST = THREADS / 2;

// The k-th greatest of the groups' maxima, which the k-th logit is not under.
KW_INLINE float lower_bound(float own_top, int k) {
  __shared__ float own_tops[THREADS];
  __shared__ __align__(16) float group_tops[GROUPS];
  // A group's threads lie far apart, so that a short row still fills many groups.
  own_tops[threadIdx.x] = own_top;
  __syncthreads();
  const float top = warp_max<4>(own_tops[threadIdx.x / 4 + threadIdx.x % 4 * GROUPS]);
  if (threadIdx.x % 4 == 0) group_tops[threadIdx.x / 4] = top;
  __syncthreads();
  float at_least = 0;
#pragma unroll
  for (int i = 0; i < GROUPS / 16; ++i) {
    const float4 four = reinterpret_cast<const float4*>(group_tops)[4 * i + threadIdx.x % 4];
    at_least +=
        float(four.x >= top) + float(four.y >= top) + float(four.z >= top) + float(four.w >= top);
  }
  return block_max<THREADS>(warp_sum<4>(at_least) >= k ? top : -infinity());
}

struct Shortlist {
  u64 ranks[SHORTLIST];
  u32 masses[SHORTLIST], count;

  // Only the chunks of threads that saw such a logit are read again, by the whole block.
  KW_INLINE void gather(const Row& row, float own_top) {
    __shared__ u16 finders[THREADS];
    __shared__ u32 found;
    if (threadIdx.x == 0) count = found = 0;
    const float bound = lower_bound(own_top, row.p.top_k);
    if (own_top >= bound && threadIdx.x * WIDTH < row.p.vocab)
      finders[atomicAdd(&found, 1)] = threadIdx.x;
    __syncthreads();
    const u32 chunks = found * ceil_div(row.p.vocab, THREADS * WIDTH);
    for (u32 chunk = threadIdx.x; chunk < chunks; chunk += THREADS) {
      const int first = (chunk / found * THREADS + finders[chunk % found]) * WIDTH;
      float values[WIDTH];
#pragma unroll
      for (int i = 0; i < WIDTH; ++i) values[i] = row.logit(lesser(first + i, row.p.vocab - 1));
#pragma unroll
      for (int i = 0; i < WIDTH; ++i) {
        if (fmaxf(values[i], -infinity()) < bound || first + i >= row.p.vocab) continue;
        const u32 place = atomicAdd(&count, 1);
        if (place < SHORTLIST) ranks[place] = rank_of(values[i], first + i);
      }
    }
    __syncthreads();
    if (threadIdx.x < lesser(count, u32(SHORTLIST)))
      masses[threadIdx.x] = row.mass(ranks[threadIdx.x]);
    __syncthreads();
  }
};

// Returns this thread's entry in the draw, or ~0 in all threads where ties overflow the shortlist.
KW_INLINE u64 draw_from_shortlist(const Row& row, float own_top) {
  __shared__ Shortlist list;
  list.gather(row, own_top);
  const u32 count = list.count, entry = threadIdx.x / 2;
  if (count > SHORTLIST) return ~0ull;
  // Two threads share an entry. Their sum has the mass of those ahead, and their number above it.
  constexpr int NUMBER_AT = 48;
  const u64 own = entry < count ? list.ranks[entry] : 0;
  u64 ahead = 0;
#pragma unroll 8
  for (u32 i = threadIdx.x % 2; i < (own ? count : 0); i += 2) {
    const u64 part = 1ull << NUMBER_AT | list.masses[i];
    ahead += list.ranks[i] > own ? part : 0;
  }
  ahead = warp_sum<2>(ahead);
  const bool in_top_k = own && threadIdx.x % 2 == 0 && ahead >> NUMBER_AT < row.p.top_k;
  const u64 total = block_sum<THREADS>(u64(in_top_k ? list.masses[entry] : 0));
  return in_top_k && (row.p.top_p >= 1 || ahead % (1ull << NUMBER_AT) < row.share(total))
             ? row.noisy(own, row_key(row.p))
             : 0;
}
