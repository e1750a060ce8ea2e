import { mapValues, maxBy } from '../../core/collections.ts';
import { mixSeed, range, sum } from '../../core/numbers.ts';
import { defineOperator, type TensorSpecs } from '../../core/operator.ts';
import { oneOf, wholeNumbers } from '../../core/shape.ts';
import {
  INDICES,
  type Indices,
  indexDefines,
  ROW_DTYPES,
  type RowDtype,
  rowDefines,
} from '../rows.ts';

export type SampleShape = {
  batch: number;
  vocab: number;
  topK: number;
  topP: number;
  dtype: RowDtype;
  temperature: number;
  /** Drops tokens that are less likely than this share of the likeliest. */
  minP?: number;
  /** Whether the four settings are tensors, with a value for each row. */
  perRow?: boolean;
  /** Whether to give each drawn token's log-probability. */
  logp?: boolean;
  /** The type of the tokens. */
  indices?: Indices;
};

/** Temperature 0 takes the best token, and a top-k of the whole vocabulary is none. */
const settingsOf = ({ vocab, topK, topP, temperature, minP = 0 }: SampleShape) => ({
  top_k: Math.fround(temperature) === 0 ? 1 : topK < vocab ? topK : 0,
  top_p: Math.fround(topP),
  temperature: Math.fround(temperature) || 1,
  min_p: Math.fround(minP),
});

const ROW_SETTINGS = {
  top_ks: 'topKs',
  top_ps: 'topPs',
  temperatures: 'temperatures',
  min_ps: 'minPs',
};

const defines = ({ dtype, vocab, minP, perRow = false, logp = false, indices }: SampleShape) => ({
  ...indexDefines(indices),
  ...rowDefines(dtype, vocab),
  HAS_MIN_P: Boolean(minP) || perRow,
  PER_ROW: perRow,
  HAS_LOGP: logp,
});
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
        ...mapValues(ROW_SETTINGS, (name) => (shape.perRow ? name : null)),
      },
      shape.logp ? 'logp' : null,
    ],
  },
];

/** By a sort, with the noise of problem.cuh. */
function drawOne(
  logits: Float64Array,
  key: number,
  shape: SampleShape,
): [token: number, logp: number] {
  const { top_k, top_p, temperature, min_p } = settingsOf(shape);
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
    return keep && !(exponent(token) < Math.log(min_p));
  });
  // mixSeed starts from a constant, which the first part cancels so that the hash goes on from `key`.
  const uniform = (token: number) => (mixSeed(key ^ 0x9e3779b9 ^ token, key) + 0.5) / 2 ** 32;
  const drawn = maxBy(kept, (token) => exponent(token) - Math.log(-Math.log1p(-uniform(token))))!;
  return [
    drawn,
    exponent(drawn) - Math.log(sum(range(logits.length).map((token) => Math.exp(exponent(token))))),
  ];
}

export const sample = defineOperator<SampleShape, TensorSpecs>({
  name: 'sample',
  summary: 'a seeded draw with temperature, top-k, top-p and min-p',
  shapes: [{ batch: 64, vocab: 128256, topK: 50, topP: 0.9, dtype: 'bf16' } as SampleShape],
  cpuShapes: [{ batch: 2, vocab: 8192 }],
  checkShapes: [
    { batch: 3, vocab: 3001, topK: 0, dtype: 'f16', temperature: 1.5 },
    { batch: 3, vocab: 1001, topK: 300, dtype: 'f32' },
  ],
  optional: { temperature: 1, minP: 0, perRow: false, logp: false, indices: 'i32' },
  validate: (shape) =>
    wholeNumbers(shape, ['batch', 'vocab'], 1, 2 ** 30) ??
    wholeNumbers(shape, ['topK'], 0) ??
    oneOf(shape, 'dtype', ROW_DTYPES) ??
    oneOf({ indices: 'i32', ...shape }, 'indices', INDICES) ??
    (shape.topP > 0 && shape.topP <= 1 ? undefined : 'topP must be above 0 and at most 1') ??
    ((shape.minP ?? 0) >= 0 && (shape.minP ?? 0) <= 1 ? undefined : 'minP must be from 0 to 1') ??
    (shape.temperature >= 0 ? undefined : 'temperature must not be negative'),
  tensors: ({ batch, vocab, dtype, perRow, logp, indices = 'i32' }) => ({
    logits: { role: 'in', dtype, shape: [batch, vocab], init: { normal: { std: 2 } } },
    seed: { role: 'in', dtype: 'u32', shape: [1], init: 'bits' },
    ...(perRow && {
      temperatures: { role: 'in', dtype: 'f32', shape: [batch], init: { uniform: [0.5, 2] } },
      topKs: { role: 'in', dtype: 'i32', shape: [batch], init: { integers: [0, 300] } },
      topPs: { role: 'in', dtype: 'f32', shape: [batch], init: { uniform: [0.5, 1.2] } },
      minPs: { role: 'in', dtype: 'f32', shape: [batch], init: { uniform: [0, 0.1] } },
    }),
    tokens: { role: 'out', dtype: indices, shape: [batch], mayBeZero: vocab < 64 },
    ...(logp && {
      logp: {
        role: 'out',
        dtype: 'f32',
        shape: [batch],
        tolerance: { rtol: 1e-5, scaleTol: 0, atol: 2e-5 },
        mayBeZero: vocab < 64,
      },
    }),
  }),
  reference({ logits, seed, tokens, logp, temperatures, topKs, topPs, minPs }, shape) {
    for (const row of range(shape.batch)) {
      const own = shape.perRow && {
        temperature: temperatures![row]!,
        topK: topKs![row]!,
        topP: topPs![row]!,
        minP: minPs![row]!,
      };
      const values = logits!.subarray(row * shape.vocab, (row + 1) * shape.vocab);
      const [token, chance] = drawOne(values, mixSeed(seed![0]!, row), { ...shape, ...own });
      tokens![row] = token;
      if (logp) logp[row] = chance;
    }
  },
  deviceReference: {
    source: './naive.cu',
    precision: 'f64',
    defines,
    plan: planOf('sample_naive<double>'),
  },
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
