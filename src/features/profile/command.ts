import { type Command, entries, type InputOf } from '../../runtime/command.ts';
import { LIMIT, OUTPUT, runningOrProgram, TIMING } from '../../runtime/parameters.ts';

const FORMAT = {
  type: 'string',
  choices: ['text', 'markdown'],
  help: 'How to print the record',
} as const;

const SESSION = {
  type: 'string',
  positional: true,
  required: true,
  help: "A session's id, the start of one, or `latest`",
} as const;

const LAUNCH = {
  type: 'integer',
  min: 0,
  value: 'n',
  help: 'The launch, from 0 (default: the longest)',
} as const;

const COMMANDS = {
  profile: {
    summary: 'Find the bottleneck, its source lines, and the next change',
    parameters: {
      ...runningOrProgram('A program to profile, with its arguments'),
      import: {
        type: 'list',
        variadic: true,
        value: 'file',
        help: 'Read exports of ncu, `nsys stats`, nvprof or the PyTorch profiler',
      },
      timeline: {
        type: 'flag',
        help: "For a program: record where all its time goes, not kernels' counters",
      },
      kernel: { type: 'string', value: 'regex', help: 'For a program: only kernels of this name' },
      launches: {
        type: 'integer',
        min: 1,
        value: 'n',
        help: 'For a program: how many launches (default: 10)',
      },
      skip: {
        type: 'integer',
        min: 0,
        value: 'n',
        help: 'For a program: matching launches to pass over first',
      },
      decimal: {
        type: 'string',
        choices: ['point', 'comma'],
        help: "An import's decimal mark, where its numbers do not show it",
      },
      cache: TIMING.cache,
      format: FORMAT,
      ...LIMIT,
    },
    examples: [
      'kw profile gemm --shape m=2048',
      'kw profile --kernel softmax -- python train.py',
      'kw profile --timeline -- python train.py',
      'kw profile --import raw.csv source.csv',
    ],
  },
  'session list': {
    summary: 'List the stored captures',
    parameters: LIMIT,
    examples: ['kw session list'],
  },
  'session show': {
    summary: "Show a capture's evidence, or one launch's",
    parameters: {
      session: SESSION,
      launch: { ...LAUNCH, help: 'Only this launch, from 0' },
      format: FORMAT,
      ...LIMIT,
    },
    examples: ['kw session show latest --launch 0'],
  },
  'session find': {
    summary: 'Find launches by kernel name',
    parameters: {
      pattern: {
        type: 'string',
        positional: true,
        help: 'Text that the name contains (default: any)',
      },
      session: { type: 'string', value: 'id', help: 'Look in this session only' },
      ...LIMIT,
    },
    examples: ['kw session find transpose'],
  },
  'session lines': {
    summary: "Show a launch's source lines by cost, or one line's instructions",
    parameters: {
      session: SESSION,
      launch: LAUNCH,
      line: { type: 'string', value: '[file:]n', help: "Show this line's instructions" },
      ...LIMIT,
    },
    examples: ['kw session lines latest --launch 0 --line 14'],
  },
  'session metrics': {
    summary: "Show a launch's metrics, in base units",
    parameters: {
      session: SESSION,
      pattern: { type: 'string', positional: true, help: 'Text that the names contain' },
      launch: LAUNCH,
      ...LIMIT,
    },
    examples: ['kw session metrics latest dram__bytes'],
  },
  'session diff': {
    summary:
      'Set a launch of two sessions side by side, or rank what changed between two timelines',
    parameters: { before: SESSION, after: SESSION, launch: LAUNCH, ...LIMIT },
    examples: ['kw session diff 3f2a latest'],
  },
  'session remove': {
    summary: 'Delete stored captures',
    parameters: { sessions: { ...SESSION, type: 'list' }, ...OUTPUT },
    examples: ['kw session remove latest'],
  },
} as const satisfies Record<string, Command>;

export type Input<N extends keyof typeof COMMANDS> = InputOf<(typeof COMMANDS)[N]['parameters']>;

export default entries(COMMANDS, {
  profile: async () => (await import('./profile.ts')).profile,
  'session list': async () => (await import('./session.ts')).list,
  'session show': async () => (await import('./session.ts')).show,
  'session find': async () => (await import('./session.ts')).find,
  'session lines': async () => (await import('./session.ts')).lines,
  'session metrics': async () => (await import('./session.ts')).metrics,
  'session diff': async () => (await import('./session.ts')).diff,
  'session remove': async () => (await import('./session.ts')).remove,
});
