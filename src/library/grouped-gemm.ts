import { fail } from '../core/errors.ts';
import { refuseUnknown } from '../core/options.ts';
import { BUILT_IN } from '../operators/built-in.ts';
import { type GroupedGemmShape, PASSES } from '../operators/grouped-gemm/problem.ts';
import { invoke, refuseShapes, runtimeFor } from './call.ts';
import { CALL_OPTIONS, type CallOptions } from './runtime.ts';
import type { Tensor } from './tensor.ts';

const OPTIONS = ['pass', 'out', ...CALL_OPTIONS];
const OPERANDS = {
  forward: 'x[m, k] and w[groups, n, k]',
  'input-grad': 'dy[m, n] and w[groups, n, k]',
  'weight-grad': 'dy[m, n] and x[m, k]',
};

export interface GroupedGemmOptions extends CallOptions {
  /** `forward` (the default) gives y from x and w; `input-grad`, dx from dy and w; `weight-grad`, dw from dy and x. */
  pass?: GroupedGemmShape['pass'];
  out?: Tensor;
}

/**
 * Multiplies each group of rows by its own weights, w[groups, n, k]. `ends`, of i32, says where each
 * group's rows end. It is read only on the device, so one captured graph serves every routing.
 */
export function groupedGemm(
  a: Tensor,
  b: Tensor,
  ends: Tensor,
  options: GroupedGemmOptions = {},
): Tensor {
  const runtime = runtimeFor('groupedGemm', a, b, ends);
  refuseUnknown('groupedGemm', options, OPTIONS);
  const { pass = 'forward', out } = options;
  if (!PASSES.includes(pass))
    fail('bad-argument', `groupedGemm has no pass "${pass}".`, `Use one of ${PASSES.join(', ')}.`);
  const [groups, m, k] = [ends.length, a.shape[0]!, b.shape.at(-1)!];
  const n = (pass === 'forward' ? b : a).shape[1]!;
  const wanted = [
    [m, pass === 'forward' ? k : n],
    pass === 'weight-grad' ? [m, k] : [groups, n, k],
  ];
  if (wanted.join(';') !== [a.shape, b.shape].join(';') || a.dtype !== b.dtype)
    refuseShapes('groupedGemm', `${OPERANDS[pass]} of one dtype, and ends[groups]`, a, b, ends);
  const shape = { groups, m, n, k, dtype: a.dtype, pass };
  const prepared = runtime.prepare(
    BUILT_IN['grouped-gemm']!,
    Object.values(shape).join(),
    () => shape,
    options,
  );
  return invoke(runtime, prepared, { a, b, ends, c: out }).c!;
}
