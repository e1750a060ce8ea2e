#!/usr/bin/env node
import { CommanderError } from 'commander';
import type { Parameter } from '../../runtime/command.ts';
import { COMMANDS, type CommandName } from '../commands.ts';
import { buildProgram } from './program.ts';

const argv = process.argv.slice(2);
const dashes = argv.includes('--') ? argv.indexOf('--') : argv.length;
const ownArguments = argv.slice(0, dashes);
const json = ownArguments.includes('--json');

// A closed pipe, as with `| head`, is no failure.
process.stdout.on('error', () => process.exit());

if (argv[0] === '--torch-bridge') {
  await (await import('../torch-bridge.ts')).serveTorch();
  process.exit();
}

let chosen: { name: CommandName | 'mcp'; input: Record<string, unknown> } | undefined;
let usageError: CommanderError | undefined;
const { program, current } = buildProgram(argv.slice(dashes + 1), (name, input) => {
  chosen = { name, input };
});
try {
  const takesProgram = Object.values<Parameter>(
    COMMANDS[argv[0] as CommandName]?.parameters ?? {},
  ).some(({ afterDashes }) => afterDashes);
  program.parse(takesProgram ? ownArguments : argv.length ? argv : ['--help'], { from: 'user' });
} catch (error) {
  if (!(error instanceof CommanderError)) throw error;
  if (error.exitCode !== 0) usageError = error;
}

if (chosen?.name === 'mcp') (await import('../mcp/server.ts')).serve(chosen.input);
else if (chosen || usageError) {
  const { report, runInTerminal, usageFailure } = await import('./terminal.ts');
  const execution = chosen
    ? await runInTerminal(chosen.name, chosen.input, argv, json)
    : usageFailure(current(), usageError!);
  if (execution) report(execution, json);
}
