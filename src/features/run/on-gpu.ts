import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fail } from '../../core/errors.ts';
import type { Fault } from '../../core/faults.ts';
import type { Target } from '../../core/tiers.ts';
import type { DeviceInfo, LaunchNotice } from '../../devices/backend.ts';
import { type ProgramRequest, unitsOf } from '../../devices/compile/build.ts';
import { functionNamed } from '../../devices/compile/diagnostics.ts';
import { readSources } from '../../devices/compile/sources.ts';
import { isKernelFault } from '../../devices/cuda/driver.ts';
import { buildProgramWithNvcc } from '../../devices/cuda/host-code.ts';
import { findTool } from '../../devices/cuda/toolkit.ts';
import { splitDemangled } from '../../formats/cuda/functions.ts';
import type { Context } from '../../runtime/command.ts';
import { isFile, readText, tempFolder } from '../../system/files.ts';
import { packageFile, shortPath } from '../../system/paths.ts';
import { lastLines, runProgramAsync } from '../../system/programs.ts';
import {
  findSanitizer,
  parseSanitizer,
  SANITIZER_FLAGS,
  SANITIZER_TOOLS,
  SLOWDOWN,
  sourceNamed,
} from '../check/sanitizer.ts';
import type { Input } from './command.ts';
import { type ProgramRun, runStreaming } from './process.ts';

const WATCHER = packageFile('src/features/run/watcher.cu');
const TIMEOUT_SECONDS = 30;

/** As watcher.cu writes them. */
type Event =
  | ({ type: 'launch' } & LaunchNotice)
  | { type: 'error'; kernel: string; status: number; text: string; refused: boolean }
  | { type: 'timeout'; kernel: string }
  | { type: 'end'; launches: number };

function faultsOf(events: Event[], request: ProgramRequest, seconds: number): Fault[] {
  return events.flatMap((event): Fault[] => {
    if (event.type !== 'error' && event.type !== 'timeout') return [];
    const { kernel } = splitDemangled(event.kernel);
    const found = unitsOf(request)
      .map((unit) => functionNamed(unit, kernel))
      .find(Boolean);
    const place = { kernel, ...(found && { file: shortPath(found.file), line: found.line }) };
    if (event.type === 'timeout') {
      return [
        {
          kind: 'timeout',
          message: `${kernel} did not finish within ${seconds} s. --device cpu names the line that it is stuck at.`,
          ...place,
        },
      ];
    }
    if (event.refused && !isKernelFault(event.status))
      return [
        {
          kind: 'launch',
          message: `The GPU refuses to launch ${kernel}: ${event.text}.`,
          ...place,
        },
      ];
    return [{ kind: 'crash', message: `${kernel} crashed: ${event.text}.`, ...place }];
  });
}

export async function runOnGpu(
  request: ProgramRequest,
  input: Input<'run'>,
  { info, target }: { info: DeviceInfo; target: Target },
  context: Context,
  tracer: NodeJS.ProcessEnv = {},
): Promise<ProgramRun> {
  if (input.profile)
    fail(
      'usage',
      '--profile counts on the cpu device.',
      'Add --device cpu, or build the program and use `kw profile -- PROGRAM`.',
    );
  const sanitizer = input.sanitize ? findSanitizer() : undefined;
  const wrapped =
    process.platform === 'linux'
      ? [...readText(WATCHER).matchAll(/^KW_\w+\((_*cuda\w+)/gm)].map(
          ([, name]) => `--wrap=${name}`,
        )
      : [];
  const watched = wrapped.length
    ? {
        ...request,
        sources: [...request.sources, WATCHER],
        flags: [...request.flags, '-Xlinker', wrapped.join()],
      }
    : request;
  const program = buildProgramWithNvcc(watched, target.capability);
  using folder = tempFolder();
  const file = join(folder.path, 'events.jsonl');
  const seconds = input.timeout ?? TIMEOUT_SECONDS;
  const args = input.args ?? [];
  // A program uses the first card that it is shown.
  const card = info.logicalIndex && info.uuid ? { CUDA_VISIBLE_DEVICES: info.uuid } : {};
  const finished = await runStreaming(
    program,
    args,
    { ...card, ...tracer, KW_RUN_EVENTS: file, KW_RUN_TIMEOUT: String(seconds) },
    context,
  );
  const events = (isFile(file) ? readFileSync(file, 'utf8') : '')
    .split('\n')
    .slice(0, -1)
    .map((line): Event => JSON.parse(line));
  const faults = faultsOf(events, request, seconds);

  const sources = request.sources.flatMap((source) => [
    ...readSources(source, request.includeDirs).keys(),
  ]);
  const sanitize = async (tool: string, path: string) => {
    context.progress(`compute-sanitizer: ${tool}`);
    const log = join(folder.path, `${tool}.log`);
    const env = { ...process.env, ...card, KW_RUN_TIMEOUT: String(SLOWDOWN * seconds) };
    await runProgramAsync(
      path,
      ['--tool', tool, ...SANITIZER_FLAGS, '--log-file', log, program, ...args],
      { env, signal: context.signal },
    );
    const text = isFile(log) ? readText(log) : '';
    const found = parseSanitizer(text, tool, (name) => sourceNamed(name, sources));
    if (!found.length && !/SUMMARY/.test(text))
      context.warn(`${tool} did not finish: ${lastLines(text, 2)}`);
    return found;
  };
  const hangs = faults.some(({ kind }) => kind === 'timeout');
  // After a crash, memcheck is what finds the line.
  const forCrash = faults.some(({ kind }) => kind === 'crash')
    ? findTool('compute-sanitizer')
    : undefined;
  const tools = hangs
    ? []
    : sanitizer
      ? Object.keys(SANITIZER_TOOLS)
      : forCrash
        ? ['memcheck']
        : [];
  const found: Fault[] = [];
  for (const tool of tools) found.push(...(await sanitize(tool, (sanitizer ?? forCrash)!)));
  const launches = events.flatMap((event) =>
    event.type === 'launch'
      ? {
          kernel: splitDemangled(event.kernel).kernel,
          grid: event.grid,
          block: event.block,
          sharedBytes: event.sharedBytes,
        }
      : [],
  );
  return {
    ...finished,
    faults: [...found.map((fault) => ({ kernel: faults[0]?.kernel, ...fault })), ...faults],
    launches,
    launchCount:
      events.findLast((event) => event.type === 'end')?.launches ??
      (wrapped.length ? launches.length : null),
    accesses: [],
    notCovered: [
      sanitizer
        ? 'races in global memory, and reads of unwritten memory (--device cpu finds them)'
        : "the kernels' accesses (--sanitize, or --device cpu)",
      ...(wrapped.length
        ? []
        : ["launches that fail or hang unnoticed: this platform's linker cannot watch them"]),
    ],
  };
}
