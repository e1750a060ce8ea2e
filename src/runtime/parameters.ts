/** Parameters that several commands share. */
import type { Parameter } from './command.ts';

type Parameters = Record<string, Parameter>;

export const OPERATOR = {
  operator: {
    type: 'string',
    positional: true,
    required: true,
    value: 'op',
    help: "A built-in operator's name, a declaration's path, or a KernelBench .py",
  },
} as const satisfies Parameters;

export const BUILDING = {
  include: { type: 'list', short: 'I', value: 'dir', help: 'A folder of headers (repeatable)' },
  define: { type: 'list', short: 'D', value: 'NAME=VALUE', help: 'A macro (repeatable)' },
} as const satisfies Parameters;

/** For a file with no declaration. A flag can name a program for the compiler to run. */
export const COMPILER_FLAG = {
  compilerFlag: {
    type: 'list',
    value: 'flag',
    runsPrograms: true,
    help: 'A further flag, as nvcc takes it: --compiler-flag=-std=c++20 (repeatable)',
  },
} as const satisfies Parameters;

const REFERENCE = {
  reference: {
    type: 'string',
    value: 'file.py',
    help: 'For a KernelBench file: where its Model is',
  },
} as const satisfies Parameters;

export const SHAPES = {
  shape: {
    type: 'list',
    value: 'k=v,...',
    help: 'A problem to run; omitted keys take defaults. Sweep with m=1..4096, m=8..64:8 or m=1,2,48 (repeatable)',
  },
} as const satisfies Parameters;

export const SHAPES_FROM = {
  shapesFrom: {
    type: 'string',
    value: 'file',
    help: "A PyTorch trace's shapes, or a list of them as KW_RECORD_SHAPES records it",
  },
} as const satisfies Parameters;

export const SELECTION = {
  variant: { type: 'string', value: 'name|all', help: 'The variant to run' },
  knob: {
    type: 'list',
    value: 'K=V',
    help: 'Set a knob, or sweep it as a shape or with K=all (repeatable)',
  },
} as const satisfies Parameters;

export const SPECS = {
  spec: {
    type: 'list',
    value: 'file',
    help: 'A tuning spec; earlier ones win (repeatable; also KW_SPECS)',
  },
  noDefaultSpecs: { type: 'flag', help: 'Leave out the shipped specs' },
  dumpSpecs: {
    writes: 'folder',
    type: 'string',
    value: 'dir|-',
    help: 'Write the linked rules, in order of precedence',
  },
} as const satisfies Parameters;

export const TIER = {
  tier: {
    type: 'string',
    value: 'name',
    help: 'Plan for this GPU, such as h100, a100, rtx4090 or t4; `kw list` has all',
  },
} as const satisfies Parameters;

export const OUTPUT = {
  outputDir: {
    type: 'string',
    writes: 'folder',
    value: 'dir',
    help: 'Where artifacts go (default: artifacts)',
  },
} as const satisfies Parameters;

export const LIMIT = {
  limit: { type: 'integer', min: 1, value: 'n', help: 'The most rows to give' },
  ...OUTPUT,
} as const satisfies Parameters;

export const ON = {
  on: {
    type: 'string',
    value: 'ssh-host',
    runsPrograms: true,
    help: 'Run it on this machine, through ssh, and bring the results back',
  },
} as const satisfies Parameters;

export const DEVICE = {
  device: {
    type: 'string',
    value: 'cuda[:N]|cpu',
    help: 'Where to run (default: KW_DEVICE, else the first GPU, else cpu)',
  },
  tier: {
    type: 'string',
    value: 'name',
    help: 'Refuse to run unless the GPU is of this tier; for check and profile, the cpu device acts as it',
  },
  seed: { type: 'integer', min: 0, value: 'n', help: 'Seed of the random inputs (default: 1)' },
  timeout: {
    type: 'number',
    min: 0.001,
    value: 'seconds',
    help: 'Limit for one kernel run (default: 10; 60 on cpu)',
  },
  requireTuned: { type: 'flag', help: 'Fail where a fallback or a baseline would run' },
  require: { type: 'string', value: 'variant', help: 'Fail unless dispatch chooses this variant' },
  ...SPECS,
  ...ON,
  ...OUTPUT,
} as const satisfies Parameters;

/** For commands that run one operator's kernels. */
export const RUNNING = {
  ...OPERATOR,
  ...REFERENCE,
  ...SHAPES,
  ...SELECTION,
  ...BUILDING,
  ...DEVICE,
} as const;

/** For commands that take an operator, or the program after `--`. */
export const runningOrProgram = (help: string) =>
  ({
    ...RUNNING,
    operator: { ...OPERATOR.operator, required: false },
    program: { type: 'list', afterDashes: true, runsPrograms: true, help },
  }) as const satisfies Parameters;

export const TIMING = {
  cache: {
    type: 'string',
    choices: ['cold', 'hot'],
    help: 'cold (default) rotates inputs beyond L2; hot reuses one set',
  },
  overlap: {
    type: 'flag',
    help: "Let back-to-back launches overlap even where the peer's do not; rows say so",
  },
  warmup: {
    type: 'integer',
    min: 0,
    value: 'rounds',
    help: 'Warm-up rounds (default: until stable)',
  },
  repeat: {
    type: 'integer',
    min: 1,
    value: 'rounds',
    help: 'Timed rounds of 4 ms; at the power limit, whole seconds of them (default: until the interval is tight)',
  },
} as const satisfies Parameters;

export const PEERS = {
  peer: {
    type: 'list',
    value: 'name',
    help: 'Race this peer, or none (repeatable; default: those that need no Python)',
  },
} as const satisfies Parameters;

export const TOLERANCES = {
  exact: { type: 'flag', help: 'Compare bit for bit' },
  rtol: {
    type: 'number',
    min: 0,
    value: 'x',
    help: "Relative tolerance, in place of each dtype's own",
  },
  atol: {
    type: 'number',
    min: 0,
    value: 'x',
    help: "Absolute tolerance, in place of each dtype's own",
  },
} as const satisfies Parameters;

/** For commands that plan and compile, and need no device. */
export const PLANNING = {
  ...OPERATOR,
  ...SHAPES,
  ...SELECTION,
  ...BUILDING,
  ...TIER,
  device: {
    type: 'string',
    value: 'cuda[:N]|cpu',
    help: 'Plan for this device, where no tier is named',
  },
  ...SPECS,
} as const satisfies Parameters;

export const flagOf = (key: string): string =>
  `--${key.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;

/** The command line that gives this input. */
export function toArguments(parameters: Parameters, input: Record<string, unknown>): string[] {
  const entries = Object.entries(parameters).sort(
    ([, a], [, b]) => Number(!!a.afterDashes) - Number(!!b.afterDashes),
  );
  return entries.flatMap(([key, { type, positional, afterDashes }]) => {
    const values = [input[key] ?? []].flat();
    if (afterDashes) return values.length ? ['--', ...values.map(String)] : [];
    if (type === 'flag') return input[key] ? [flagOf(key)] : [];
    return values.map((value) => (positional ? String(value) : `${flagOf(key)}=${value}`));
  });
}

/** The paths that this input makes a command write, with the kind of each. */
export function outputsOf(parameters: Parameters, input: Record<string, unknown>) {
  return Object.entries(parameters).flatMap(([key, { writes }]) => {
    if (!writes) return [];
    const kind = typeof writes === 'function' ? writes(input) : writes;
    return [input[key] ?? []]
      .flat()
      .flatMap((path) => (path === '-' ? [] : { key, path: String(path), kind }));
  });
}
