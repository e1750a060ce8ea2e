import { ceilDiv } from '../../core/numbers.ts';
import { defineOperator, type TensorSpecs } from '../../core/operator.ts';
import type { Argument, Launch, Plan } from '../../core/plan.ts';
import { oneOf, wholeNumbers } from '../../core/shape.ts';
import { operandArgument } from '../gemm/problem.ts';
import {
  referenceRow,
  TARGET_OPTIONAL,
  type TargetShape,
  targetsArgument,
  targetTensors,
  validateTargets,
} from '../logp/targets.ts';
import { indexDefines } from '../rows.ts';
import {
  BARRIER_BYTES,
  needsAmpere,
  needsHopper,
  operandMaps,
  pacing,
  stageBytes,
  threadsOf,
} from '../tile-pipeline.ts';

export type LinearLogpShape = TargetShape & { hidden: number; dtype: 'bf16' | 'f16' };

const defines = ({ dtype, entropy, indices }: LinearLogpShape) => ({
  ...indexDefines(indices),
  IN: dtype,
  OUT: 'f32',
  A_MN: 0,
  B_MN: 0,
  HAS_BIAS: 0,
  HAS_BETA: 0,
  ACTIVATION: 0,
  HAS_ENTROPY: entropy,
});

function operandsOf({ tokens, vocab, hidden }: LinearLogpShape) {
  const matrix = (tensor: string, rows: number) => ({
    tensor,
    rows,
    columns: hidden,
    ld: hidden,
    stride: rows * hidden,
    mn: false,
  });
  return [matrix('hiddenStates', tokens), matrix('weights', vocab)] as const;
}

/** A launch that leaves parts for tiles of `width`, then the one that merges them. */
function planOf(
  shape: LinearLogpShape,
  width: number,
  main: Omit<Launch, 'args'>,
  operands: Argument[] = operandsOf(shape).map(operandArgument),
  real = 'float',
): Plan {
  const { tokens, vocab, hidden } = shape;
  const count = ceilDiv(vocab, width);
  const dtype = real === 'float' ? 'f32' : 'f64';
  const args: Argument[] = [
    { m: tokens, n: vocab, k: hidden, batch: 1 },
    targetsArgument(shape),
    { masses: 'masses', chosen: 'chosen', count },
  ];
  return {
    scratch: { masses: { dtype, shape: [tokens, count, 3] }, chosen: { dtype, shape: [tokens] } },
    launches: [
      { ...main, args: [...args, ...operands], clear: ['invalid'] },
      {
        kernel: `merge_parts<${real}>`,
        grid: [ceilDiv(tokens, 4)],
        block: [128],
        args,
        overlap: true,
      },
    ],
  };
}

const naivePlan = (real: string) => (shape: LinearLogpShape) =>
  planOf(
    shape,
    64,
    {
      kernel: `linear_logp_naive<${real}>`,
      grid: [ceilDiv(shape.tokens, 64) * ceilDiv(shape.vocab, 64)],
      block: [256],
    },
    undefined,
    real,
  );

const whyUnaligned = ({ hidden }: LinearLogpShape) =>
  hidden % 8 !== 0 && 'needs a hidden size that is a multiple of 8';

/** The tile widths are fixed, so that a row's result does not depend on the batch. */
const [WGMMA_WIDTH, WGMMA_STAGES] = [256, 4];
/** Beside the softmax, the sums of a 128 x 128 tile would spill. */
const MMA_TILE = { BLOCK_M: 64, BLOCK_N: 128, STAGES: 3 };

export const linearLogp = defineOperator<LinearLogpShape, TensorSpecs>({
  name: 'linear-logp',
  summary: 'logp from hidden states and output weights, never storing the logits',
  shapes: [{ tokens: 8192, hidden: 4096, vocab: 128256, dtype: 'bf16' } as LinearLogpShape],
  cpuShapes: [{ tokens: 32, hidden: 64, vocab: 512 }],
  checkShapes: [
    {
      tokens: 133,
      hidden: 72,
      vocab: 301,
      dtype: 'f16',
      temperature: 0.7,
      entropy: true,
      ignoreIndex: 7,
    },
  ],
  optional: TARGET_OPTIONAL,
  validate: (shape) =>
    validateTargets(shape) ??
    wholeNumbers(shape, ['hidden'], 1, 2 ** 30) ??
    oneOf(shape, 'dtype', ['bf16', 'f16']),
  tensors: (shape) => ({
    hiddenStates: { role: 'in', dtype: shape.dtype, shape: [shape.tokens, shape.hidden] },
    weights: {
      role: 'in',
      dtype: shape.dtype,
      shape: [shape.vocab, shape.hidden],
      init: { normal: { std: 2 / Math.sqrt(shape.hidden) } },
    },
    ...targetTensors(
      shape,
      (4e-5 * Math.max(1, shape.hidden / 512)) / Math.min(1, shape.temperature),
    ),
  }),
  backward: ({ temperature, ignoreIndex, dtype }) =>
    dtype === 'bf16'
      ? [
          {
            operator: 'linear-logp-backward',
            shape: { temperature, ignoreIndex },
            inputs: {
              hiddenStates: 'hiddenStates',
              weights: 'weights',
              targets: 'targets',
              logp: 'logp',
              upstream: 'grad:logp',
            },
            gradients: { hiddenStates: 'dHidden', weights: 'dWeights' },
          },
        ]
      : undefined,
  reference(tensors, shape) {
    const { hidden, vocab } = shape;
    for (let row = 0; row < shape.tokens; row++) {
      const state = tensors.hiddenStates!.subarray(row * hidden, (row + 1) * hidden);
      const logit = (_: unknown, token: number) =>
        state.reduce((sum, value, i) => sum + value * tensors.weights![token * hidden + i]!, 0);
      referenceRow(tensors, shape, row, Float64Array.from({ length: vocab }, logit));
    }
  },
  deviceReference: { source: './naive.cu', precision: 'f64', defines, plan: naivePlan('double') },
  cost: ({ tokens, hidden, vocab }) => ({ flops: 2 * tokens * hidden * vocab, tokens }),
  variants: {
    wgmma: {
      source: './wgmma.cu',
      summary: 'persistent wgmma with a softmax epilogue',
      knobs: { CLUSTER_M: [2, 1], BAND: [16, 8, 32] },
      supports: (shape, target) => whyUnaligned(shape) || needsHopper(shape, target),
      suggest: ({ tokens }) => ({ CLUSTER_M: tokens > 1024 ? 2 : 1 }),
      defines: (shape) => ({ ...defines(shape), BLOCK_N: WGMMA_WIDTH, STAGES: WGMMA_STAGES }),
      plan(shape, { CLUSTER_M }, { smCount }) {
        const [a, b] = operandsOf(shape);
        const down = ceilDiv(shape.tokens, 128 * CLUSTER_M);
        const tiles = down * ceilDiv(shape.vocab, WGMMA_WIDTH);
        const clusters = Math.min(Math.floor(smCount / CLUSTER_M), tiles);
        // One row of tiles shares no weights.
        const pace = pacing(down > 1 ? tiles / clusters : 0);
        const sharedBytes = WGMMA_STAGES * stageBytes(128, WGMMA_WIDTH) + BARRIER_BYTES;
        const main = {
          kernel: 'linear_logp_wgmma',
          grid: [clusters * CLUSTER_M],
          cluster: [CLUSTER_M],
          block: [threadsOf(128)],
          sharedBytes,
        };
        const { launches, scratch } = planOf(shape, WGMMA_WIDTH, main, [
          operandMaps(a, shape.dtype, 1, 128, 1),
          operandMaps(b, shape.dtype, 1, WGMMA_WIDTH, CLUSTER_M),
          pace.counts,
        ]);
        return { launches, scratch: { ...scratch, ...pace.scratch } };
      },
    },
    mma: {
      source: './mma.cu',
      summary: 'mma.sync with a softmax epilogue',
      supports: (shape, target) => whyUnaligned(shape) || needsAmpere(shape, target),
      defines: (shape) => ({ ...defines(shape), ...MMA_TILE }),
      plan(shape) {
        const { BLOCK_M, BLOCK_N, STAGES } = MMA_TILE;
        const grid = [ceilDiv(shape.tokens, BLOCK_M) * ceilDiv(shape.vocab, BLOCK_N)];
        return planOf(shape, BLOCK_N, {
          kernel: 'linear_logp_mma',
          grid,
          block: [128],
          sharedBytes: STAGES * stageBytes(BLOCK_M, BLOCK_N),
        });
      },
    },
    naive: {
      source: './naive.cu',
      summary: 'plain tiles',
      baseline: true,
      defines,
      plan: naivePlan('float'),
    },
  },
  peers: {
    torch: { python: '../logp/peers.py:linear_eager' },
    'torch-compile': { python: '../logp/peers.py:linear_compiled' },
  },
});
