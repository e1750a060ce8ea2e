/** What `kw validate` reports. */
import type { DeviceInfo } from '../../devices/backend.ts';
import type { DoctorData } from '../doctor/diagnosis.ts';
import type { SuiteRow } from '../suite/rows.ts';

export interface ValidationStep {
  name: string;
  /** The command that does the same. */
  command: string;
  status: 'pass' | 'fail';
  summary: string;
  seconds: number;
}

export interface ValidationData {
  passed: boolean;
  /** null where the run stopped before a device was opened. */
  device: DeviceInfo | null;
  doctor: DoctorData;
  steps: ValidationStep[];
  workloads: SuiteRow[];
  /** What this run does not show. */
  limits: string[];
  /** Where the Markdown was saved. */
  report: string | null;
}
