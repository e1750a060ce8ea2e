import type { Candidate } from '../core/candidate.ts';
import type { Problem } from '../core/errors.ts';
import type { Operator, Shape } from '../core/operator.ts';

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

/** One candidate on one shape. `operator` is a built-in's name or a declaration's path. */
export interface Run {
  operator: string;
  shape: Shape;
  candidate: Candidate;
}

export const runOf = (operator: Operator, shape: Shape, { variant, knobs }: Candidate): Run => ({
  operator: operator.file ?? operator.name,
  shape,
  candidate: { variant, knobs },
});
