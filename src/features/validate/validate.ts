/** Qualifies a machine by running other commands, and reports what they showed. */

import { join } from 'node:path';
import { capabilitiesOf } from '../../core/capabilities.ts';
import { unique } from '../../core/collections.ts';
import { fail, hasCode, type Problem, toProblem } from '../../core/errors.ts';
import { faultLines } from '../../core/faults.ts';
import { formatPairs } from '../../core/shape.ts';
import { namedDevice } from '../../devices/open.ts';
import { BUILT_IN } from '../../operators/built-in.ts';
import type { Context, Outcome } from '../../runtime/command.ts';
import { toArguments } from '../../runtime/parameters.ts';
import { outputFolder, prepareOutput, stampedName } from '../../system/artifacts.ts';
import { saveFile } from '../../system/files.ts';
import { shortPath } from '../../system/paths.ts';
import { check } from '../check/check.ts';
import checkCommands from '../check/command.ts';
import type { CheckData } from '../check/rows.ts';
import { skipLines } from '../check/text.ts';
import doctorCommands from '../doctor/command.ts';
import type { DoctorData } from '../doctor/diagnosis.ts';
import { doctor } from '../doctor/doctor.ts';
import { isBusy } from '../doctor/gpus.ts';
import { redact } from '../doctor/redact.ts';
import suiteCommands from '../suite/command.ts';
import { suite } from '../suite/suite.ts';
import type { Input } from './command.ts';
import { compileAhead, smallShapes } from './kernels.ts';
import { validationMarkdown } from './text.ts';
import type { ValidationData, ValidationStep } from './validation.ts';

/** The checks without which nothing can run on each kind of device. */
const VITAL = { cuda: ['driver', 'gpus', 'kernel', 'cache'], cpu: ['host-compiler', 'cache'] };

const ALWAYS_UNSHOWN = [
  'Exact times: each workload had only a few rounds, and the smoke suite a hot cache. Times from another run do not compare with these.',
  'Memory errors and races: compute-sanitizer was not run.',
  'Other shapes and types, several GPUs at once, and behaviour over hours.',
];

/** A cold cache takes hundreds of sets of the smoke suite's tiny tensors, and the host computes some. */
const SUITES = [
  { name: 'smoke suite', preset: 'smoke', cache: 'hot', needsGpu: false },
  { name: 'representative shapes', preset: 'llama3-8b', cache: 'cold', needsGpu: true },
] as const;

/** One turn at the power limit, where a tight interval takes up to six. */
const ROUNDS = 9;

const STEPS = { ...doctorCommands, ...checkCommands, ...suiteCommands };

const commandLine = (name: keyof typeof STEPS, input: Record<string, unknown>) =>
  ['kw', name, ...toArguments(STEPS[name].parameters, input)].join(' ');

function chooseDevice({ device, gpus, checks }: DoctorData, named: string | undefined): string {
  if (named === 'cpu') return named;
  if (!device) {
    const { message, fix } = checks.find(({ status }) => status !== 'ok')!;
    fail(
      'no-device',
      `There is no GPU to validate. ${message}`,
      fix ?? 'Use --device cpu to validate the cpu device.',
    );
  }
  if (!named && isBusy(gpus.find(({ logicalIndex }) => `cuda:${logicalIndex}` === device)!))
    fail(
      'no-device',
      'Other programs are using every visible GPU.',
      `Wait for one, or accept their effect on the times: --device ${device}.`,
    );
  return device;
}

class Validation {
  readonly data: ValidationData;

  constructor(
    machine: DoctorData,
    readonly device: string,
    readonly context: Context,
  ) {
    this.data = {
      passed: false,
      device: null,
      doctor: machine,
      steps: [],
      workloads: [],
      limits: [],
      report: null,
    };
  }

  /** `work` gives a summary, and what went wrong. An error fails the step, and the run goes on. */
  async step(
    name: string,
    command: string,
    work: () => Promise<[string, Problem | null | undefined]>,
  ) {
    const start = performance.now();
    let result: Pick<ValidationStep, 'status' | 'summary'>;
    try {
      const [summary, problem] = await work();
      result = problem
        ? { status: 'fail', summary: `${problem.message} ${summary}` }
        : { status: 'pass', summary };
    } catch (error) {
      if (hasCode(error, 'cancelled')) throw error;
      result = { status: 'fail', summary: `${toProblem(error).message} ${toProblem(error).fix}` };
    }
    this.data.steps.push({
      name,
      command,
      ...result,
      seconds: Math.round((performance.now() - start) / 100) / 10,
    });
  }

  /** Checks every variant. */
  check(operator: string): Promise<void> {
    const input = {
      operator,
      noProbes: true,
      shape: smallShapes(BUILT_IN[operator]!).map((shape) => formatPairs(shape as never)),
      device: this.device,
    };
    return this.step(`check ${operator}`, commandLine('check', input), async () => {
      const { data, verdict } = await check(input, this.context);
      this.#noteChecked(data);
      const passed = data.results.filter(({ status }) => status === 'pass');
      const faults = data.results.flatMap(({ variant, faults }) =>
        faultLines(faults).map((line) => `${variant}: ${line}`),
      );
      return [
        faults[0] ??
          `${passed.length} passed: ${unique(passed.map(({ variant }) => variant)).join(', ')}`,
        verdict,
      ];
    });
  }

  #noteChecked({ operator, device, results }: CheckData): void {
    this.data.device = device;
    const never = results.filter(({ variant }) =>
      results.every((row) => row.variant !== variant || row.status === 'skip'),
    );
    for (const line of skipLines(never)) this.data.limits.push(`${operator} ${line}.`);
  }

  suite({ name, preset, cache }: (typeof SUITES)[number]): Promise<void> {
    const input = { preset, cache, device: this.device, requireTuned: true, repeat: ROUNDS };
    return this.step(name, commandLine('suite', input), async () => {
      const { data, verdict } = await suite(input, this.context);
      this.data.workloads.push(...data.results);
      const ran = data.results.filter(({ status }) => status === 'ok').length;
      if (ran < data.results.length && !verdict)
        this.data.limits.push(
          `${data.results.length - ran} of the ${name} did not run, as their notes say.`,
        );
      return [`${ran} of ${data.results.length} workloads ran on a tuned variant`, verdict];
    });
  }

  /** The suites pass under strict dispatch. This shows that it is also able to refuse. */
  refusal(): Promise<void> {
    const input = { operators: ['gemm'], device: this.device, require: 'naive' };
    return this.step('strict dispatch', commandLine('suite', input), async () => {
      const { verdict } = await suite(input, this.context);
      if (verdict?.code === 'strict-dispatch')
        return ['it refuses, as it must, where another variant would run', null];
      return [
        '',
        {
          code: 'validation-failed',
          message: 'A requirement that cannot hold was accepted.',
          fix: '',
        },
      ];
    });
  }
}

function limitsOf({ doctor: { checks, gpus }, device, workloads }: ValidationData): string[] {
  const raced = workloads.some(({ peers }) => peers.some(({ ratio }) => ratio !== null));
  const others = gpus.filter(({ uuid }) => uuid !== device?.uuid).length;
  return [
    device !== null &&
      !capabilitiesOf(device).gpuTimes &&
      'Anything about a GPU: this was the cpu device, on small shapes.',
    device !== null &&
      capabilitiesOf(device).gpuTimes &&
      others > 0 &&
      `The machine's ${others} other GPU(s).`,
    ...checks
      .filter(({ id, status }) => status === 'warn' && ['load', 'throttling', 'mig'].includes(id))
      .map(({ message }) => `An undisturbed card: ${message}`),
    raced
      ? 'Speed beside cuDNN or PyTorch: no peer but cuBLAS was timed.'
      : 'Speed beside cuBLAS, cuDNN or PyTorch: no peer was timed.',
    ...ALWAYS_UNSHOWN,
  ].filter((limit) => limit !== false);
}

export async function validate(
  input: Input<'validate'>,
  context: Context,
): Promise<Outcome<ValidationData>> {
  const named = namedDevice(input.device);
  const start = performance.now();
  const machine = (await doctor({ device: named }, context)).data;
  const device = chooseDevice(machine, named);
  // A step's partial result would be saved as this command's, whose shape it lacks.
  const run = new Validation(machine, device, { ...context, checkpoint: undefined });
  const { data } = run;
  const vital = VITAL[device === 'cpu' ? 'cpu' : 'cuda'];
  const broken = machine.checks.find(({ id, status }) => vital.includes(id) && status !== 'ok');
  data.steps.push({
    name: 'doctor',
    command: commandLine('doctor', { device }),
    status: broken ? 'fail' : 'pass',
    summary: broken
      ? `${broken.id}: ${broken.message} ${broken.fix ?? ''}`
      : `${vital.join(', ')}: in order`,
    seconds: Math.round((performance.now() - start) / 100) / 10,
  });
  if (broken) data.limits.push('Any kernel: the run stopped after the doctor.');
  else {
    const suites = SUITES.filter(({ needsGpu }) => device !== 'cpu' || !needsGpu);
    const presets = suites.map(({ preset }) => preset);
    await compileAhead(device, presets, context);
    for (const operator of Object.keys(BUILT_IN)) await run.check(operator);
    for (const own of suites) await run.suite(own);
    await run.refusal();
  }
  data.limits.push(...limitsOf(data));
  const failure = data.steps.find(({ status }) => status === 'fail');
  data.passed = !failure;
  const markdown = redact(validationMarkdown(data));
  const path =
    input.out ?? join(prepareOutput(outputFolder(input)), `${stampedName('validation')}.md`);
  try {
    saveFile(path, `${markdown}\n`);
    data.report = shortPath(path);
  } catch (error) {
    context.warn(`The report was not saved: ${toProblem(error).message}.`);
  }
  return {
    data,
    text: () => markdown,
    verdict: failure && {
      code: 'validation-failed',
      message: `${failure.name} failed: ${failure.summary}`,
      fix: `Run it alone: ${failure.command}`,
    },
    artifact: {
      name: data.device?.tier ?? data.device?.kind ?? 'machine',
      folder: process.cwd(),
      redact,
    },
  };
}
