import { type Command, entries, type InputOf } from '../../runtime/command.ts';
import { RUNNING } from '../../runtime/parameters.ts';
import { PROBE_NAMES } from './input-probes.ts';

const COMMANDS = {
  check: {
    summary: 'Check every variant against the reference',
    parameters: {
      ...RUNNING,
      operator: {
        ...RUNNING.operator,
        help: "A built-in operator's name, a declaration's path, or a folder of declarations",
      },
      others: {
        type: 'list',
        positional: true,
        value: 'more',
        help: 'Further operators, declarations or folders',
      },
      strict: {
        type: 'flag',
        help: 'Fail on what only a probe finds; with --shape, also probe other sizes and knob values',
      },
      noProbes: { type: 'flag', help: 'Try only the declared inputs, shapes and default knobs' },
      probe: {
        type: 'string',
        choices: PROBE_NAMES,
        help: 'Run this one probe, on the shapes as they are',
      },
      junit: {
        type: 'string',
        writes: 'junit',
        value: 'file.xml',
        help: 'Also write the results as JUnit XML',
      },
      sanitize: { type: 'flag', help: 'Also run compute-sanitizer, which names source lines' },
      sanitizeTool: {
        type: 'list',
        choices: ['memcheck', 'racecheck', 'synccheck'],
        help: 'Run only this sanitizer tool (repeatable)',
      },
    },
    examples: [
      'kw check gemm --shape m=100,n=72,k=40',
      'kw check scale.kernel.ts --sanitize',
      'kw check . --strict --junit check.xml',
    ],
  },
} as const satisfies Record<string, Command>;

export type Input<N extends keyof typeof COMMANDS> = InputOf<(typeof COMMANDS)[N]['parameters']>;

export default entries(COMMANDS, {
  check: async () => (await import('./check.ts')).check,
});
