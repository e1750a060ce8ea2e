/** Every command as a function. Options are the command's flags in camelCase. */
import { fail, KernelwrightError, type Problem } from '../core/errors.ts';
import { refuseUnknown } from '../core/options.ts';
import type { Command, InputOf, Outcome, Parameter } from '../runtime/command.ts';
import { toArguments } from '../runtime/parameters.ts';
import { COMMANDS, type CommandName } from './commands.ts';
import { execute } from './execute.ts';

/** What every command's function takes beside its own options. */
export interface Observers {
  onProgress?(text: string): void;
  onWarning?(text: string): void;
  /** What a user's program prints, as it comes. */
  onOutput?(text: string): void;
  /** Stops the work, and rejects with the code `cancelled`. */
  signal?: AbortSignal;
}

export type OptionsOf<N extends CommandName> = InputOf<(typeof COMMANDS)[N]['parameters']> &
  Observers;

export type DataOf<N extends CommandName> =
  Awaited<ReturnType<Awaited<ReturnType<(typeof COMMANDS)[N]['load']>>>> extends Outcome<infer D>
    ? D
    : never;

/** What `--json` prints. A verdict against the kernel is a result; bad input and a machine's faults are thrown. */
export interface Result<D> {
  ok: boolean;
  data: D;
  warnings: string[];
  /** The verdict, where it went against you. */
  error?: Problem;
  artifact?: string;
  /** What the command line prints. */
  text: string;
}

const OBSERVERS = ['onProgress', 'onWarning', 'onOutput', 'signal'];

/** What the value should have been; null if it is that. */
function misfit(
  { type, choices, min = Number.NEGATIVE_INFINITY }: Parameter,
  value: unknown,
): string | null {
  const isWord = (own: unknown) => typeof own === 'string' && (choices?.includes(own) ?? true);
  const word = choices ? `one of ${choices.join(', ')}` : 'a string';
  if (type === 'flag') return typeof value === 'boolean' ? null : 'true or false';
  if (type === 'string') return isWord(value) ? null : word;
  if (type === 'list')
    return Array.isArray(value) && value.every(isWord) ? null : `a list, each ${word}`;
  const fits =
    (type === 'integer' ? Number.isInteger(value) : Number.isFinite(value)) &&
    (value as number) >= min;
  return fits
    ? null
    : `a ${type === 'integer' ? 'whole ' : ''}number${Number.isFinite(min) ? ` from ${min} up` : ''}`;
}

function checkInput(name: string, { parameters }: Command, input: Record<string, unknown>): void {
  refuseUnknown(name, input, [...Object.keys(parameters), ...OBSERVERS]);
  for (const [key, parameter] of Object.entries(parameters)) {
    const wanted =
      input[key] === undefined && !parameter.required ? null : misfit(parameter, input[key]);
    if (wanted)
      fail(
        'bad-argument',
        `The option "${key}" of ${name} must be ${wanted}.`,
        `${parameter.help}.`,
      );
  }
}

function functionFor<N extends CommandName>(name: N) {
  type Call = object extends OptionsOf<N> ? [options?: OptionsOf<N>] : [options: OptionsOf<N>];
  return async (...[options]: Call): Promise<Result<DataOf<N>>> => {
    const { onProgress, onWarning, onOutput, signal, ...given }: Observers = options ?? {};
    checkInput(name, COMMANDS[name], given);
    if (signal?.aborted) fail('cancelled', 'The command was cancelled.', 'Run it again.');
    const input = Object.fromEntries(
      Object.entries(given).filter(([, value]) => !Array.isArray(value) || value.length),
    );
    const quiet = () => {};
    const print = onOutput ?? quiet;
    const context = {
      progress: onProgress ?? quiet,
      warn: onWarning ?? quiet,
      print,
      printError: print,
      signal,
    };
    const argv = ['kw', ...name.split(' '), ...toArguments(COMMANDS[name].parameters, input)];
    const { envelope, text } = await execute(name, input, context, argv);
    const { ok, data, warnings, error, artifact } = envelope;
    if (data === undefined && error)
      throw new KernelwrightError(error.code, error.message, error.fix, error.faults);
    return {
      ok,
      data: data as DataOf<N>,
      warnings,
      ...(error && { error }),
      ...(artifact && { artifact }),
      text: text(),
    };
  };
}

/** Build a whole CUDA program and run it, checked, with or without a GPU. */
export const run = functionFor('run');
/** List the operators and tiers, or describe one operator. */
export const list = functionFor('list');
/** Write a declaration for a CUDA file. */
export const init = functionFor('init');
/** Check every variant against the reference. */
export const check = functionFor('check');
/** Check, then time beside the peers. */
export const bench = functionFor('bench');
/** Check and time a grid of workloads. */
export const suite = functionFor('suite');
/** Show what the compiler made: registers, spills, occupancy, instructions (no GPU needed). */
export const inspect = functionFor('inspect');
/** Keep or revert: against a git revision or a variant, or between two saved runs. */
export const compare = functionFor('compare');
/** Print the record of decisions, as Markdown. */
export const ledger = functionFor('ledger');
/** Find the bottleneck, its source lines, and the next change. */
export const profile = functionFor('profile');
/** List the stored captures. */
export const sessionList = functionFor('session list');
/** Show a capture's evidence, or one launch's. */
export const sessionShow = functionFor('session show');
/** Find launches by kernel name. */
export const sessionFind = functionFor('session find');
/** Show a launch's source lines by cost, or one line's instructions. */
export const sessionLines = functionFor('session lines');
/** Show a launch's metrics, in base units. */
export const sessionMetrics = functionFor('session metrics');
/** Set a launch of two sessions side by side. */
export const sessionDiff = functionFor('session diff');
/** Delete stored captures. */
export const sessionRemove = functionFor('session remove');
/** Search variants and knobs, and write the winners into a spec. */
export const tune = functionFor('tune');
/** Write the chosen plan as a CMake project with a C interface (no GPU needed). */
export const exportOperator = functionFor('export');
/** Show which rule wins for a shape, and why earlier ones do not (no GPU needed). */
export const specExplain = functionFor('spec explain');
/** Find errors, and shadowed or stale rules, in specs. */
export const specVerify = functionFor('spec verify');
/** Print the specs' JSON Schema, for editors. */
export const specSchema = functionFor('spec schema');
/** Record each launch's arguments and buffers, for `kw diff`. */
export const trace = functionFor('trace');
/** Find the first launch at which two traces, or two CodePin logs, part (no GPU needed). */
export const diff = functionFor('diff');
/** Rerun a recorded launch on its recorded inputs, and compare the outputs. */
export const replay = functionFor('replay');
/** Prove what works on this machine, and say what to mend. */
export const doctor = functionFor('doctor');
/** Qualify this machine, and print a Markdown report. */
export const validate = functionFor('validate');
/** Make one self-contained HTML page from artifacts (no GPU needed). */
export const report = functionFor('report');
/** Give a repository instructions, skills, roles and the MCP entry for Codex and Claude Code. */
export const agentsInit = functionFor('agents init');
