// Each row's gradient, from a log-probability and its upstream gradient that the caller gives.
//   Launch   a warp for each row
//   Runs on  any GPU, and the cpu device
#include "kept_rows.cuh"

struct Given {
  const INDEX* targets;
  const float *logp, *upstream;
  int vocab, ignore;

  KW_INLINE bool counts(int i) const {
    return targets[i] != ignore && u64(targets[i]) < u64(vocab) && upstream[i] != 0;
  }
};

__global__ void __launch_bounds__(128) take_given(Rows rows, Kept kept, Given given) {
  const int index = own_row();
  if (index >= *rows.count || threadIdx.x % 32) return;
  const float logp = given.logp[kept.tokens[index]], upstream = given.upstream[kept.tokens[index]];
  Row& row = rows.row(index);
  row.offset = logp * LOG2E, row.entry = expm1f(logp), row.factor = -upstream * (rows.scale * LN2);
}
