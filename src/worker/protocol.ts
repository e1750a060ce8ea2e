import type { Problem } from '../core/errors.ts';

/** The worker writes its messages here, leaving stdout to the kernels' own printf. */
export const REPLY_DESCRIPTOR = 3;

export interface JobRequest {
  job: string;
  input: unknown;
  device: string | undefined;
}

export type WorkerMessage =
  /** A kernel is about to run `runs` times. `what` is its name in an error message. */
  | { type: 'arm'; runs: number; what: string }
  | { type: 'disarm' }
  | { type: 'done'; result: unknown }
  | { type: 'failed'; problem: Problem };
