import { refuseUnknown } from '../core/options.ts';
import type { GrpoShape } from '../operators/grpo-loss/objective.ts';
import { resultOf, runBuiltIn, runtimeFor } from './call.ts';
import { linearShape, refuseTargets } from './logp.ts';
import { CALL_OPTIONS, type CallOptions } from './runtime.ts';
import type { Tensor } from './tensor.ts';

const SETTINGS = [
  'temperature',
  'clipLow',
  'clipHigh',
  'beta',
  'normalise',
  'divisor',
  'accumulate',
] as const;

export interface GrpoOptions
  extends CallOptions,
    Partial<Pick<GrpoShape, (typeof SETTINGS)[number]>> {
  /** By default the call waits, and throws if a target that the mask keeps is out of range. */
  validate?: boolean;
}

/** Each has a value for each token: [sequences, length], or [tokens]. The mask holds booleans. */
export type GrpoBatch = Record<'targets' | 'oldLogp' | 'advantages' | 'mask', Tensor> & {
  refLogp?: Tensor;
};

export type LinearGradients = Record<'dHidden' | 'dWeights', Tensor>;
/** `kl`, `clipped` and `entropy` are means over the tokens that the mask keeps. */
export type GrpoResult = LinearGradients &
  Record<'loss' | 'kl' | 'clipped' | 'entropy' | 'invalid', Tensor>;

/** GRPO's loss and its gradients. Without `refLogp` there is no KL term. */
export function grpoLoss(
  hiddenStates: Tensor,
  weights: Tensor,
  batch: GrpoBatch,
  options: GrpoOptions = {},
): GrpoResult & Disposable {
  const { targets, mask, refLogp } = batch;
  const runtime = runtimeFor('grpoLoss', hiddenStates, weights, targets);
  refuseUnknown('grpoLoss', options, [...SETTINGS, 'validate', ...CALL_OPTIONS]);
  const shape = {
    ...linearShape('grpoLoss', hiddenStates, weights, targets),
    sequences: targets.length / targets.shape.at(-1)!,
    ...Object.fromEntries(SETTINGS.map((key) => [key, options[key]])),
    beta: options.beta ?? (refLogp ? undefined : 0),
  };
  const all = runBuiltIn(
    runtime,
    'grpo-loss',
    shape,
    { ...batch, hiddenStates, weights },
    options,
    { dHidden: hiddenStates.shape },
  );
  const result = resultOf<GrpoResult>(all, [
    'loss',
    'dHidden',
    'dWeights',
    'kl',
    'clipped',
    'entropy',
    'invalid',
  ]);
  if ((options.validate ?? true) && !runtime.capture && result.invalid.toArray()[0]) {
    result[Symbol.dispose]();
    const kept = mask.toArray();
    refuseTargets(targets, shape.vocab, (_, row) => !kept[row], 'mask them');
  }
  return result;
}

/** The gradients of `linearLogp`, from its `logp` and a loss's gradient by that. Any loss of log-probabilities can be built on it. */
export function linearLogpBackward(
  tensors: Record<'hiddenStates' | 'weights' | 'targets' | 'logp' | 'upstream', Tensor>,
  options: CallOptions & { temperature?: number; ignoreIndex?: number } = {},
): LinearGradients & Disposable {
  const { hiddenStates, weights, targets } = tensors;
  const runtime = runtimeFor('linearLogpBackward', hiddenStates, weights, targets);
  refuseUnknown('linearLogpBackward', options, ['temperature', 'ignoreIndex', ...CALL_OPTIONS]);
  const { temperature, ignoreIndex } = options;
  const shape = {
    ...linearShape('linearLogpBackward', hiddenStates, weights, targets),
    temperature,
    ignoreIndex,
  };
  return resultOf(
    runBuiltIn(runtime, 'linear-logp-backward', shape, { ...tensors }, options, {
      dHidden: hiddenStates.shape,
    }),
    ['dHidden', 'dWeights'],
  );
}
