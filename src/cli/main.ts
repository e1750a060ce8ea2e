#!/usr/bin/env node
import { CommanderError } from 'commander';
import type { CommandName } from '../commands/definitions.ts';
import { buildProgram } from './program.ts';

const argv = process.argv.slice(2);
const ownArguments = argv.includes('--') ? argv.slice(0, argv.indexOf('--')) : argv;
const json = ownArguments.includes('--json');

// A closed pipe, as with `| head`, is no failure.
process.stdout.on('error', () => process.exit());

let chosen: { name: CommandName; input: Record<string, unknown> } | undefined;
let usageError: CommanderError | undefined;
const { program, current } = buildProgram((name, input) => {
  chosen = { name, input };
});
try {
  program.parse(argv.length ? argv : ['--help'], { from: 'user' });
} catch (error) {
  if (!(error instanceof CommanderError)) throw error;
  if (error.exitCode !== 0) usageError = error;
}

if (chosen || usageError) {
  const { report, runInTerminal, usageFailure } = await import('./terminal.ts');
  const execution = chosen
    ? await runInTerminal(chosen.name, chosen.input, argv, json)
    : usageFailure(current(), usageError!);
  if (execution) report(execution, json);
}
