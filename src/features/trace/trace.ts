import { join, resolve } from 'node:path';
import { fail, type Problem } from '../../core/errors.ts';
import { parseBytes } from '../../core/numbers.ts';
import { standardShapes } from '../../core/shape.ts';
import { lines } from '../../formats/text.ts';
import type { Context } from '../../runtime/command.ts';
import { checkTraceOptions, type TraceOptions } from '../../runtime/recording/recorder.ts';
import { openOperator, requireRunnable } from '../../runtime/runner.ts';
import { jobsBeside, runOf } from '../../runtime/worker/protocol.ts';
import { outputFolder, prepareOutput, stampedName } from '../../system/artifacts.ts';
import { shortPath } from '../../system/paths.ts';
import { requireProgram, runProgramAsync } from '../../system/programs.ts';
import { faultsOf } from '../check/faults.ts';
import type { Input } from './command.ts';
import { openTrace } from './open.ts';
import { traceProgram } from './program/run.ts';
import { Sources } from './program/sources.ts';
import { tracerFor } from './program/tracers.ts';
import { summaryOf } from './summary.ts';
import { summaryText } from './text.ts';

export const TRACE_JOBS = jobsBeside<typeof import('./jobs.ts')>(import.meta.url);

/** The folder that was named, else a new one in the output folder. */
export const traceFolder = (
  input: Pick<Input<'trace'>, 'out' | 'outputDir'>,
  name: string,
): string =>
  resolve(input.out ?? join(prepareOutput(outputFolder(input)), 'traces', stampedName(name)));

async function recordOperator(
  input: Input<'trace'> & { operator: string },
  options: TraceOptions,
  context: Context,
): Promise<Problem | null> {
  using runner = await openOperator(input, context, 'dispatched', (operator, target) =>
    standardShapes(operator, target).slice(0, 1),
  );
  const { operator, planned, target, seed, worker, selection } = runner;
  if (selection.isAll)
    fail(
      'usage',
      'trace takes one variant.',
      'Record each, and set them side by side with `kw diff`.',
    );
  for (const item of planned) requireRunnable(operator, target, [item]);
  const runs = planned.map(({ shape, choice }) => runOf(operator, shape, choice));
  try {
    await worker.call(TRACE_JOBS.trace, { runs, options, seed });
    return null;
  } catch (error) {
    const { kind, message } = faultsOf(error)[0]!;
    const fix = 'The trace holds the launches before it.';
    return { code: kind === 'crash' ? 'kernel-fault' : 'kernel-timeout', message, fix };
  }
}

async function recordProgram(
  { program = [], source = [], noTensors }: Input<'trace'>,
  options: TraceOptions,
  context: Context,
): Promise<null> {
  const sources = new Sources(source);
  const tracer = tracerFor(requireProgram(program[0]!), !noTensors);
  const { result, traces } = await traceProgram(
    { subject: program.join(' ') },
    options,
    sources,
    (env) =>
      runProgramAsync(program[0]!, program.slice(1), {
        env: { ...process.env, ...tracer, ...env },
        signal: context.signal,
        stdio: ['inherit', 'pipe', 2],
        echo: context.print,
      }),
  );
  const { status, signal } = result;
  const ending = `ended with ${signal ?? `status ${status}`}`;
  if (!traces.length) {
    const fix = tracer.XPTI_SUBSCRIBERS
      ? 'Check that it runs by itself, and that `sycl-ls` lists a device. For a CUDA file with no GPU, use `kw run FILE.cu --trace DIR`.'
      : 'Check that it runs on a GPU by itself, and that CUDA_INJECTION64_PATH reaches the process that does.';
    fail('not-found', `The program launched no kernel, and ${ending}.`, fix);
  }
  if (status !== 0) context.warn(`The program ${ending}. The trace holds its whole launches.`);
  if (traces.length > 1)
    context.warn(
      `More processes launched kernels. Their traces are ${traces.slice(1).map(shortPath).join(', ')}.`,
    );
  return null;
}

export async function trace(input: Input<'trace'>, context: Context) {
  const { operator, program, kernel, skip, launches, budget } = input;
  if (!operator === !program)
    fail(
      'usage',
      'trace needs an operator or a program.',
      'Run `kw trace OP` or `kw trace -- PROGRAM`.',
    );
  const name = (operator ?? program![0]!).split(/[\\/]/).at(-1)!;
  const path = traceFolder(input, name);
  const options = {
    path,
    kernel,
    skip,
    launches,
    budgetBytes: budget ? parseBytes(budget) : undefined,
  };
  checkTraceOptions(options);
  const verdict = await (operator
    ? recordOperator({ ...input, operator }, options, context)
    : recordProgram(input, options, context));
  using recorded = await openTrace(path);
  const unseen = [...recorded.unseen].map(([what, count]) => ({ what, count }));
  if (unseen.length)
    context.warn(
      `Not recorded in full: ${unseen.map(({ what, count }) => `${what} (${count})`).join('; ')}.`,
    );
  const data = { ...summaryOf(recorded), unseen };
  const text = () => lines(summaryText(data), `next: kw diff ${data.trace} OTHER`);
  return { data, text, verdict, artifact: { name, folder: process.cwd() } };
}
