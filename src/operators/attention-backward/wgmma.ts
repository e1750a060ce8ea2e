/** The host's side of passes.cuh and its kernels. */
import type { KnobValues, Variant } from '../../core/operator.ts';
import type { Launch, Plan } from '../../core/plan.ts';
import type { Target } from '../../core/tiers.ts';
import { generalDefines, type Problem, tileGrid } from '../attention/general.ts';
import {
  keySections,
  mapOf,
  querySections,
  takesWarpgroups,
} from '../attention/warpgroup-tiles.ts';
import { BARRIER_BYTES, threadsOf } from '../tile-pipeline.ts';
import { commonArguments, deltasOf, sinkLaunches } from './plan.ts';

const OWN = 128;
const STEP_ELEMENTS = 8192;
const STAGING_BYTES = 8 * 4096;

const stepOf = ({ dim }: Problem) => STEP_ELEMENTS / dim;

const sharedBytes = (p: Problem, stages: number, fused: boolean) =>
  4 * OWN * p.dim +
  stages * (4 * STEP_ELEMENTS + 8 * stepOf(p)) +
  (fused ? 4 * OWN * stepOf(p) : 0) +
  STAGING_BYTES +
  BARRIER_BYTES;

const TENSORS = {
  keys: { inputs: ['k', 'v'], results: ['dK', 'dV'], other: 'queries' },
  queries: { inputs: ['q', 'dO'], results: ['dQ', 'dQ'], other: 'keys' },
} as const;

function mapsOf(p: Problem, side: 'keys' | 'queries') {
  const { inputs, results, other } = TENSORS[side];
  return {
    own: inputs.map((name) => mapOf(p, name, side, OWN)),
    other: TENSORS[other].inputs.map((name) => mapOf(p, name, other, stepOf(p))),
    results: results.map((name) => mapOf(p, name, side, 16)),
  };
}

function planOf(p: Problem, { STAGES }: KnobValues, target: Target, fused: boolean): Plan {
  const { grid } = tileGrid(p, 'queries', stepOf(p));
  const args = [...commonArguments(p), { notes: 'notes', query_sums: fused ? 'querySums' : null }];
  const perStep = (kernel: string): Launch => ({ kernel, grid, block: [256], args });
  const pass = (side: 'keys' | 'queries') => ({
    grid: tileGrid(p, side, OWN).grid,
    block: [threadsOf(OWN)],
    sharedBytes: sharedBytes(p, STAGES, fused),
  });
  const keyPasses = (p.dim === 256 ? ['true, false', 'false, true'] : ['true, true']).map(
    (part) => ({
      kernel: `key_gradients_wgmma<${part}>`,
      ...pass('keys'),
      args: [...args, keySections(p, OWN, target), mapsOf(p, 'keys')],
    }),
  );
  const queryPass = {
    kernel: 'query_gradients_wgmma',
    source: '../attention-backward/wgmma_queries.cu',
    ...pass('queries'),
    args: [...commonArguments(p), querySections(p, OWN, target), mapsOf(p, 'queries')],
  };
  return {
    scratch: {
      deltas: deltasOf(p, 'f32'),
      notes: { dtype: 'f32', shape: [grid[0]!, 2, stepOf(p)] },
      ...(fused && { querySums: { dtype: 'f32', shape: [grid[0]!, STEP_ELEMENTS] } }),
    },
    launches: [
      perStep('take_notes'),
      ...keyPasses,
      fused ? perStep('finish_query_sums') : queryPass,
      ...sinkLaunches(p, '<ELEMENT, float>'),
    ],
  };
}

function whyNotFused({ deterministic, dim }: Problem): string | undefined {
  if (deterministic) return 'adds up dQ in no fixed order';
  return dim === 256 ? 'takes no dim of 256' : undefined;
}

export const warpgroupVariant = <S>(
  problemOf: (shape: S) => Problem,
  fused: boolean,
): Variant<S> => ({
  source: '../attention-backward/wgmma_keys.cu',
  summary: fused
    ? 'one pass on wgmma, which adds up dQ through TMA'
    : 'a pass for the keys and one for the queries, on wgmma, with no atomics',
  deterministic: !fused,
  knobs: { STAGES: [2, 3], EARLY_VALUES: [1, 0] },
  supports: (shape, target) =>
    (fused && whyNotFused(problemOf(shape))) || takesWarpgroups(problemOf(shape), target),
  constraint: ({ STAGES }, shape, target) =>
    sharedBytes(problemOf(shape), STAGES, fused) <= target.sharedBytesPerBlock ||
    'the ring does not fit',
  suggest: (shape) => ({ STAGES: 2, EARLY_VALUES: Number(problemOf(shape).dim > 64) }),
  defines(shape) {
    const p = problemOf(shape);
    return { ...generalDefines(p), FUSED: fused, PADDED: p.lengths || p.packed };
  },
  plan: (shape, knobs, target) => planOf(problemOf(shape), knobs, target, fused),
});
