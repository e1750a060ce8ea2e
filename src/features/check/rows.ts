import type { Fault } from '../../core/faults.ts';
import type { Knobs, Shape } from '../../core/operator.ts';
import type { DeviceInfo } from '../../devices/backend.ts';
import type { ReferenceKind } from '../../runtime/reference.ts';

export interface CheckRow {
  variant: string;
  knobs: Knobs;
  shape: Shape;
  status: 'pass' | 'fail' | 'skip';
  faults: Fault[];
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
}
