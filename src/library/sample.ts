import { fail } from '../core/errors.ts';
import { refuseUnknown } from '../core/options.ts';
import { BUILT_IN } from '../operators/built-in.ts';
import { invoke, runtimeFor } from './call.ts';
import { indicesOf } from './logp.ts';
import type { CallOptions } from './runtime.ts';
import { CALL_OPTIONS } from './runtime.ts';
import { addressIn, createTensor, type Tensor } from './tensor.ts';

const OPTIONS = [
  'seed',
  'temperature',
  'topK',
  'topP',
  'minP',
  'rows',
  'logp',
  'out',
  ...CALL_OPTIONS,
];

export interface SampleOptions extends CallOptions {
  /** A 32-bit number, new for each step; or a u32[1] tensor, which a captured graph reads on each replay. */
  seed: number | Tensor;
  /** 0 takes the best token. Default: 1. */
  temperature?: number;
  /** Default: 0, which is off. */
  topK?: number;
  /** Applied to what top-k leaves. Default: 1. */
  topP?: number;
  /** Drops tokens that are less likely than this share of the likeliest. Default: 0. */
  minP?: number;
  /** A value for each row, in place of the four settings: i32 for top-k, and f32 for the others. */
  rows?: Record<'temperatures' | 'topKs' | 'topPs' | 'minPs', Tensor>;
  /** f32: receives each drawn token's log-probability in its whole row, at the row's temperature. */
  logp?: Tensor;
  /** Receives the tokens, as i32 or i64. */
  out?: Tensor;
}

/** One i32 token for each row of logits. The same seed gives the same tokens. */
export function sample(logits: Tensor, options: SampleOptions): Tensor {
  const runtime = runtimeFor('sample', logits);
  refuseUnknown('sample', options, OPTIONS);
  const { seed, temperature = 1, topK = 0, topP = 1, minP = 0, rows, logp, out } = options ?? {};
  const vocab = logits.shape.at(-1) ?? 1;
  const shape = {
    batch: logits.length / vocab,
    vocab,
    topK,
    topP,
    temperature,
    minP,
    perRow: rows !== undefined,
    logp: logp !== undefined,
    dtype: logits.dtype,
    indices: indicesOf(out),
  };
  const prepared = runtime.prepare(
    BUILT_IN.sample!,
    Object.values(shape).join(),
    () => shape,
    options ?? {},
  );
  if (typeof seed === 'object')
    return invoke(runtime, prepared, { logits, seed, ...rows, logp, tokens: out }).tokens!;
  if (seed !== seed >>> 0)
    fail(
      'bad-argument',
      `The seed must be a whole number from 0 to 2³² − 1, not ${seed}.`,
      'Pass { seed }.',
    );
  // Two fills put it there in stream order, where a write would wait for the device.
  using held = createTensor(runtime, 'u32', [1]);
  for (const half of [0, 1])
    runtime.backend.fill(addressIn(held, runtime) + 2 * half, (seed >>> (16 * half)) & 0xffff, 2);
  return invoke(runtime, prepared, { logits, seed: held, ...rows, logp, tokens: out }).tokens!;
}
