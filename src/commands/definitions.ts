/** Every command's parameters and examples. Keep this file's imports light. */
import type { Command, InputOf } from './command.ts';
import { OPERATOR, PEERS, RUNNING, TIMING } from './parameters.ts';

export const COMMANDS = {
  list: {
    summary: 'List the operators and tiers, or describe one operator',
    parameters: { operator: { ...OPERATOR.operator, required: false } },
    examples: ['kw list', 'kw list gemm'],
  },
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
  bench: {
    summary: 'Check, then time beside the peers',
    parameters: { ...RUNNING, ...PEERS, ...TIMING },
    examples: [
      'kw bench gemm --shape m=4096,n=4096,k=4096,dtype=bf16',
      'kw bench gemm --variant all',
    ],
  },
} as const satisfies Record<string, Command>;

export type CommandName = keyof typeof COMMANDS;
export type Input<N extends CommandName> = InputOf<(typeof COMMANDS)[N]['parameters']>;

/** Commands of two words, by their first. `default` runs when the second is left out. */
export const GROUPS: Record<string, { summary: string; default?: string }> = {};
