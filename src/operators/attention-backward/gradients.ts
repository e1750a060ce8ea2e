/** What the dense and the packed backward share: tensors, plans and cost. */
import { mapValues } from '../../core/collections.ts';
import { product } from '../../core/numbers.ts';
import type {
  BackwardStep,
  DerivedInit,
  OperatorDefinition,
  Shape,
  TensorSpec,
  TensorSpecs,
} from '../../core/operator.ts';
import type { Launch, Plan } from '../../core/plan.ts';
import {
  forwardCost,
  generalDefines,
  inputsOf,
  type Problem,
  roundingOf,
  storagesOf,
  tileGrid,
  validateProblem,
  visibleWork,
} from '../attention/general.ts';
import { attentionReference, backwardReference } from '../attention/reference.ts';
import { needsAmpere } from '../tile-pipeline.ts';
import { commonArguments, deltasOf, sinkLaunches } from './plan.ts';
import { warpgroupVariant } from './wgmma.ts';

/** Beyond this many multiply-adds, the host does not run the forward pass to make inputs. */
const MOST_HOST_WORK = 2 ** 27;

/** The forward needs `lse`, and a cache is for inference. */
export function backwardSteps(operator: string, p: Problem): BackwardStep[] | undefined {
  if (!p.lse || p.page) return undefined;
  const { causal, scale, window, softCap, layout, masking, maskAxes } = p;
  const own = [...Object.keys(inputsOf(p)), 'o', 'lse'].map((name) => [name, name]);
  return [
    {
      operator,
      shape: {
        causal,
        scale,
        window,
        softCap,
        deterministic: false,
        ...(!p.packed && { layout, masking, maskAxes }),
      },
      inputs: { ...Object.fromEntries(own), dO: 'grad:o' },
      gradients: { q: 'dQ', k: 'dK', v: 'dV', ...(p.sinks && { sinks: 'dSinks' }) },
    },
  ];
}

/** Large shapes get results of a typical size. The gradients are a function of whatever is given. */
function forwardResults(p: Problem): Record<'o' | 'lse', TensorSpec['init']> {
  const { pairs } = visibleWork(p);
  if (p.heads * pairs * p.dim > MOST_HOST_WORK)
    return {
      o: { normal: { std: 0.05 } },
      lse: { constant: Math.log(pairs / forwardCost(p).tokens) + 0.5 },
    };
  const exact =
    (name: string): DerivedInit =>
    (values, _, inputs) => {
      const given = mapValues(inputsOf(p), (_, input) => inputs[input]!);
      attentionReference(
        { ...given, o: new Float64Array(product(storagesOf(p).queries.dims)), [name]: values },
        p,
      );
    };
  return { o: exact('o'), lse: exact('lse') };
}

/** Probes leave these alone. dO·v and dO·o cancel in f32, as in any flash backward, so huge ones leave a huge remainder. */
const ORDINARY = { normal: { std: 1 } };

function tensorsOf(p: Problem): TensorSpecs {
  const { dtype } = p;
  const { queries, keys, rows } = storagesOf(p);
  const [inputs, { o, lse }] = [inputsOf(p), forwardResults(p)];
  // A weight's gradient is a difference, whose own rounding is left where the two cancel.
  const tolerance = { rtol: 2 * roundingOf(p), scaleTol: 4 * roundingOf(p), atol: 2e-5 };
  const isLone =
    p.window === 1 ||
    p.kvSeq <= (p.packed ? 2 * p.batch : p.lengths || p.masking === 'bool' ? 32 : 1);
  const gradient = (shape: number[]): TensorSpec => ({
    role: 'out',
    dtype,
    shape,
    tolerance,
    mayBeZero: isLone,
  });
  return {
    ...inputs,
    v: { ...inputs.v!, init: ORDINARY },
    o: { role: 'in', dtype, shape: queries.dims, init: o },
    lse: { role: 'in', dtype: 'f32', shape: rows.dims, init: lse },
    dO: { role: 'in', dtype, shape: queries.dims, init: ORDINARY },
    dQ: gradient(queries.dims),
    dK: gradient(keys.dims),
    dV: gradient(keys.dims),
    ...(p.sinks && {
      dSinks: {
        role: 'out',
        dtype: 'f32',
        shape: [p.heads],
        tolerance: { rtol: 1e-4, atol: 1e-5 * Math.sqrt(product(queries.dims)) },
      },
    }),
  };
}

type Main = Omit<Launch, 'args'>;

function planOf(p: Problem, real: 'float' | 'double', main: (types: string) => Main[]): Plan {
  const types = real === 'double' ? '<double, double>' : '<ELEMENT, float>';
  const launches = [
    { kernel: `find_deltas${types}`, ...tileGrid(p, 'queries', 4) },
    ...main(types),
  ];
  return {
    scratch: { deltas: deltasOf(p, real === 'double' ? 'f64' : 'f32') },
    launches: [
      ...launches.map((launch) => ({ ...launch, args: commonArguments(p) })),
      ...sinkLaunches(p, types),
    ],
  };
}

const naivePlan = (p: Problem, real: 'float' | 'double') =>
  planOf(p, real, (types) => [
    { kernel: `query_gradients_naive${types}`, ...tileGrid(p, 'queries', 4) },
    { kernel: `key_gradients_naive${types}`, ...tileGrid(p, 'keys', 4) },
  ]);

type Shared<S extends Shape> = Pick<
  OperatorDefinition<S>,
  'validate' | 'tensors' | 'reference' | 'deviceReference' | 'cost' | 'variants'
>;

export function backwardOf<S extends Shape>(problemOf: (shape: S) => Problem): Shared<S> {
  const defines = (shape: S) => generalDefines(problemOf(shape));
  const naive = '../attention-backward/naive.cu';
  return {
    validate: (shape) => validateProblem(problemOf(shape)),
    tensors: (shape) => tensorsOf(problemOf(shape)),
    reference: (tensors, shape) => backwardReference(tensors, problemOf(shape)),
    deviceReference: {
      source: naive,
      precision: 'f64',
      defines,
      plan: (shape) => naivePlan(problemOf(shape), 'double'),
    },
    cost(shape) {
      const { flops, bytes, tokens } = forwardCost(problemOf(shape));
      return { ...(flops && { flops: 2.5 * flops }), bytes: 2 * bytes, tokens };
    },
    variants: {
      wgmma: warpgroupVariant(problemOf, true),
      'wgmma-split': warpgroupVariant(problemOf, false),
      mma: {
        source: '../attention-backward/mma.cu',
        summary: 'a pass for the queries and one for the keys, on mma.sync, with no atomics',
        knobs: { BLOCK_N: [32, 16, 64] },
        supports: needsAmpere,
        suggest: (shape) => ({ BLOCK_N: problemOf(shape).dim === 64 ? 32 : 16 }),
        defines,
        plan(shape, { BLOCK_N }) {
          const p = problemOf(shape);
          const sharedBytes = 2 * p.dim * (2 * 64 + 4 * BLOCK_N);
          const parts = p.dim === 256 ? ['true, false', 'false, true'] : ['true, true'];
          return planOf(p, 'float', () => [
            { kernel: 'query_gradients', ...tileGrid(p, 'queries', 64), sharedBytes },
            ...parts.map((part) => ({
              kernel: `key_gradients<${part}>`,
              ...tileGrid(p, 'keys', 64),
              sharedBytes,
            })),
          ]);
        },
      },
      naive: {
        source: naive,
        summary: 'a warp for each query, and for each key',
        baseline: true,
        defines,
        plan: (shape) => naivePlan(problemOf(shape), 'float'),
      },
    },
  };
}
