import { bytesOf, DTYPES } from '../../core/dtypes.ts';
import { hasCode } from '../../core/errors.ts';
import type { Fault, FaultKind } from '../../core/faults.ts';
import { countOf, type TensorType } from '../../core/tensors.ts';
import type { Comparison } from '../../runtime/tensors/harness.ts';
import type { Limits } from '../../runtime/tensors/tolerance.ts';
import { describePattern, formatIndex } from './pattern.ts';

const brief = (value: number | bigint) => String(Number(Number(value).toPrecision(6)));

export const describeLimits = ({ rtol, scaleTol, atol }: Limits): string =>
  `rtol ${brief(rtol)}, scaleTol ${brief(scaleTol)}${atol > 1e-30 ? `, atol ${brief(atol)}` : ''}`;

export function mismatchFaults(
  tensor: string,
  type: TensorType,
  found: Comparison,
  limits: Limits,
): Fault[] {
  const faults: Fault[] = [];
  const add = (kind: FaultKind, part: 'wrong' | 'unwritten', what: string, more = '') => {
    const pattern = found.marks ? describePattern(found.marks[part], type.shape) : undefined;
    const message = `${found[part]} of ${countOf(type)} elements of ${tensor} ${what}${pattern ? `: ${pattern}` : ''}.${more}`;
    faults.push({ kind, message, tensor, count: found[part], pattern });
  };
  if (found.unwritten) add('unwritten', 'unwritten', 'were never written');
  if (found.worst) {
    const { index, got, expected } = found.worst;
    const shown = DTYPES[type.dtype].float ? brief : String;
    const worst = ` Worst: ${tensor}${formatIndex(index, type.shape)} is ${shown(got)}, expected ${shown(expected)} (${describeLimits(limits)}).`;
    const nan = found.expectedNaN
      ? ` The reference gives NaN for ${found.expectedNaN}; NaN matches only where the tensor sets allowNaN.`
      : '';
    add('wrong-value', 'wrong', 'are wrong', worst + nan);
  }
  return faults;
}

export function overrunFault(
  tensor: string,
  type: TensorType,
  bytes: { first: number; last: number },
): Fault {
  const [first, last] = [bytes.first, bytes.last].map((at) => Math.floor(at / bytesOf(type.dtype)));
  const where = first! < 0 ? 'before the start' : 'past the end';
  const span = first === last ? `element ${first}` : `elements ${first} to ${last}`;
  return {
    kind: 'out-of-bounds',
    tensor,
    message: `Wrote ${where} of ${tensor}: ${span}, of ${countOf(type)}.`,
  };
}

export function vacuousFault(tensor: string, zerosPass: boolean, limits: Limits): Fault {
  const answer = zerosPass
    ? 'all zeros'
    : limits.nudge
      ? `an answer that is ${100 * limits.nudge}% off`
      : 'an answer that is off by one';
  return {
    kind: 'vacuous-check',
    tensor,
    message: `The check of ${tensor} proves nothing: ${answer} would pass (${describeLimits(limits)}). Tighten the tolerance, or choose inputs and a reference that give nonzero outputs.`,
  };
}

/** A crash or a hang as faults. Any other error is thrown on. */
export function faultsOf(error: unknown): Fault[] {
  if (!hasCode(error, 'kernel-fault', 'kernel-timeout')) throw error;
  const kind = error.code === 'kernel-fault' ? 'crash' : 'timeout';
  return error.faults ?? [{ kind, message: `${error.message} ${error.fix}` }];
}

export const readsGarbageFault = (tensor: string): Fault => ({
  kind: 'uninitialised',
  tensor,
  message: `${tensor} depends on what it, or the scratch space, held before the run. Write it before reading it, clear it with \`clear\` in the launch, or give it the role inout.`,
});
