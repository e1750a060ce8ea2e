import { fail } from '../core/errors.ts';
import type { Shape } from '../core/operator.ts';
import { refuseUnknown } from '../core/options.ts';
import { BUILT_IN } from '../operators/built-in.ts';
import type { Indices } from '../operators/rows.ts';
import { invoke, refuseShapes, runtimeFor } from './call.ts';
import type { CallOptions } from './runtime.ts';
import { CALL_OPTIONS } from './runtime.ts';
import type { Tensor } from './tensor.ts';

const OPTIONS = ['temperature', 'ignoreIndex', 'entropy', 'validate', ...CALL_OPTIONS];
const LOGP_OPTIONS = ['upstream', ...OPTIONS];

export interface LogpOptions extends CallOptions {
  temperature?: number;
  /** Rows with this target give 0, and no gradient. Default: -100. */
  ignoreIndex?: number;
  entropy?: boolean;
  /** By default the call waits, and throws if a target is out of range. With false it does not wait. */
  validate?: boolean;
}

/** Disposing of it frees all its tensors. */
export interface LogpResult extends Disposable {
  /** f32, in the shape of the targets. NaN where a target is out of range. */
  logp: Tensor;
  entropy?: Tensor;
  dLogits?: Tensor;
  /** u32[1]: how many targets were out of range. */
  invalid: Tensor;
}

/** Any other type is refused later, by the tensor's name. */
export const indicesOf = (ids?: Tensor): Indices => (ids?.dtype === 'i64' ? 'i64' : 'i32');

export function refuseTargets(
  targets: Tensor,
  vocab: number,
  isIgnored: (id: number, row: number) => boolean,
  otherwise: string,
): never {
  const wrong = targets
    .toArray()
    .flatMap((id, row) => ((id < 0 || id >= vocab) && !isIgnored(id, row) ? { id, row } : []));
  return fail(
    'bad-argument',
    `${wrong.length} of the targets are outside the vocabulary of ${vocab}. The first is ${wrong[0]!.id}, in row ${wrong[0]!.row}.`,
    `Correct them, or ${otherwise}.`,
  );
}

export function linearShape(name: string, hiddenStates: Tensor, weights: Tensor, targets: Tensor) {
  const [vocab = 1, hidden = 0] = weights.shape;
  if (
    weights.shape.length !== 2 ||
    hiddenStates.shape.at(-1) !== hidden ||
    hiddenStates.length !== hidden * targets.length
  ) {
    refuseShapes(
      name,
      '[tokens, hidden], [vocab, hidden] and [tokens]',
      hiddenStates,
      weights,
      targets,
    );
  }
  return {
    tokens: targets.length,
    vocab,
    hidden,
    dtype: weights.dtype,
    indices: indicesOf(targets),
  };
}

function run(
  name: string,
  own: Shape,
  inputs: Record<string, Tensor | undefined> & { targets: Tensor },
  options: LogpOptions,
): LogpResult {
  const { targets } = inputs;
  const runtime = runtimeFor(name, targets);
  const { temperature = 1, ignoreIndex = -100, entropy = false, validate = true } = options;
  const shape = { ...own, tokens: targets.length, temperature, ignoreIndex, entropy };
  const prepared = runtime.prepare(
    BUILT_IN[name]!,
    Object.values(shape).join(),
    () => shape,
    options,
  );
  const all = invoke(runtime, prepared, inputs, {
    logp: targets.shape,
    entropy: targets.shape,
    dLogits: inputs.logits?.shape ?? [],
  });
  const outputs = {
    logp: all.logp!,
    entropy: all.entropy,
    dLogits: all.dLogits,
    invalid: all.invalid!,
  };
  const free = () => {
    for (const tensor of Object.values(outputs)) tensor?.free();
  };
  const [invalid] = validate && !runtime.capture ? outputs.invalid.toArray() : [0];
  if (invalid) {
    free();
    refuseTargets(
      targets,
      own.vocab as number,
      (id) => id === ignoreIndex,
      `mark them with the ignore index, ${ignoreIndex}`,
    );
  }
  return { ...outputs, [Symbol.dispose]: free };
}

/**
 * log softmax(logits / temperature) at each i32 or i64 target. A row gives the same bits in any batch.
 * With `upstream`, the f32 gradient of a loss by each result, it also gives `dLogits`.
 */
export function logp(
  logits: Tensor,
  targets: Tensor,
  options: LogpOptions & { upstream?: Tensor } = {},
): LogpResult {
  runtimeFor('logp', logits, targets);
  refuseUnknown('logp', options, LOGP_OPTIONS);
  const vocab = logits.shape.at(-1) ?? 1;
  if (logits.length !== vocab * targets.length)
    refuseShapes('logp', 'one target for each row of logits', logits, targets);
  const { upstream } = options;
  return run(
    'logp',
    { vocab, dtype: logits.dtype, indices: indicesOf(targets), gradient: upstream !== undefined },
    { logits, targets, upstream },
    options,
  );
}

/** The same from hidden states [..., hidden] and weights [vocab, hidden], without storing the logits. */
export function linearLogp(
  hiddenStates: Tensor,
  weights: Tensor,
  targets: Tensor,
  options: LogpOptions = {},
): LogpResult {
  runtimeFor('linearLogp', hiddenStates, weights, targets);
  refuseUnknown('linearLogp', options, OPTIONS);
  return run(
    'linear-logp',
    linearShape('linearLogp', hiddenStates, weights, targets),
    { hiddenStates, weights, targets },
    options,
  );
}
