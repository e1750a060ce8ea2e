import { loadCandidate } from '../../runtime/executable.ts';
import type { JobHost } from '../../runtime/worker/host.ts';
import type { Run } from '../../runtime/worker/protocol.ts';
import { type CheckOptions, check as checkExecutable } from './checker.ts';

export async function check(input: Run & CheckOptions, host: JobHost) {
  const oracle = await host.oracle(input);
  const executable = loadCandidate(oracle.task, input.candidate);
  const verdict = checkExecutable(oracle, executable, input);
  return { ...verdict, reference: oracle.kind, build: executable.facts() };
}

export { trial } from './trial.ts';
