import { basename, dirname, resolve } from 'node:path';
import { capabilitiesOf } from '../../core/capabilities.ts';
import { unique } from '../../core/collections.ts';
import { fail, type Problem } from '../../core/errors.ts';
import { type Fault, faultLines } from '../../core/faults.ts';
import type { AccessCount, DeviceInfo, LaunchNotice } from '../../devices/backend.ts';
import { usesOpenMp } from '../../devices/compile/build.ts';
import { openBackend } from '../../devices/open.ts';
import { deviceLine } from '../../devices/text.ts';
import { shortName } from '../../formats/kernel-names.ts';
import { counted, lines } from '../../formats/text.ts';
import type { Context, Outcome } from '../../runtime/command.ts';
import { overridesOf } from '../../runtime/load.ts';
import { checkTraceOptions } from '../../runtime/recording/recorder.ts';
import { requireTier } from '../../runtime/runner.ts';
import { requireFile } from '../../system/files.ts';
import { shortPath } from '../../system/paths.ts';
import { accessFindings, renderAccesses } from '../profile/accesses.ts';
import { traceProgram } from '../trace/program/run.ts';
import { Sources } from '../trace/program/sources.ts';
import { cudaTracer } from '../trace/program/tracers.ts';
import type { Input } from './command.ts';
import { runOnCpu } from './on-cpu.ts';
import { runOnGpu } from './on-gpu.ts';

export interface RunData {
  device: DeviceInfo;
  /** null where a signal ended it. */
  exitCode: number | null;
  signal: string | null;
  /** The last megabyte of each. */
  stdout: string;
  stderr: string;
  faults: Fault[];
  /** The first 10,000. */
  launches: LaunchNotice[];
  launchCount: number | null;
  notCovered: string[];
  /** With `--profile`. */
  accesses?: AccessCount[];
  findings?: ReturnType<typeof accessFindings>;
  /** With `--trace`: its folder, or null where nothing was launched. */
  trace?: string | null;
}

const SHOWN_KERNELS = 5;

function render({
  device,
  exitCode,
  signal,
  faults,
  launches,
  launchCount,
  notCovered,
  accesses,
  trace,
}: RunData): string {
  const kernels = unique(launches.map(({ kernel }) => shortName(kernel)));
  const names = [
    ...kernels.slice(0, SHOWN_KERNELS),
    ...(kernels.length > SHOWN_KERNELS ? ['...'] : []),
  ].join(', ');
  return lines(
    '',
    ...faultLines(faults),
    accesses && `${renderAccesses(accesses)}\n`,
    `ran on ${deviceLine(device)}: ${signal ?? `exit status ${exitCode}`}, ${counted(faults.length, 'fault')}`,
    launchCount !== null && `${counted(launchCount, 'launch', 'launches')}${names && `: ${names}`}`,
    `not covered: ${notCovered.join('; ')}`,
    trace && `next: kw diff ${trace} OTHER`,
  );
}

function verdictOf({ faults, exitCode, signal }: RunData): Problem | null {
  if (faults.length)
    return {
      code: 'check-failed',
      message: `The program has ${counted(faults.length, 'fault')}.`,
      fix: 'Each says what is wrong, and where.',
    };
  if (exitCode === 0) return null;
  return {
    code: 'program-failed',
    message: `The program ended with ${signal ?? `exit status ${exitCode}`}.`,
    fix: 'Read what it printed. Its own arguments go after --.',
  };
}

export async function run(input: Input<'run'>, context: Context): Promise<Outcome<RunData>> {
  const sources = input.files.map((file) => resolve(file));
  for (const [i, source] of sources.entries()) {
    if (!/\.(cu|cpp|cc|cxx|c)$/.test(source)) {
      fail(
        'usage',
        `${input.files[i]} is not a .cu, .cpp or .c file.`,
        "The program's own arguments go after --. For a declaration, use `kw check`.",
      );
    }
    requireFile(source);
  }
  const { includeDirs, defines } = overridesOf(input);
  const flags = [
    ...Object.entries(defines).map(([name, value]) => `-D${name}=${value}`),
    ...(input.compilerFlag ?? []),
  ];
  const request = { sources, includeDirs, flags };
  if (usesOpenMp(request)) flags.push('-fopenmp');
  const { backend, fallback } = openBackend(input.device);
  using opened = backend;
  requireTier(input.tier, opened.info, true);
  if (fallback)
    context.warn(`Using the cpu device, whose times say nothing about a GPU: ${fallback}`);
  context.progress(`building ${basename(sources[0]!)}`);
  const onCpu = capabilitiesOf(opened.info).seesAccesses;
  const start = (tracer?: NodeJS.ProcessEnv) =>
    onCpu
      ? runOnCpu(request, input, context, tracer)
      : runOnGpu(request, input, opened, context, tracer);
  const record = async (path: string) => {
    checkTraceOptions({ path });
    flags.push(onCpu ? '-DKW_TRACED' : '-g');
    const tracer = onCpu ? {} : cudaTracer(false);
    const subject = [...input.files, ...(input.args ?? [])].join(' ');
    const { result, traces } = await traceProgram(
      { subject, building: { includeDirs, defines } },
      { path },
      new Sources(sources, includeDirs),
      (env) => start({ ...tracer, ...env }),
    );
    if (!traces.length) context.warn('The program launched no kernel, so there is no trace.');
    return { ...result, trace: traces.length ? shortPath(path) : null };
  };
  const { status, accesses, ...ran } = await (input.trace ? record(resolve(input.trace)) : start());
  if (context.signal?.aborted) fail('cancelled', 'The command was cancelled.', 'Run it again.');
  const data = {
    device: opened.info,
    exitCode: status,
    ...ran,
    ...(input.profile && { accesses, findings: accessFindings(accesses) }),
  };
  return {
    data,
    text: () => render(data),
    verdict: verdictOf(data),
    artifact: { name: basename(sources[0]!), folder: dirname(sources[0]!) },
  };
}
