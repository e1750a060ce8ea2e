import type { JobHost } from '../../runtime/worker/host.ts';
import type { Run } from '../../runtime/worker/protocol.ts';
import { type MeasureOptions, measure as measureCandidates } from './measure.ts';

export async function measure(input: { runs: Run[] } & MeasureOptions, host: JobHost) {
  const candidates = await host.candidates(input.runs);
  return measureCandidates(await host.oracle(input.runs[0]!), candidates, input);
}
