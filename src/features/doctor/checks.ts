/** What the doctor finds, and how it asks a worker without sharing its fate. */

import { type Problem, toProblem } from '../../core/errors.ts';
import { Worker } from '../../runtime/worker/client.ts';
import type { Job } from '../../runtime/worker/protocol.ts';
import { jobsBeside } from '../../runtime/worker/protocol.ts';

export const DOCTOR_JOBS = jobsBeside<typeof import('./jobs.ts')>(import.meta.url);

export interface Check {
  id: string;
  /** `fail`: something that is installed is broken. `warn`: something is missing, or will affect results. */
  status: 'ok' | 'warn' | 'fail' | 'skip';
  message: string;
  fix: string | null;
  /** Where it was found. */
  path: string | null;
  version: string | null;
}

export interface Patience {
  /** The limit for each probe. */
  seconds: number;
  signal?: AbortSignal;
}

export const found = (
  id: string,
  status: Check['status'],
  message: string,
  more: Partial<Pick<Check, 'fix' | 'path' | 'version'>> = {},
): Check => ({ id, status, message, fix: null, path: null, version: null, ...more });

export const failed = (id: string, { message, fix }: Problem, path: string | null = null): Check =>
  found(id, 'fail', message, { fix, path });

export type Answer<T> = { value: T; problem?: undefined } | { value?: undefined; problem: Problem };

/** `what` names the thing that is at fault if the worker dies or hangs. */
export async function ask<I, O>(
  what: string,
  job: Job<I, O>,
  input: NoInfer<I>,
  { seconds, signal }: Patience,
  device?: string,
): Promise<Answer<O>> {
  const limit = AbortSignal.timeout(Math.ceil(1000 * seconds));
  using worker = new Worker({ device, signal: signal ? AbortSignal.any([signal, limit]) : limit });
  try {
    return { value: await worker.call(job, input) };
  } catch (error) {
    const problem = toProblem(error);
    const fix = 'Reinstall it. After a driver upgrade, reboot.';
    if (limit.aborted)
      return {
        problem: { ...problem, message: `${what} did not answer within ${seconds} s.`, fix },
      };
    if (problem.code !== 'internal') return { problem };
    return { problem: { ...problem, message: `${what} is broken: ${problem.message}`, fix } };
  }
}
