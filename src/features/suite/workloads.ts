/** A model's sizes and a grid of batches, lengths, vocabularies and dtypes, as operators' shapes. */

import { combinations } from '../../core/collections.ts';
import { fail } from '../../core/errors.ts';
import type { Shape } from '../../core/operator.ts';
import { formatPairs, parseValue } from '../../core/shape.ts';
import { PASSES } from '../../operators/grouped-gemm/problem.ts';

export interface Workload {
  operator: string;
  shape: Shape;
}

const model = (
  hidden: number,
  inner: number,
  heads: number,
  kvHeads: number,
  vocab: number,
  length = 2048,
) => ({
  hidden,
  inner,
  dim: hidden / heads,
  heads,
  kvHeads,
  vocab,
  length,
  experts: 0,
  active: 0,
  fp8: false,
});

export const PRESETS = {
  smoke: { ...model(128, 256, 2, 1, 1000, 32), experts: 4, active: 2 },
  'llama3-8b': model(4096, 14336, 32, 8, 128256),
  'llama3-70b': model(8192, 28672, 64, 8, 128256),
  'qwen2.5-7b': model(3584, 18944, 28, 4, 152064),
  'grpo-step': { ...model(1536, 8960, 12, 2, 151936, 512), batch: 32 },
  'mixtral-8x7b': { ...model(4096, 14336, 32, 8, 32000), experts: 8, active: 2 },
  'qwen3-30b-a3b-fp8': {
    ...model(2048, 768, 32, 4, 151936),
    dim: 128,
    experts: 128,
    active: 8,
    fp8: true,
  },
};

type Point = ReturnType<typeof model> & { batch: number; dtype: string };

const attention = ({ batch, heads, kvHeads, dim, length, dtype }: Point, seq: number) => ({
  batch,
  heads,
  kvHeads,
  seq,
  kvSeq: length,
  dim,
  causal: seq > 1,
  dtype,
});

const packed = ({ batch, length, heads, kvHeads, dim, dtype }: Point) => [
  { sequences: 4 * batch, tokens: batch * length, heads, kvHeads, dim, dtype },
];

const lastLayer = ({ batch, length, hidden, vocab, dtype }: Point) => [
  { tokens: batch * length, hidden, vocab, dtype },
];

/** What a preset runs where no operator is named, if that is not all. */
export const OPERATORS_OF: Partial<Record<keyof typeof PRESETS, string[]>> = {
  'grpo-step': [
    'matvec-q4',
    'cache-append',
    'attention',
    'sample',
    'linear-logp',
    'gemm',
    'attention-packed',
    'attention-packed-backward',
    'grpo-loss',
  ],
};

/** Prefill and training take batch·length tokens. Decoding takes one for each sequence. */
const SHAPES: Record<string, (point: Point) => Shape[]> = {
  gemm: ({ batch, length, inner, hidden, dtype, fp8, heads, dim }): Shape[] => [
    fp8
      ? { m: batch * length, n: heads * dim, k: hidden, dtype: 'e4m3', scaling: 'block' }
      : { m: batch * length, n: inner, k: hidden, dtype },
  ],
  'grouped-gemm': ({ batch, length, inner, hidden, dtype, experts, active }) =>
    (experts ? PASSES : []).map((pass) => ({
      groups: experts,
      m: batch * length * active,
      n: inner,
      k: hidden,
      dtype,
      pass,
    })),
  'quantize-fp8': ({ batch, length, hidden, dtype }) => [
    { rows: batch * length, columns: hidden, dtype },
  ],
  attention: (point) => [attention(point, point.length), attention(point, 1)],
  'attention-backward': (point) => [attention(point, point.length)],
  'attention-packed': packed,
  'attention-packed-backward': packed,
  'cache-append': ({ batch, kvHeads, dim, length, dtype }) => [
    { batch, kvHeads, dim, kvSeq: length, dtype },
  ],
  'linear-logp-backward': lastLayer,
  'grpo-loss': (point) => lastLayer(point).map((shape) => ({ ...shape, sequences: point.batch })),
  'matvec-q4': ({ batch, inner, hidden, dtype }) => [{ m: batch, n: inner, k: hidden, dtype }],
  logp: ({ batch, length, vocab, dtype }) => [{ tokens: batch * length, vocab, dtype }],
  'linear-logp': lastLayer,
  sample: ({ batch, vocab, dtype }) => [{ batch, vocab, dtype }],
  reduce: ({ batch, length, hidden, dtype }) => [{ n: batch * length * hidden, dtype }],
};

const DTYPES = ['bf16', 'f16', 'f32', 'tf32', 'e4m3'];

function listOf(flag: string, text: string) {
  const values = text.split(',').map((part) => parseValue(part.trim()));
  const bad = values.find((value) =>
    flag === 'dtype'
      ? !DTYPES.includes(value as string)
      : !Number.isInteger(value) || Number(value) < 1,
  );
  if (bad === undefined) return values;
  return fail(
    'usage',
    `Cannot use "${bad}" in --${flag}.`,
    `Give ${flag === 'dtype' ? `some of ${DTYPES.join(', ')}` : 'whole numbers from 1 up'}, with commas between them.`,
  );
}

export function gridOf(
  operators: string[],
  preset: keyof typeof PRESETS,
  lists: Partial<Record<'batch' | 'length' | 'vocab' | 'dtype', string>>,
): Workload[] {
  const given = Object.entries(lists).flatMap(([flag, text]) =>
    text === undefined ? [] : [[flag, listOf(flag, text)]],
  );
  const points = combinations(Object.fromEntries(given)).map((point) => ({
    batch: 1,
    ...PRESETS[preset],
    dtype: 'bf16',
    ...point,
  }));
  const all = operators.flatMap((operator) =>
    points.flatMap(SHAPES[operator]!).map((shape) => ({ operator, shape })),
  );
  if (!all.length)
    fail(
      'usage',
      `${preset} has no experts, so it has no ${operators.join()}.`,
      'Try --preset mixtral-8x7b.',
    );
  return [
    ...new Map(
      all.map((workload) => [workload.operator + formatPairs(workload.shape), workload]),
    ).values(),
  ];
}
