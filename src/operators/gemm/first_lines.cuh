// Asks L2 for what the first wave of tiles loads first. TMA must fetch its descriptor before it can
// ask, and these requests travel meanwhile. first-lines.ts is the host's side.
#pragma once
#include <kw/hopper.cuh>

#include "problem.cuh"

// The starts of an operand's stored rows. Distances are in elements.
struct FirstLines {
  static constexpr int PIECE = 64 / sizeof(In);

  const In* data;
  i64 ld, part_stride;
  Divisor per_row;  // pieces
  u32 pieces;

  // The grid's warps share the pieces, one a lane.
  static KW_INLINE u32 piece_of(int warp) {
    return (warp * gridDim.x + blockIdx.x) * 32 + threadIdx.x % 32;
  }

  // For each part of k.
  template <int PARTS>
  KW_INLINE void prefetch(int warp) const {
    const u32 piece = piece_of(warp);
    if (piece >= pieces) return;
    const u32 row = per_row.quotient(piece);
    const In* from = data + row * ld + (piece - row * per_row.value) * PIECE;
#pragma unroll
    for (int part = 0; part < PARTS; ++part) prefetch_line(from + part * part_stride);
  }
};
