import { join } from 'node:path';
import { capabilitiesOf, deviceTitle } from '../../core/capabilities.ts';
import { fail, hasCode } from '../../core/errors.ts';
import { faultLines } from '../../core/faults.ts';
import type { Operator } from '../../core/operator.ts';
import { briefShape, standardShapes } from '../../core/shape.ts';
import { workOf } from '../../core/tensors.ts';
import { tierNamed } from '../../core/tiers.ts';
import { Report } from '../../formats/ncu/report.ts';
import type { Context, Outcome } from '../../runtime/command.ts';
import { onlyOne, openOperator, type Planned, type Runner } from '../../runtime/runner.ts';
import type { BuiltLaunches } from '../../runtime/worker/builders.ts';
import { callUnder } from '../../runtime/worker/client.ts';
import { RUNTIME_JOBS, runOf } from '../../runtime/worker/protocol.ts';
import { sha256, tempFolder } from '../../system/files.ts';
import { commitOf } from '../../system/git.ts';
import { shortPath } from '../../system/paths.ts';
import { requireProgram, runProgramAsync } from '../../system/programs.ts';
import { benchPlanned, benchVerdict, measureOptions } from '../bench/bench.ts';
import type { BenchRow } from '../bench/rows.ts';
import { BUDGETS, isWithin, Sizes } from '../check/sizes.ts';
import { Trials } from '../check/trials.ts';
import { inspectCandidate, type KernelFacts } from '../inspect/facts.ts';
import { disassemble } from '../inspect/instructions.ts';
import { accessFindings } from './accesses.ts';
import { captureFrom, newContext } from './capture.ts';
import type { Input } from './command.ts';
import { confusable, relined } from './line-info.ts';
import { captureFlags, findNcu, ncuVersion, requireCapture } from './ncu.ts';
import { recordOf } from './record.ts';
import type { CaptureContext, Evidence } from './schema.ts';
import { type Capture, storeSession } from './sessions.ts';
import { renderEvidence } from './text.ts';
import { profileTimeline } from './timeline/record.ts';

const KEPT_REPORT = 'report.ncu-rep';
const DEFAULT_LAUNCHES = 10;
/** ncu replays a kernel about forty times, and saves and restores memory around each. */
const PROFILER_PATIENCE = 60;
const COUNTING_SECONDS = 60;

/** Without counters, the launches hold what the compiler and the timer know. */
function captureWithoutCounters(
  context: CaptureContext,
  row: BenchRow,
  kernels: KernelFacts[],
): Capture {
  const report = new Report();
  for (const [i, { kernel, grid, block }] of row.build!.kernels.entries()) {
    const launch = report.addLaunch(kernel, { grid, block });
    const facts = kernels[i];
    if (row.build!.kernels.length === 1 && !context.benchmark!.onCpu)
      report.put(launch, 'Duration', 'ns', 1e3 * row.medianUs!);
    if (!facts) continue;
    const limit = {
      threads: 'Warps',
      registers: 'Registers',
      'shared memory': 'Shared Mem',
      blocks: 'SM',
    }[facts.occupancyLimiter];
    report.put(launch, 'Registers Per Thread', 'register/thread', facts.registers);
    report.put(launch, 'Static Shared Memory Per Block', 'byte/block', facts.sharedBytes);
    report.put(launch, 'Theoretical Occupancy', '%', facts.occupancyPct);
    report.put(launch, `Block Limit ${limit}`, 'block', facts.blocksPerSm);
    if (facts.waves && !context.benchmark!.onCpu)
      report.put(launch, 'Waves Per SM', '', facts.waves);
  }
  return {
    id: sha256(JSON.stringify(context)).slice(0, 10),
    context,
    report,
    timeline: [],
    known: [],
  };
}

/** What each line's accesses would cost, counted on the cpu device. It stands in for hardware counters. */
async function countAccesses(
  runner: Runner,
  operator: Operator,
  { shape, choice }: Planned,
  limits: string[],
): Promise<Partial<CaptureContext>> {
  using trials = new Trials(runner, operator);
  const small =
    isWithin(operator, shape, BUDGETS.analysis) && trials.onDevice
      ? shape
      : new Sizes(operator, choice, runner.target).shrunk(shape, BUDGETS.long);
  const { accesses, faults, refusal } = await trials.run(
    small,
    choice,
    { analysed: true, values: false, counts: true },
    COUNTING_SECONDS,
  );
  limits.push(...faultLines(faults));
  if (refusal) limits.push(`No counted accesses: ${refusal}.`);
  return accesses.length
    ? {
        accesses,
        accessShape: briefShape(operator, small),
        accessFindings: accessFindings(accesses),
      }
    : {};
}

function mendLines({ report, context }: Capture, builds: BuiltLaunches): void {
  for (const [i, { binary, symbol, sources }] of builds.entries()) {
    const [launch, pair] = [report.launches[i], confusable(sources)];
    if (!pair || !launch?.source || builds.length !== report.launches.length) continue;
    const sass = disassemble(binary, symbol, '--print-line-info-inline');
    if (sass) launch.source = relined(launch.source, sass);
    else
      context.limits.push(
        `ncu shows the lines of ${pair[0]} under ${pair[1]}. Install nvdisasm to have that corrected.`,
      );
  }
}

async function profileOperator(
  input: Input<'profile'> & { operator: string },
  context: Context,
  report: string,
): Promise<Capture> {
  using runner = await openOperator(
    { ...input, mayEmulate: true },
    context,
    'dispatched',
    (operator, target) => standardShapes(operator, target).slice(0, 1),
  );
  const { operator, planned, info, target, seed, worker } = runner;
  const { shape, choice } = onlyOne('profile', operator, target, planned);
  const row = await benchPlanned(
    runner,
    operator,
    planned[0]!,
    { ...measureOptions(input, runner, operator), peers: [] },
    context,
  );
  const verdict = benchVerdict([row]);
  if (verdict)
    fail(
      verdict.code,
      `${choice.variant} is not profiled. ${faultLines(row.faults).join(' ') || verdict.message}`,
      verdict.fix,
    );
  worker[Symbol.dispose]();

  const onCpu = !capabilitiesOf(info).gpuTimes;
  const limits: string[] = [];
  const note = (what: string, error: unknown) => {
    if (!hasCode(error, 'no-tool', 'no-compiler', 'no-device', 'not-found', 'unsupported'))
      throw error;
    limits.push(`No ${what}: ${error.message} ${error.fix}`);
  };
  let kernels: KernelFacts[] = [];
  try {
    kernels = inspectCandidate(
      operator,
      choice,
      shape,
      onCpu ? tierNamed('h100').target : target,
      row.build!.kernels,
    );
    if (onCpu) limits.push('Registers and occupancy are those of a build for the h100.');
  } catch (error) {
    note('compiler facts', error);
  }
  const { medianUs, tflops, gbPerS, roofline } = row;
  const captureContext: CaptureContext = {
    ...newContext('operator', operator.name),
    commit: commitOf(operator.directory),
    gpu: deviceTitle(info),
    tools: { compiler: row.build!.compiler, ...(info.driver && { driver: info.driver }) },
    shape: row.shape,
    variant: choice.variant,
    knobs: choice.knobs,
    limits,
    benchmark: {
      medianUs,
      tflops,
      gbPerS,
      rooflinePct: roofline?.pct ?? null,
      bound: roofline?.bound ?? null,
      onCpu,
    },
  };

  let capture: Capture;
  try {
    if (onCpu)
      fail('no-device', 'the cpu device has none.', 'Profile on a GPU for the bottleneck.');
    const ncu = findNcu();
    context.progress('ncu is replaying the launch');
    const options = {
      ...worker.options,
      timeoutSeconds: PROFILER_PATIENCE * worker.timeoutSeconds,
    };
    const result = await callUnder(
      [ncu, ...captureFlags(report), '--target-processes', 'all', '--profile-from-start', 'off'],
      RUNTIME_JOBS.launch,
      { runs: [runOf(operator, shape, choice)], seed },
      options,
    );
    requireCapture(report, result);
    captureContext.tools.ncu = ncuVersion(ncu) ?? 'unknown';
    capture = { ...(await captureFrom([report], captureContext)), original: [report, KEPT_REPORT] };
    mendLines(capture, await runner.builders.build(runOf(operator, shape, choice)));
  } catch (error) {
    note('counters', error);
    Object.assign(captureContext, await countAccesses(runner, operator, planned[0]!, limits));
    capture = captureWithoutCounters(captureContext, row, kernels);
  }
  // The declared cost is the whole plan's, so it describes a launch only where there is one.
  const { bytes, unit } = workOf(operator, shape);
  const alone = capture.report.launches.length === 1;
  const suitsTensorCores = unit !== 'f32' && roofline?.bound === 'compute';
  return {
    ...capture,
    known: capture.report.launches.map((_, i) => ({
      spillBytes: kernels[i]?.spillBytes ?? null,
      fewestBytes: alone ? bytes : null,
      suitsTensorCores: alone ? suitsTensorCores : null,
    })),
  };
}

async function profileProgram(
  input: Input<'profile'>,
  [program, ...args]: string[],
  context: Context,
  report: string,
): Promise<Capture> {
  requireProgram(program!);
  const ncu = findNcu();
  const count = input.launches ?? DEFAULT_LAUNCHES;
  const filter = [
    ...(input.kernel ? ['--kernel-name', `regex:${input.kernel}`] : []),
    '--launch-skip',
    `${input.skip ?? 0}`,
    '--launch-count',
    `${count}`,
  ];
  const echo = (text: string) => context.progress(text.trim().split('\n').at(-1)!);
  const result = await runProgramAsync(
    ncu,
    [...captureFlags(report), '--target-processes', 'all', ...filter, program!, ...args],
    { signal: context.signal, echo },
  );
  requireCapture(report, result);
  const own = {
    ...newContext('program', [program, ...args].join(' ')),
    commit: commitOf(process.cwd()),
    tools: { ncu: ncuVersion(ncu) ?? 'unknown' },
  };
  if (result.status !== 0)
    own.limits.push(`The program ended with status ${result.status ?? result.signal}.`);
  const capture = await captureFrom([report], own);
  if (capture.report.launches.length === count)
    capture.context.limits.push(
      `It stopped at ${count} launches: --launches, --skip and --kernel choose others.`,
    );
  return { ...capture, original: [report, KEPT_REPORT] };
}

export async function profile(
  input: Input<'profile'>,
  context: Context,
): Promise<Outcome<Evidence>> {
  const { operator, program, import: files } = input;
  if ([operator, program, files].filter(Boolean).length !== 1) {
    fail(
      'usage',
      'profile needs one of an operator, a program and --import.',
      'Run `kw profile OP`, `kw profile -- PROGRAM` or `kw profile --import FILE...`.',
    );
  }
  if (input.timeline && !program)
    fail(
      'usage',
      '--timeline records a program.',
      'Put the program after --, or read a timeline with --import.',
    );
  using folder = tempFolder();
  const report = join(folder.path, 'capture.ncu-rep');
  const mark = input.decimal && (input.decimal === 'comma' ? ',' : '.');
  const capture = operator
    ? await profileOperator({ ...input, operator }, context, report)
    : await (program
        ? input.timeline
          ? profileTimeline(input, program, context, folder.path)
          : profileProgram(input, program, context, report)
        : captureFrom(files!, newContext('import', files!.map(shortPath).join(' ')), {
            mark,
            tier: input.tier,
          }));
  for (const limit of capture.context.limits) context.warn(limit);
  const data = recordOf(storeSession(input.outputDir, capture), input);
  return {
    data,
    text: () => renderEvidence(data, input),
    artifact: { name: operator ? data.subject : data.session, folder: process.cwd() },
  };
}
