import type { Operator, OperatorDefinition, Shape, TensorSpecs } from '../core/operator.ts';
import { packageFile } from '../system/paths.ts';
import { attention } from './attention/operator.ts';
import { attentionBackward } from './attention-backward/operator.ts';
import { attentionPacked, attentionPackedBackward } from './attention-packed/operator.ts';
import { cacheAppend } from './cache-append/operator.ts';
import { locate } from './declaration.ts';
import { gemm } from './gemm/operator.ts';
import { groupedGemm } from './grouped-gemm/operator.ts';
import { grpoLoss } from './grpo-loss/operator.ts';
import { linearLogp } from './linear-logp/operator.ts';
import { linearLogpBackward } from './linear-logp-backward/operator.ts';
import { logp } from './logp/operator.ts';
import { matvecQ4 } from './matvec-q4/operator.ts';
import { quantizeFp8 } from './quantize-fp8/operator.ts';
import { reduce } from './reduce/operator.ts';
import { sample } from './sample/operator.ts';

/** The same object, with absolute paths, so that a user's declaration can extend it from anywhere. */
function shipped<S extends Shape, T extends TensorSpecs>(definition: OperatorDefinition<S, T>) {
  return locate(
    { ...definition, strict: true },
    packageFile('src/operators', definition.name),
  ) as unknown as OperatorDefinition<S, T>;
}

/** The built-in operators, for `extendOperator` and `device.run`. */
export const operators = {
  gemm: shipped(gemm),
  attention: shipped(attention),
  matvecQ4: shipped(matvecQ4),
  logp: shipped(logp),
  linearLogp: shipped(linearLogp),
  sample: shipped(sample),
  reduce: shipped(reduce),
  groupedGemm: shipped(groupedGemm),
  quantizeFp8: shipped(quantizeFp8),
  attentionBackward: shipped(attentionBackward),
  attentionPacked: shipped(attentionPacked),
  attentionPackedBackward: shipped(attentionPackedBackward),
  cacheAppend: shipped(cacheAppend),
  linearLogpBackward: shipped(linearLogpBackward),
  grpoLoss: shipped(grpoLoss),
};

export const BUILT_IN: Readonly<Record<string, Operator>> = Object.fromEntries(
  Object.values(operators).map((operator) => [operator.name, operator as unknown as Operator]),
);
