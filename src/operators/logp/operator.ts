import { defineOperator, type TensorSpecs } from '../../core/operator.ts';
import { oneOf } from '../../core/shape.ts';
import { indexDefines, ROW_DTYPES, type RowDtype, rowDefines } from '../rows.ts';
import {
  referenceRow,
  TARGET_OPTIONAL,
  type TargetShape,
  targetsArgument,
  targetTensors,
  validateTargets,
} from './targets.ts';

export type LogpShape = TargetShape & { dtype: RowDtype; gradient: boolean };

const defines = ({ dtype, vocab, entropy, gradient, indices }: LogpShape) => ({
  ...indexDefines(indices),
  ...rowDefines(dtype, vocab),
  HAS_ENTROPY: entropy,
  HAS_GRADIENT: gradient,
});

const planOf = (kernel: string) => (shape: LogpShape) => {
  const gradient = shape.gradient ? ['upstream', 'dLogits'] : [null, null];
  return [
    {
      kernel,
      grid: [shape.tokens],
      block: [256],
      args: ['logits', targetsArgument(shape), ...gradient],
      clear: ['invalid'],
    },
  ];
};

export const logp = defineOperator<LogpShape, TensorSpecs>({
  name: 'logp',
  summary: "the log-probability of each row's chosen token, with entropy and gradient",
  shapes: [{ tokens: 8192, vocab: 128256, dtype: 'bf16' } as LogpShape],
  cpuShapes: [{ tokens: 8, vocab: 16384 }],
  checkShapes: [
    { tokens: 5, vocab: 10007, dtype: 'f16', temperature: 0.7, entropy: true, gradient: true },
    { tokens: 9, vocab: 3, dtype: 'f32', ignoreIndex: 1, gradient: true },
  ],
  optional: { ...TARGET_OPTIONAL, gradient: false },
  validate: (shape) => validateTargets(shape) ?? oneOf(shape, 'dtype', ROW_DTYPES),
  tensors(shape) {
    const { tokens, vocab, dtype } = shape;
    return {
      logits: { role: 'in', dtype, shape: [tokens, vocab], init: { normal: { std: 3 } } },
      ...targetTensors(shape, 2e-5),
      ...(shape.gradient && {
        upstream: { role: 'in', dtype: 'f32', shape: [tokens] },
        // Nearly all of a row is tiny beside its one large element, so the row's scale would hide them.
        dLogits: {
          role: 'out',
          dtype,
          shape: [tokens, vocab],
          tolerance: { scaleTol: 0, atol: 2e-6 / shape.temperature },
          mayBeZero: vocab === 1,
        },
      }),
    };
  },
  backward: ({ temperature, ignoreIndex }) => [
    {
      operator: 'logp',
      shape: { temperature, ignoreIndex, gradient: true },
      inputs: { logits: 'logits', targets: 'targets', upstream: 'grad:logp' },
      gradients: { logits: 'dLogits' },
    },
  ],
  reference(tensors, shape) {
    const { logits, targets, upstream, dLogits } = tensors;
    for (let row = 0; row < shape.tokens; row++) {
      const all = referenceRow(
        tensors,
        shape,
        row,
        logits!.subarray(row * shape.vocab, (row + 1) * shape.vocab),
      );
      const slope = (value: number, i: number) =>
        (upstream![row]! * (Number(i === targets![row]) - Math.exp(value))) /
        Math.fround(shape.temperature);
      if (all) dLogits?.set(all.map(slope), row * shape.vocab);
    }
  },
  deviceReference: {
    source: './naive.cu',
    precision: 'f64',
    defines,
    plan: planOf('logp_naive<double, double>'),
  },
  cost: ({ tokens }) => ({ tokens }),
  variants: {
    online: {
      source: './online.cu',
      summary: 'one read, the same bits in any batch',
      defines,
      plan: planOf('logp_online'),
    },
    naive: {
      source: './naive.cu',
      summary: 'a pass for each step',
      baseline: true,
      defines,
      plan: planOf('logp_naive<float, ELEMENT>'),
    },
  },
  peers: {
    torch: { python: './peers.py:eager' },
    'torch-compile': { python: './peers.py:compiled' },
  },
});
