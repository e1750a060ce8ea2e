import type { JobHost } from '../../runtime/worker/host.ts';
import type { Run } from '../../runtime/worker/protocol.ts';
import { Screener, type ScreenOptions } from './screen.ts';

let screener: Screener | undefined;

export async function screen(input: Run & ScreenOptions, host: JobHost) {
  const oracle = await host.oracle(input);
  if (screener?.oracle !== oracle) {
    screener?.[Symbol.dispose]();
    screener = undefined;
    screener = new Screener(oracle, input);
  }
  return screener.screen(input.candidate, input);
}
