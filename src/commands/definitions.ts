/** Every command's parameters and examples. Keep the imports of this file, and of table/, light. */
import type { InputOf } from './command.ts';
import { KERNEL_COMMANDS } from './table/kernels.ts';
import { MACHINE_COMMANDS } from './table/machine.ts';
import { PROFILING_COMMANDS } from './table/profiling.ts';
import { TRACING_COMMANDS } from './table/tracing.ts';
import { TUNING_COMMANDS } from './table/tuning.ts';

export const COMMANDS = {
  ...KERNEL_COMMANDS,
  ...PROFILING_COMMANDS,
  ...TUNING_COMMANDS,
  ...TRACING_COMMANDS,
  ...MACHINE_COMMANDS,
};

export type CommandName = keyof typeof COMMANDS;
export type Input<N extends CommandName> = InputOf<(typeof COMMANDS)[N]['parameters']>;

/** Commands of two words, by their first. `default` runs when the second is left out. */
export const GROUPS: Record<string, { summary: string; default?: string }> = {
  session: { summary: 'Ask more of a stored profile (no GPU needed)', default: 'list' },
  agents: { summary: 'Set a repository up for coding agents' },
  spec: { summary: 'Explain and verify tuning specs' },
};
