import { capabilitiesOf } from '../../core/capabilities.ts';
import type { Shape } from '../../core/operator.ts';
import type { DeviceInfo } from '../../devices/backend.ts';
import type { Choice } from '../../runtime/dispatch/dispatch.ts';
import type { BenchRow, PeerRow } from '../bench/rows.ts';

export interface SuiteRow {
  operator: string;
  shape: Shape;
  gpu: string;
  arch: string;
  computeCapability: string | null;
  logicalIndex: number | null;
  physicalIndex: number | null;
  medianUs: number | null;
  p95Us: number | null;
  tokensPerS: number | null;
  tflops: number | null;
  gbPerS: number | null;
  /** How far the driver's free memory falls for one run, and at least its tensors and scratch. */
  peakBytes: number | null;
  /** null where nothing ran. */
  variant: string | null;
  dispatch: Choice['kind'];
  /** Only a `user` or `default` spec holds a choice that was measured. */
  chosenBy: Choice['source'] | null;
  joules: number | null;
  peers: Pick<PeerRow, 'name' | 'medianUs' | 'ratio' | 'ratioLow' | 'ratioHigh'>[];
  status: BenchRow['status'] | 'blocked' | 'out-of-memory';
  notes: string;
}

/** A row for a workload that has not run. */
export function blockedRow(operator: string, shape: Shape, info: DeviceInfo): SuiteRow {
  const { name: gpu, arch, logicalIndex, physicalIndex } = info;
  const computeCapability = capabilitiesOf(info).gpuTimes
    ? arch.replace(/sm_(\d+)(\d)/, '$1.$2')
    : null;
  return {
    operator,
    shape,
    gpu,
    arch,
    computeCapability,
    logicalIndex,
    physicalIndex,
    medianUs: null,
    p95Us: null,
    tokensPerS: null,
    tflops: null,
    gbPerS: null,
    peakBytes: null,
    variant: null,
    dispatch: 'blocked',
    chosenBy: null,
    joules: null,
    peers: [],
    status: 'blocked',
    notes: '',
  };
}

/** `dispatch` says that the fast variant ran. For people, `tuned` also means that a spec chose it. */
export const dispatchLabel = ({
  dispatch,
  chosenBy,
}: {
  dispatch: string;
  chosenBy?: string | null;
}): string => (dispatch === 'tuned' && chosenBy === 'heuristic' ? chosenBy : dispatch);
