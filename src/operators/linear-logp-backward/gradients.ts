/**
 * From `upstream`, the gradient by each token's log-probability, to `dHidden` and `dWeights`. The
 * logits are made again, a slice of the vocabulary at a time. So each row of dWeights is one
 * product, rounded once, and only dHidden needs sums in f32.
 */
import { ceilDiv, clamp, roundUp } from '../../core/numbers.ts';
import type { TensorSpecs } from '../../core/operator.ts';
import { type Argument, at } from '../../core/plan.ts';
import { oneOf, wholeNumbers } from '../../core/shape.ts';
import type { Composition } from '../embed.ts';
import { gemm } from '../gemm/operator.ts';
import { referenceRow, type TargetShape, validateTargets } from '../logp/targets.ts';
import { indexDefines } from '../rows.ts';

export type GradientShape = Omit<TargetShape, 'entropy'> & { hidden: number; dtype: 'bf16' };

export const SLOPES = '../linear-logp-backward/slopes.cu';
/** Logits in a slice. Each takes 6 bytes. */
export const SLICE_LOGITS = [2 ** 26, 2 ** 24, 2 ** 25, 2 ** 13];

/** The gradient of a logit is often under 10⁻⁸, which f16 does not hold. */
export const validateGradients = (shape: GradientShape): string | undefined =>
  validateTargets({ ...shape, entropy: false }) ??
  wholeNumbers(shape, ['hidden'], 1, 2 ** 30) ??
  oneOf(shape, 'dtype', ['bf16']);

export const defines = ({ indices }: Pick<GradientShape, 'indices'>) => indexDefines(indices);

/** Whether the host can work out the log-probabilities, to make inputs that follow from them. */
export const isSmall = ({ tokens, hidden, vocab }: GradientShape): boolean =>
  tokens * hidden * vocab <= 2 ** 27;

export function gradientTensors({
  tokens,
  hidden,
  vocab,
  dtype,
  indices = 'i32',
}: GradientShape): [inputs: TensorSpecs, outputs: TensorSpecs] {
  // One rounding of the result, and one of each logit's gradient. A short row is held to the
  // whole tensor's scale, which its own may be several times.
  const gradient = (rows: number) =>
    ({
      role: 'out',
      dtype,
      shape: [rows, hidden],
      tolerance: { rtol: 2 ** -7, scaleTol: hidden < 32 ? 2 ** -4 : 2 ** -6 },
      mayBeZero: vocab === 1 || tokens < 16,
    }) as const;
  return [
    {
      hiddenStates: { role: 'in', dtype, shape: [tokens, hidden], init: 'normal' },
      weights: {
        role: 'in',
        dtype,
        shape: [vocab, hidden],
        init: { normal: { std: 2 / Math.sqrt(hidden) } },
      },
      targets: { role: 'in', dtype: indices, shape: [tokens], init: { integers: [0, vocab] } },
    },
    { dHidden: gradient(tokens), dWeights: gradient(vocab) },
  ];
}

type Tensors = Readonly<Record<string, Float64Array>>;

/** Fills `logp`, and `entropy` if there is one. Gives each row's log-probabilities, or null where it has no target. */
export function forwardRows(tensors: Tensors, shape: GradientShape): (Float64Array | null)[] {
  const { hidden, vocab } = shape;
  const counted = { ...tensors, invalid: new Float64Array(1) };
  return Array.from({ length: shape.tokens }, (_, row) => {
    const logits = new Float64Array(vocab);
    for (let i = 0; i < vocab * hidden; i++)
      logits[Math.floor(i / hidden)]! +=
        tensors.weights![i]! * tensors.hiddenStates![row * hidden + (i % hidden)]!;
    return referenceRow(counted, { ...shape, entropy: false }, row, logits);
  });
}

export function gradientsReference(
  tensors: Tensors,
  { hidden, temperature }: GradientShape,
  rows: (Float64Array | null)[],
): void {
  const { hiddenStates, weights, targets, upstream, dHidden, dWeights } = tensors;
  for (const [row, all] of rows.entries()) {
    for (const [token, logp] of (upstream![row] && all ? all : []).entries()) {
      const slope =
        (upstream![row]! * (Number(token === targets![row]) - Math.exp(logp))) /
        Math.fround(temperature);
      for (let i = 0; i < hidden; i++) {
        dHidden![row * hidden + i]! += slope * weights![token * hidden + i]!;
        dWeights![token * hidden + i]! += slope * hiddenStates![row * hidden + i]!;
      }
    }
  }
}

/** With `exact`, it is the reference's, in doubles. Its value is then the type of `logp` and `upstream`. */
export function addGradients(
  plan: Composition,
  shape: GradientShape,
  sliceLogits: number,
  exact?: 'float' | 'double',
): void {
  const { tokens, hidden, vocab, temperature, ignoreIndex } = shape;
  const ld = clamp(Math.floor(sliceLogits / tokens / 256) * 256, 256, roundUp(vocab, 256));
  const [real, types] = exact
    ? (['f64', `double, ${exact}`] as const)
    : (['f32', 'float, float'] as const);
  const isSummed = !exact && vocab > ld;
  Object.assign(plan.scratch, {
    chosen: { dtype: real, shape: [tokens] },
    logits: { dtype: real, shape: [tokens, ld] },
    slopes: { dtype: exact ? real : 'bf16', shape: [tokens, ld] },
    ...(isSummed && { sums: { dtype: real, shape: [tokens, hidden] } }),
  });
  const launch = (kernel: string, blocks: number, threads: number, ...args: Argument[]) =>
    plan.launches.push({ source: SLOPES, kernel, grid: [blocks], block: [threads], args });
  const known = {
    targets: 'targets',
    logp: 'logp',
    upstream: 'upstream',
    chosen: 'chosen',
    count: tokens,
    vocab,
    ignore: ignoreIndex,
    temperature,
  };
  launch(
    `chosen_logits<${types}>`,
    ceilDiv(tokens, 4),
    128,
    known,
    'hiddenStates',
    'weights',
    hidden,
  );

  type Place = [tensor: string, offset: number];
  const multiply = (
    layout: 'nt' | 'nn' | 'tn',
    [m, n, k]: [number, number, number],
    a: Place,
    b: Place,
    c: Place,
    adds = false,
  ) => {
    const [lda, ldc] = [a, c].map(([tensor]) =>
      tensor === 'logits' || tensor === 'slopes' ? ld : hidden,
    ) as [number, number];
    const out = c[0] === 'logits' || c[0] === 'sums' ? 'f32' : 'auto';
    if (!exact)
      return plan.add(
        gemm,
        { m, n, k, layout, dtype: 'bf16', lda, ldc, out, beta: Number(adds) },
        { a, b, c },
      );
    const matrix = (place: Place, stride: number, isAlongRows: boolean) => ({
      data: at(...place),
      outer: isAlongRows ? stride : 1,
      inner: isAlongRows ? 1 : stride,
    });
    const kernel = `exact_product<${a[0] === 'slopes' ? 'double' : 'kw::bf16'}>`;
    return launch(
      kernel,
      ceilDiv(m, 64) * ceilDiv(n, 64),
      256,
      matrix(a, lda, layout[0] === 'n'),
      matrix(b, hidden, layout[1] === 't'),
      at(...c),
      ldc,
      m,
      n,
      k,
      adds,
    );
  };
  for (let first = 0; first < vocab; first += ld) {
    const width = Math.min(ld, vocab - first);
    const weights: Place = ['weights', first * hidden];
    multiply('nt', [tokens, width, hidden], ['hiddenStates', 0], weights, ['logits', 0]);
    launch(
      `logit_slopes<${types}, ${exact ? 'double' : 'kw::bf16'}>`,
      tokens,
      256,
      known,
      'logits',
      'slopes',
      first,
      width,
      ld,
    );
    multiply(
      'tn',
      [width, hidden, tokens],
      ['slopes', 0],
      ['hiddenStates', 0],
      ['dWeights', first * hidden],
    );
    multiply(
      'nn',
      [tokens, hidden, width],
      ['slopes', 0],
      weights,
      [isSummed ? 'sums' : 'dHidden', 0],
      first > 0,
    );
  }
  if (isSummed)
    launch('round_sums', ceilDiv(tokens * hidden, 256), 256, 'sums', 'dHidden', tokens * hidden);
}
