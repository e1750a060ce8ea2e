import { type Command, entries, type InputOf } from '../../runtime/command.ts';
import { DEVICE, PEERS, TIMING } from '../../runtime/parameters.ts';

const COMMANDS = {
  suite: {
    summary: 'Check and time a grid of workloads',
    parameters: {
      operators: {
        type: 'list',
        positional: true,
        value: 'op',
        help: 'Built-in operators (default: all that the preset has)',
      },
      preset: {
        type: 'string',
        choices: ['smoke', 'llama3-8b', 'llama3-70b', 'qwen2.5-7b'],
        help: "A model's sizes (default: smoke)",
      },
      batch: { type: 'string', value: 'n,...', help: 'Sequences' },
      length: { type: 'string', value: 'n,...', help: 'Tokens in each sequence' },
      vocab: { type: 'string', value: 'n,...', help: 'Vocabulary sizes' },
      dtype: { type: 'string', value: 'name,...', help: 'Element types (default: bf16)' },
      file: {
        type: 'string',
        value: 'file',
        help: 'Workloads, one `operator k=v,...` a line, in place of the grid',
      },
      csv: {
        writes: 'csv',
        type: 'string',
        value: 'file|-',
        help: 'Also write the rows as CSV; with -, print them in place of the table',
      },
      ...DEVICE,
      ...PEERS,
      ...TIMING,
    },
    examples: [
      'kw suite',
      'kw suite logp sample --preset llama3-8b --batch 1,8 --length 512,2048 --csv rows.csv',
    ],
  },
} as const satisfies Record<string, Command>;

export type Input<N extends keyof typeof COMMANDS> = InputOf<(typeof COMMANDS)[N]['parameters']>;

export default entries(COMMANDS, {
  suite: async () => (await import('./suite.ts')).suite,
});
