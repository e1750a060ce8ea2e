// What every grouped GEMM variant shares. Size's `batch` counts the groups.
//   ALONG_K 0   C[rows of g] = A[rows of g] B[g]. Rows after the last group become zeros.
//   ALONG_K 1   C[g] = A[rows of g]ᵀ B[rows of g]. An empty group gives zeros.
//   ACCUMULATES adds to C instead, and along k passes over empty groups
// An end is read as at least the one before and at most the rows that exist, so none can cause an
// access out of bounds.
#pragma once
#include "../gemm/problem.cuh"

// The rows that no group has are group number `size.batch`.
struct Group {
  int index, begin, end;

  KW_INLINE int rows() const { return end - begin; }

  // The group's own product, which starts at `first_row()` of C.
  KW_INLINE Size part_of(const Size& size) const {
    if (ALONG_K) return {size.m, size.n, rows(), 1};
    return {rows(), size.n, index < size.batch ? size.k : 0, 1};
  }
  KW_INLINE int first_row() const { return ALONG_K ? 0 : begin; }
  KW_INLINE int matrix_of_c() const { return ALONG_K ? index : 0; }
  KW_INLINE Operand part_of_a(const Operand& a) const { return {a.data + begin * a.ld, a.ld, 0}; }
  KW_INLINE Operand part_of_b(const Operand& b) const {
    return ALONG_K ? part_of_a(b) : Operand{b.data + index * b.stride, b.ld, 0};
  }
  KW_INLINE Epilogue epilogue(const Output& output, const Size& size) const {
    return {output, {ALONG_K ? size.m : end, size.n}, matrix_of_c()};
  }
};

KW_INLINE int all_rows(const Size& size) { return ALONG_K ? size.k : size.m; }

// Goes through the groups one by one, and gives the first that `wanted` accepts.
template <class Wanted>
KW_INLINE Group first_group(const Size& size, const int* ends, Wanted wanted) {
  Group group{0, 0, 0};
  for (; group.index < size.batch; ++group.index, group.begin = group.end) {
    group.end = lesser(greater(ends[group.index], group.begin), all_rows(size));
    if (wanted(group)) return group;
  }
  return {size.batch, group.begin, all_rows(size)};
}

// Finds the group and place of a tile, where tiles are numbered group after group. A whole warp
// asks, for rising numbers, and holds 32 groups at a time.
template <int TILE_M, int TILE_N>
struct GroupWalk {
  static constexpr int BAND_ROWS = 2048;
  const Size& size;
  const int* ends;
  int first = -32, begin = 0, end = 0;
  u32 tiles_so_far = 0;  // with this lane's group

  template <class T, class F>
  static KW_INLINE T scan(T value, F combine) {
#pragma unroll
    for (int by = 1; by < 32; by *= 2) {
      const T earlier = __shfl_up_sync(~0u, value, by);
      if (threadIdx.x % 32 >= by) value = combine(value, earlier);
    }
    return value;
  }

  KW_INLINE u32 tiles_down(const Group& group) const {
    if (ALONG_K)
      return group.index < size.batch && (!ACCUMULATES || group.rows()) ? tiles_in(size.m, TILE_M)
                                                                        : 0;
    return ceil_div(group.rows(), TILE_M);
  }

  KW_INLINE void load_more() {
    const int lane = threadIdx.x % 32, index = (first += 32) + lane;
    const int reached = __shfl_sync(~0u, end, 31);
    const int given = index < size.batch ? ends[index] : all_rows(size);
    end = scan(lesser(greater(given, reached), all_rows(size)),
               [](int a, int b) { return greater(a, b); });
    begin = __shfl_up_sync(~0u, end, 1);
    if (lane == 0) begin = reached;
    tiles_so_far = __shfl_sync(~0u, tiles_so_far, 31) +
                   scan(tiles_down({index, begin, end}) * tiles_in(size.n, TILE_N),
                        [](u32 a, u32 b) { return a + b; });
  }

  // False beyond the last tile.
  KW_INLINE bool find(u32 number, Group& group, TileIndex& tile) {
    u32 later;
    while (!(later = __ballot_sync(~0u, number < tiles_so_far))) {
      if (first + 32 > size.batch) return false;
      load_more();
    }
    const int lane = __ffs(later) - 1;
    group = {first + lane, __shfl_sync(~0u, begin, lane), __shfl_sync(~0u, end, lane)};
    const u32 down = tiles_down(group), across = tiles_in(size.n, TILE_N);
    const u32 own = number + down * across - __shfl_sync(~0u, tiles_so_far, lane);
    tile =
        tile_at(own, down, across, ceil_div(down, ceil_div(down, u32(BAND_ROWS * 3 / 2 / TILE_M))));
    return true;
  }
};
