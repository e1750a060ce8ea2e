import { readFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { tierNamed } from '../../core/tiers.ts';
import type { ProgramRequest } from '../../devices/compile/build.ts';
import { buildProgramForHost } from '../../devices/cpu/compiler.ts';
import { readReports } from '../../devices/cpu/reports.ts';
import { settingsOf } from '../../devices/cpu/settings.ts';
import { runtimeLibrary } from '../../devices/cpu/toolchain.ts';
import type { Context } from '../../runtime/command.ts';
import { isFile, tempFolder } from '../../system/files.ts';
import { pathList, WINDOWS } from '../../system/programs.ts';
import type { Input } from './command.ts';
import { type ProgramRun, runStreaming } from './process.ts';

/** A large launch is slow here, so by default only a block that never ends counts as a hang. */
const PATIENCE_SECONDS = 30;

export async function runOnCpu(
  request: ProgramRequest,
  input: Input<'run'>,
  context: Context,
  tracer: NodeJS.ProcessEnv = {},
): Promise<ProgramRun> {
  const { target } = tierNamed(input.tier ?? 'a100');
  const analyses = !input.unchecked || Boolean(input.profile);
  const program = buildProgramForHost(request, target.capability, analyses);
  using folder = tempFolder();
  const file = join(folder.path, 'reports.jsonl');
  const limit = input.timeout
    ? { timeoutSeconds: input.timeout }
    : { patienceSeconds: PATIENCE_SECONDS };
  const settings = settingsOf(target, {
    parallel: true,
    analyses,
    counts: input.profile,
    ...limit,
  });
  const env = {
    ...tracer,
    ...(WINDOWS && { PATH: [dirname(runtimeLibrary()), ...pathList('PATH')].join(delimiter) }),
    KW_CPU_REPORTS: file,
    KW_CPU_SETTINGS: `${settings.join(' ')} Kernelwright cpu device (${target.tier})`,
  };
  const finished = await runStreaming(program, input.args ?? [], env, context);
  return {
    ...finished,
    ...readReports(isFile(file) ? readFileSync(file, 'utf8') : ''),
    notCovered: analyses
      ? [
          "races among a graph's nodes, or with a library's calls",
          'whether nvcc accepts the source',
        ]
      : ["the kernels' accesses (--unchecked)"],
  };
}
