/** The list of features. Keep the imports of this file, and of each `command.ts`, light. */

import agentsCommands from '../features/agents/command.ts';
import benchCommands from '../features/bench/command.ts';
import checkCommands from '../features/check/command.ts';
import compareCommands from '../features/compare/command.ts';
import doctorCommands from '../features/doctor/command.ts';
import exportCommands from '../features/export/command.ts';
import initCommands from '../features/init/command.ts';
import inspectCommands from '../features/inspect/command.ts';
import listCommands from '../features/list/command.ts';
import profileCommands from '../features/profile/command.ts';
import reportCommands from '../features/report/command.ts';
import runCommands from '../features/run/command.ts';
import specCommands from '../features/spec/command.ts';
import suiteCommands from '../features/suite/command.ts';
import traceCommands from '../features/trace/command.ts';
import tuneCommands from '../features/tune/command.ts';
import validateCommands from '../features/validate/command.ts';

export const COMMANDS = {
  ...runCommands,
  ...listCommands,
  ...initCommands,
  ...checkCommands,
  ...benchCommands,
  ...suiteCommands,
  ...inspectCommands,
  ...compareCommands,
  ...profileCommands,
  ...tuneCommands,
  ...exportCommands,
  ...specCommands,
  ...traceCommands,
  ...doctorCommands,
  ...validateCommands,
  ...reportCommands,
  ...agentsCommands,
};

export type CommandName = keyof typeof COMMANDS;

/** Commands of two words, by their first. `default` runs when the second is left out. */
export const GROUPS: Record<string, { summary: string; default?: string }> = {
  session: { summary: 'Ask more of a stored profile (no GPU needed)', default: 'list' },
  agents: { summary: 'Set a repository up for coding agents' },
  spec: { summary: 'Explain and verify tuning specs' },
};
