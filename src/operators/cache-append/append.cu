// Puts each sequence's newest keys and values into a paged cache.
//   Launch   a block for each token; a thread moves 16 bytes at a time
//   Runs on  any GPU, and the cpu device
#include <kw/numeric.cuh>
using namespace kw;

struct Cache {
  void *k, *v;
  const int *table, *lengths;  // the lengths count the new tokens
  int page, pages, table_width;
};

// A token whose place or page does not exist is dropped. `chunks` make one token.
__global__ void __launch_bounds__(128)
    append(const void* k, const void* v, Cache cache, int seq, int chunks) {
  const int sequence = blockIdx.x / seq;
  const int place = greater(cache.lengths[sequence], 0) - seq + int(blockIdx.x % seq);
  if (place < 0 || place / cache.page >= cache.table_width) return;
  const int page = cache.table[i64(sequence) * cache.table_width + place / cache.page];
  if (u32(page) >= u32(cache.pages)) return;
  const i64 from = i64(blockIdx.x) * chunks,
            to = (i64(page) * cache.page + place % cache.page) * chunks;
#pragma unroll 1
  for (int i = threadIdx.x; i < chunks; i += 128) {
    static_cast<uint4*>(cache.k)[to + i] = static_cast<const uint4*>(k)[from + i];
    static_cast<uint4*>(cache.v)[to + i] = static_cast<const uint4*>(v)[from + i];
  }
}
