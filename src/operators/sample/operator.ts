import { maxBy } from '../../core/collections.ts';
import { mixSeed, range, sum } from '../../core/numbers.ts';
import { defineOperator, type TensorSpecs } from '../../core/operator.ts';
import { oneOf, wholeNumbers } from '../../core/shape.ts';
import { ROW_DTYPES, type RowDtype, rowDefines } from '../rows.ts';

export type SampleShape = {
  batch: number;
  vocab: number;
  topK: number;
  topP: number;
  dtype: RowDtype;
  temperature: number;
};

/** Temperature 0 takes the best token, and a top-k of the whole vocabulary is none. */
const settingsOf = ({ vocab, topK, topP, temperature }: SampleShape) => ({
  top_k: Math.fround(temperature) === 0 ? 1 : topK < vocab ? topK : 0,
  top_p: Math.fround(topP),
  temperature: Math.fround(temperature) || 1,
});

const defines = ({ dtype, vocab }: SampleShape) => rowDefines(dtype, vocab);
const planOf = (kernel: string) => (shape: SampleShape) => [
  {
    kernel,
    grid: [shape.batch],
    block: [1024],
    args: [
      {
        logits: 'logits',
        seed: 'seed',
        tokens: 'tokens',
        vocab: shape.vocab,
        ...settingsOf(shape),
      },
    ],
  },
];

/** By a sort, with the noise of problem.cuh. */
function drawOne(logits: Float64Array, key: number, shape: SampleShape): number {
  const { top_k, top_p, temperature } = settingsOf(shape);
  const ranked = range(logits.length)
    .sort((a, b) => logits[b]! - logits[a]! || a - b)
    .slice(0, top_k || undefined);
  const top = Math.max(logits[ranked[0]!]!, -Number.MAX_VALUE);
  const exponent = (token: number) =>
    logits[token] === top ? 0 : (logits[token]! - top) / temperature;
  let left =
    top_p < 1
      ? top_p * sum(ranked.map((token) => Math.exp(exponent(token))))
      : Number.POSITIVE_INFINITY;
  const kept = ranked.filter((token) => {
    const keep = left > 0;
    left -= Math.exp(exponent(token));
    return keep;
  });
  // mixSeed starts from a constant, which the first part cancels so that the hash goes on from `key`.
  const uniform = (token: number) => (mixSeed(key ^ 0x9e3779b9 ^ token, key) + 0.5) / 2 ** 32;
  return maxBy(kept, (token) => exponent(token) - Math.log(-Math.log1p(-uniform(token))))!;
}

export const sample = defineOperator<SampleShape, TensorSpecs>({
  name: 'sample',
  summary: 'a seeded draw with temperature, top-k and top-p',
  shapes: [{ batch: 64, vocab: 128256, topK: 50, topP: 0.9, dtype: 'bf16' } as SampleShape],
  cpuShapes: [{ batch: 2, vocab: 8192 }],
  checkShapes: [
    { batch: 3, vocab: 3001, topK: 0, dtype: 'f16', temperature: 1.5 },
    { batch: 3, vocab: 1001, topK: 300, dtype: 'f32' },
  ],
  optional: { temperature: 1 },
  validate: (shape) =>
    wholeNumbers(shape, ['batch', 'vocab'], 1, 2 ** 30) ??
    wholeNumbers(shape, ['topK'], 0) ??
    oneOf(shape, 'dtype', ROW_DTYPES) ??
    (shape.topP > 0 && shape.topP <= 1 ? undefined : 'topP must be above 0 and at most 1') ??
    (shape.temperature >= 0 ? undefined : 'temperature must not be negative'),
  tensors: ({ batch, vocab, dtype }) => ({
    logits: { role: 'in', dtype, shape: [batch, vocab], init: { normal: { std: 2 } } },
    seed: { role: 'in', dtype: 'u32', shape: [1], init: 'bits' },
    tokens: { role: 'out', dtype: 'i32', shape: [batch], mayBeZero: vocab < 64 },
  }),
  reference({ logits, seed, tokens }, shape) {
    for (const row of range(shape.batch))
      tokens![row] = drawOne(
        logits!.subarray(row * shape.vocab, (row + 1) * shape.vocab),
        mixSeed(seed![0]!, row),
        shape,
      );
  },
  deviceReference: { source: './naive.cu', defines, plan: planOf('sample_naive<double>') },
  cost: ({ batch }) => ({ tokens: batch }),
  variants: {
    select: {
      source: './select.cu',
      summary: 'a shortlist or a radix select, and no sort',
      defines,
      plan: planOf('sample_select'),
    },
    naive: {
      source: './naive.cu',
      summary: 'bisection, a pass for each bit',
      baseline: true,
      defines,
      plan: planOf('sample_naive<float>'),
    },
  },
  peers: { torch: { python: './peers.py:sample' } },
});
