/** Drives Nsight Compute. */
import { closeSync, openSync } from 'node:fs';
import { join } from 'node:path';
import { fail } from '../../core/errors.ts';
import { findTool } from '../../devices/cuda/toolkit.ts';
import { COUNTERS_DENIED_FIX } from '../../formats/profiles.ts';
import { isFile, requireFile } from '../../system/files.ts';
import { shortPath } from '../../system/paths.ts';
import { type Finished, lastLines, runProgram, runProgramAsync } from '../../system/programs.ts';

export const findNcu = (): string =>
  findTool('ncu') ??
  fail(
    'no-tool',
    'Nsight Compute (ncu) was not found.',
    "Install it (the CUDA toolkit, or conda-forge's nsight-compute), or set KW_NCU to it.",
  );

export const ncuVersion = (ncu: string): string | null =>
  /Version (\S+)/.exec(runProgram(ncu, ['--version']).stdout)?.[1] ?? null;

/** ncu locks the clocks unless told not to, which changes the card for everyone on it. */
export const captureFlags = (report: string): string[] => [
  '--clock-control',
  'none',
  '--set',
  'full',
  '--import-source',
  'yes',
  '--force-overwrite',
  '--export',
  report,
];

/** Fails, by cause, if a capture left no report. */
export function requireCapture(report: string, { stdout, stderr }: Finished): void {
  const output = stdout + stderr;
  if (output.includes('ERR_NVGPUCTRPERM'))
    fail(
      'no-tool',
      "The GPU's performance counters are denied to this user (ERR_NVGPUCTRPERM).",
      COUNTERS_DENIED_FIX,
    );
  if (isFile(report)) return;
  const errors = output
    .split('\n')
    .filter((line) => line.startsWith('==ERROR=='))
    .join('\n');
  if (!errors && output.includes('No kernels were profiled'))
    fail(
      'not-found',
      'No kernel was profiled.',
      'Check that the program launches one, and that --kernel matches its name.',
    );
  fail(
    'no-tool',
    `ncu captured nothing: ${lastLines(errors || output, 3)}`,
    'Check that the program runs by itself, and that this ncu supports the GPU and its driver.',
  );
}

/** Exports a report's raw and source pages into `folder`. It needs no GPU. */
export async function exportPages(report: string, folder: string): Promise<string[]> {
  const pages = { raw: ['--print-units', 'base'], source: ['--print-source', 'cuda,sass'] };
  const run = async (name: keyof typeof pages) => {
    const path = join(folder, `${name}.csv`);
    const output = openSync(path, 'w');
    const args = ['--import', report, '--csv', '--page', name, ...pages[name]];
    const { status, stderr } = await runProgramAsync(findNcu(), args, {
      stdio: ['ignore', output, 'pipe'],
      env: { ...process.env, LC_ALL: 'C' },
    });
    closeSync(output);
    if (status !== 0 && name === 'raw')
      fail(
        'bad-file',
        `ncu cannot read ${shortPath(report)}. ${lastLines(stderr, 2)}`.trim(),
        'It is damaged, or from a newer Nsight Compute than this one.',
      );
    return status === 0 && requireFile(path) > 0 ? [path] : [];
  };
  return (await Promise.all([run('raw'), run('source')])).flat();
}
