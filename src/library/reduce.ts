import { refuseUnknown } from '../core/options.ts';
import { BUILT_IN } from '../operators/built-in.ts';
import { invoke, runtimeFor } from './call.ts';
import type { CallOptions } from './runtime.ts';
import { CALL_OPTIONS } from './runtime.ts';
import type { Tensor } from './tensor.ts';

const OPTIONS = ['out', ...CALL_OPTIONS];

/** The sum of all elements, as f32[1]. The same input always gives the same bits. */
export function reduce(x: Tensor, options: CallOptions & { out?: Tensor } = {}): Tensor {
  const runtime = runtimeFor('reduce', x);
  refuseUnknown('reduce', options, OPTIONS);
  const prepared = runtime.prepare(
    BUILT_IN.reduce!,
    `${x.length},${x.dtype}`,
    () => ({ n: x.length, dtype: x.dtype }),
    options,
  );
  return invoke(runtime, prepared, { x, sum: options.out }).sum!;
}
