import { type Command, entries, type InputOf } from '../../runtime/command.ts';
import { OUTPUT } from '../../runtime/parameters.ts';

const COMMANDS = {
  report: {
    summary: 'Make one self-contained HTML page from artifacts (no GPU needed)',
    parameters: {
      files: {
        type: 'list',
        positional: true,
        value: 'file',
        help: 'Artifacts, ledgers, or folders of them (default: the output folder)',
      },
      out: {
        writes: 'html',
        type: 'string',
        value: 'file',
        help: 'The page to write (default: report.html in the output folder)',
      },
      title: { type: 'string', value: 'text', help: "The page's heading" },
      ...OUTPUT,
    },
    examples: ['kw report', 'kw report h100-run h200-run --out speed.html'],
  },
} as const satisfies Record<string, Command>;

export type Input<N extends keyof typeof COMMANDS> = InputOf<(typeof COMMANDS)[N]['parameters']>;

export default entries(COMMANDS, {
  report: async () => (await import('./report.ts')).report,
});
