import type { Candidate } from '../../core/candidate.ts';
import type { Problem } from '../../core/errors.ts';
import type { Operator, Overrides, Shape } from '../../core/operator.ts';

/** The worker writes its messages here, leaving stdout to the kernels' own printf. */
export const REPLY_DESCRIPTOR = 3;

/** An exported function of a module, which the worker loads when it is first asked to run it. */
export interface Job<Input = unknown, Output = unknown> {
  module: string;
  name: string;
  /** For the type checker alone. */
  types?: [Input, Output];
}

type JobsOf<M> = {
  [N in keyof M]: M[N] extends (input: infer I, host: never) => infer O
    ? Job<I, Awaited<O>>
    : never;
};

export type OutputOf<J> = J extends Job<unknown, infer O> ? O : never;

/**
 * Registers the exports of `jobs.ts` beside the calling module, without loading them here. Each
 * takes plain JSON and a JobHost, and gives plain JSON.
 */
export function jobsBeside<M>(url: string): JobsOf<M> {
  const module = new URL('./jobs.js', url).href;
  return new Proxy({} as JobsOf<M>, { get: (_, name) => ({ module, name }) });
}

export const RUNTIME_JOBS = jobsBeside<typeof import('./jobs.ts')>(import.meta.url);

/** Which device a worker opens, and how. */
export interface DeviceOptions {
  device?: string;
  tier?: string;
  /** The limit for one kernel run. */
  timeoutSeconds?: number;
}

export interface JobRequest extends DeviceOptions {
  job: Job;
  input: unknown;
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
  overrides?: Overrides;
  shape: Shape;
  candidate: Candidate;
}

export const runOf = (operator: Operator, shape: Shape, { variant, knobs }: Candidate): Run => ({
  operator: operator.file ?? operator.name,
  overrides: operator.overrides,
  shape,
  candidate: { variant, knobs },
});
