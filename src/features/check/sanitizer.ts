import { resolve } from 'node:path';
import { fail, KernelwrightError } from '../../core/errors.ts';
import type { Fault, FaultKind } from '../../core/faults.ts';
import { findTool } from '../../devices/cuda/toolkit.ts';
import { callUnder, type WorkerOptions } from '../../runtime/worker/client.ts';
import type { Run } from '../../runtime/worker/protocol.ts';
import { RUNTIME_JOBS } from '../../runtime/worker/protocol.ts';
import { shortPath } from '../../system/paths.ts';
import { lastLines } from '../../system/programs.ts';

export const SANITIZER_TOOLS: Record<string, FaultKind> = {
  memcheck: 'out-of-bounds',
  racecheck: 'nondeterministic',
  synccheck: 'crash',
};

/** Kernels run this much slower under a sanitizer. */
export const SLOWDOWN = 30;
const FINDING =
  /^(?:Error: |Warning: )?((?:Potential i|I)nvalid .*|Race reported .*|Barrier error .*|.*[Mm]isaligned .*|Illegal instruction.*|Out-of-range .*)$/;

export const SANITIZER_FLAGS = [
  '--print-limit',
  '20',
  '--show-backtrace',
  'device',
  '--report-api-errors',
  'no',
];

/** The source that compute-sanitizer means by a bare file name. */
export const sourceNamed = (file: string, sources: string[]): string =>
  shortPath(sources.find((path) => path.endsWith(`/${file}`)) ?? resolve(file));

export function findSanitizer(): string {
  const fix = 'Install the CUDA toolkit, or set KW_COMPUTE_SANITIZER to the program.';
  return findTool('compute-sanitizer') ?? fail('no-tool', 'compute-sanitizer was not found.', fix);
}

/** One fault for each distinct finding and source line. */
export function parseSanitizer(
  output: string,
  tool: string,
  pathOf: (file: string) => string = (file) => file,
): Fault[] {
  const faults = new Map<string, Fault>();
  const lines = output
    .split('\n')
    .flatMap((line) => /^=========(.*)/.exec(line)?.[1]?.trim() ?? []);
  for (const block of lines.join('\n').split(/\n\n+/)) {
    const title = block
      .split('\n')
      .map((line) => FINDING.exec(line)?.[1])
      .find(Boolean);
    if (!title) continue;
    const places = [...block.split('Saved host backtrace')[0]!.matchAll(/ in (\S[^\n]*?):(\d+)/g)];
    const [, file, line] = places[0] ?? [];
    const where = [...new Set(places.map(([, path, number]) => `${pathOf(path!)}:${number}`))]
      .slice(0, 3)
      .join(' and ');
    const what = title.startsWith('Race') ? 'Race on shared memory' : title.replace(/\.$/, '');
    const detail =
      /(?:Access to|Address) \S+ is (out of bounds|misaligned|located in a block .*)/.exec(
        block,
      )?.[1];
    const message = `${tool}: ${what}${detail ? ` (${detail})` : ''}${where ? ` at ${where}` : ''}.`;
    faults.set(message, {
      kind: SANITIZER_TOOLS[tool]!,
      message,
      ...(file && { file: pathOf(file), line: Number(line) }),
    });
  }
  return [...faults.values()];
}

/** Runs the launches under one tool. `sources` resolves the bare file names that it prints. */
export async function sanitize(
  tool: string,
  runs: Run[],
  seed: number,
  sources: string[],
  options: WorkerOptions,
): Promise<Fault[]> {
  const timeoutSeconds = SLOWDOWN * (options.timeoutSeconds ?? 10);
  const result = await callUnder(
    [findSanitizer(), '--tool', tool, ...SANITIZER_FLAGS],
    RUNTIME_JOBS.launch,
    { runs, seed },
    { ...options, timeoutSeconds },
  );
  const faults = parseSanitizer(result.stdout, tool, (file) => sourceNamed(file, sources));
  if (faults.length) return faults;
  if (result.problem?.code === 'kernel-fault')
    return [{ kind: 'crash', message: `${tool}: ${result.problem.message}` }];
  if (result.problem)
    throw new KernelwrightError(result.problem.code, result.problem.message, result.problem.fix);
  if (result.signal)
    return [{ kind: 'timeout', message: `${tool} did not finish within ${timeoutSeconds} s.` }];
  if (!result.finished || !/SUMMARY: 0 (errors|hazards)/.test(result.stdout)) {
    fail(
      'no-tool',
      `compute-sanitizer could not check the kernel: ${lastLines(result.stdout + result.stderr, 4)}`,
      'Check nvidia-smi, and that the driver and the toolkit suit each other.',
    );
  }
  return [];
}
