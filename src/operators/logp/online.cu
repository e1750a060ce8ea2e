// The log-probability of each row's chosen token, in one read of the logits.
//   Launch        a block of THREADS for each row
//   Memory        LOADS 16-byte loads in flight a thread. The gradient, if asked for, reads the row
//                 again.
//   Accumulation  f32, with a running maximum. There are no knobs and no split of a row: the order
//                 of the sum depends on the vocabulary alone, so a row gives the same bits in any
//                 batch.
//   Runs on       any GPU, and the cpu device
#include "targets.cuh"

constexpr int THREADS = 256, LOADS = 4, WIDTH = PER_CHUNK<ELEMENT>;

// gradient = upstream (onehot - softmax) / temperature; zeros where the row has no valid token.
KW_INLINE void write_gradient(const ELEMENT* row, ELEMENT* gradient, const Targets& targets,
                              const Mass& mass, int chosen, float upstream) {
  const float scale = scale_of(targets), factor = upstream / targets.temperature,
              inverse = 1 / mass.sum;
  for_each_span<THREADS, 1, ALIGNED>(row, targets.vocab, 0, [&](const float* logits, int first) {
    struct alignas(16) Chunk {
      ELEMENT values[WIDTH];
    } chunk;
#pragma unroll
    for (int i = 0; i < WIDTH; ++i) {
      const float probability = fast_exp2((logits[i] - mass.top) * scale) * inverse;
      chunk.values[i] =
          from_float<ELEMENT>(chosen < 0 ? 0 : factor * ((first + i == chosen) - probability));
      if (!ALIGNED && first + i < targets.vocab) gradient[first + i] = chunk.values[i];
    }
    if (ALIGNED) *reinterpret_cast<Chunk*>(gradient + first) = chunk;
  });
}

__global__ void __launch_bounds__(THREADS)
    logp_online(const ELEMENT* logits, Targets targets, const float* upstream, ELEMENT* gradient) {
  const i64 row = blockIdx.x, start = row * targets.vocab;
  const float scale = scale_of(targets);
  const int chosen = targets.chosen(row);
  Mass mass = Mass::none();
  for_each_span<THREADS, LOADS, ALIGNED>(
      logits + start, targets.vocab, -infinity(),
      [&](const float* values, i64) { mass.add<LOADS * WIDTH, HAS_ENTROPY>(values, scale); });
  mass.merge_block<THREADS>(scale);
  if (threadIdx.x == 0)
    targets.store(row, mass.log_probability(to_float(logits[start + greater(chosen, 0)]), scale),
                  mass.entropy());
  if (HAS_GRADIENT)
    write_gradient(logits + start, gradient + start, targets, mass, chosen, upstream[row]);
}
