import type { Candidate } from '../../core/candidate.ts';
import type { Problem } from '../../core/errors.ts';
import type { Fault, Weakness } from '../../core/faults.ts';
import type { Knobs, Operator, Shape } from '../../core/operator.ts';
import { briefShape } from '../../core/shape.ts';
import type { DeviceInfo } from '../../devices/backend.ts';
import type { ReferenceKind } from '../../runtime/reference.ts';

export interface CheckRow {
  variant: string;
  knobs: Knobs;
  shape: Shape;
  status: 'pass' | 'fail' | 'skip';
  faults: Fault[];
  /** What only a probe found. A strict check lists these under `faults` too. */
  weaknesses: Weakness[];
  /** What this verdict says nothing about. */
  notCovered: string[];
  /** Set where several declarations were checked. */
  declaration?: string;
  /** Why it was skipped. */
  note: string | null;
  /** ‖output − reference‖ / ‖reference‖. */
  relativeError: number | null;
  reference: ReferenceKind | null;
  /** SHA-256 by path. */
  sources: Record<string, string>;
}

export interface CheckData {
  operator: string;
  device: DeviceInfo;
  seed: number;
  sanitizers: string[];
  results: CheckRow[];
  strict: boolean;
  /** How many made-up inputs, shapes and knob values were tried. */
  probes: number;
  /** Those of all rows. */
  weaknesses: Weakness[];
  notCovered: string[];
  /** Among several declarations, those that could not be checked. */
  errors?: (Problem & { declaration: string })[];
}

export const emptyRow = (
  operator: Operator,
  shape: Shape,
  { variant, knobs }: Candidate,
): CheckRow => ({
  variant,
  knobs,
  shape: briefShape(operator, shape),
  status: 'skip',
  faults: [],
  weaknesses: [],
  notCovered: [],
  note: null,
  relativeError: null,
  reference: null,
  sources: {},
});
