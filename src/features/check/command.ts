import { type Command, entries, type InputOf } from '../../runtime/command.ts';
import { RUNNING } from '../../runtime/parameters.ts';

const COMMANDS = {
  check: {
    summary: 'Check every variant against the reference',
    parameters: {
      ...RUNNING,
      sanitize: { type: 'flag', help: 'Also run compute-sanitizer, which names source lines' },
      sanitizeTool: {
        type: 'list',
        choices: ['memcheck', 'racecheck', 'synccheck'],
        help: 'Run only this sanitizer tool (repeatable)',
      },
    },
    examples: ['kw check gemm --shape m=100,n=72,k=40', 'kw check scale.kernel.ts --sanitize'],
  },
} as const satisfies Record<string, Command>;

export type Input<N extends keyof typeof COMMANDS> = InputOf<(typeof COMMANDS)[N]['parameters']>;

export default entries(COMMANDS, {
  check: async () => (await import('./check.ts')).check,
});
