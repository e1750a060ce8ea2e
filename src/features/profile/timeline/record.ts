/** Records an unchanged program's timeline: with PyTorch's profiler where its Python has that, else with CUPTI. */
import { basename, join } from 'node:path';
import { maxBy } from '../../../core/collections.ts';
import { fail, hasCode } from '../../../core/errors.ts';
import { describeGpu } from '../../../devices/cuda/describe.ts';
import { buildInjection, findCupti } from '../../../devices/cuda/injection.ts';
import type { Context } from '../../../runtime/command.ts';
import { listFolder, requireFile } from '../../../system/files.ts';
import { commitOf } from '../../../system/git.ts';
import { packageFile, shortPath } from '../../../system/paths.ts';
import {
  type Finished,
  lastLines,
  requireProgram,
  runProgram,
  runProgramAsync,
} from '../../../system/programs.ts';
import { captureFrom, newContext } from '../capture.ts';
import type { Input } from '../command.ts';
import { type Capture, sessionsFolder } from '../sessions.ts';

const KEPT_TRACE = 'trace.json';
const here = (name: string) => packageFile('src/features/profile/timeline', name);
const HAS_TORCH = "import importlib.util, sys; sys.exit(not importlib.util.find_spec('torch'))";

/** The arguments that run the same script under torch_timeline.py, if this is a Python with PyTorch. */
function underTorch(program: string, args: string[], folder: string): string[] | null {
  if (!/^python[\d.]*(\.exe)?$/.test(basename(program))) return null;
  let own = 0;
  while (args[own]?.startsWith('-') && !/^-[mc]?$/.test(args[own]!))
    own += /^-[XW]$/.test(args[own]!) ? 2 : 1;
  if (!args[own] || args[own] === '-' || runProgram(program, ['-c', HAS_TORCH]).status !== 0)
    return null;
  return [
    ...args.slice(0, own),
    here('torch_timeline.py'),
    join(folder, 'torch.json'),
    ...args.slice(own),
  ];
}

/** Gives the trace, in `folder`. Of several processes it is the one with the most events. */
async function record(
  [program, ...args]: string[],
  folder: string,
  context: Context,
): Promise<{ path: string; processes: number; byTorch: boolean; result: Finished }> {
  requireProgram(program!);
  const torch = underTorch(program!, args, folder);
  const injected = !torch && {
    KW_TIMELINE_CUPTI: findCupti(),
    KW_TIMELINE_FOLDER: folder,
    CUDA_INJECTION64_PATH: buildInjection(here('recorder.cpp')),
  };
  const result = await runProgramAsync(program!, torch ?? args, {
    env: { ...process.env, ...injected },
    signal: context.signal,
    echo: (text, stream) =>
      stream === 'stdout' ? context.print(text) : context.printError?.(text),
  });
  const traces = listFolder(folder).map((name) => join(folder, name));
  if (!traces.length) failEmpty(result);
  return {
    path: maxBy(traces, (path) => requireFile(path))!,
    processes: traces.length,
    byTorch: Boolean(torch),
    result,
  };
}

const failEmpty = ({ status, signal, stderr }: Finished): never =>
  fail(
    'not-found',
    `The program launched no kernel${status === 0 ? '' : `, and ended with status ${status ?? signal}: ${lastLines(stderr, 2)}`}.`,
    'Check that it runs by itself, and on the GPU.',
  );

export async function profileTimeline(
  input: Input<'profile'>,
  program: string[],
  context: Context,
  folder: string,
): Promise<Capture> {
  const { path, processes, byTorch, result } = await record(program, folder, context);
  const own = { ...newContext('program', program.join(' ')), commit: commitOf(process.cwd()) };
  if (!byTorch) own.gpu = describeGpu(0).info.name;
  if (result.status !== 0)
    own.limits.push(`The program ended with status ${result.status ?? result.signal}.`);
  if (processes > 1) own.limits.push(`Of ${processes} processes on the GPU, the busiest is shown.`);
  if (byTorch)
    own.limits.push("PyTorch's profiler slows the host, so gaps are longer than in a plain run.");
  const origin = (id: string) => ({
    program,
    file: shortPath(join(sessionsFolder(input.outputDir), id, KEPT_TRACE)),
  });
  const capture = await captureFrom([path], own, { tier: input.tier, origin }).catch((error) => {
    if (hasCode(error, 'bad-file') && /no GPU kernel/.test(error.message)) failEmpty(result);
    throw error;
  });
  return { ...capture, original: [path, KEPT_TRACE] };
}
