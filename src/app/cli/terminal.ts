/** Runs a command for a terminal: results to stdout, everything else to stderr. */
import type { CommanderError } from 'commander';
import { printable } from '../../formats/text.ts';
import type { Context } from '../../runtime/command.ts';
import { toJson } from '../../system/files.ts';
import type { CommandName } from '../commands.ts';
import { type Execution, execute, failure } from '../execute.ts';

const { stdout, stderr } = process;
const CLEAR_LINE = '\r\x1b[K';
/** In a log, progress is a line now and then. */
const LOG_PROGRESS_MS = 5000;

function say(text: string): void {
  stderr.write(`${stderr.isTTY ? CLEAR_LINE : ''}${printable(text)}\n`);
}

export async function runInTerminal(
  name: CommandName,
  input: Record<string, unknown>,
  argv: string[],
  json: boolean,
): Promise<Execution | null> {
  let lastProgress = performance.now();
  let showsProgress = false;
  const relay = (stream: NodeJS.WriteStream, text: string) => {
    if (showsProgress) stderr.write(CLEAR_LINE);
    showsProgress = false;
    stream.write(text);
  };
  const context: Context = {
    progress(text) {
      showsProgress = stderr.isTTY;
      if (stderr.isTTY)
        stderr.write(CLEAR_LINE + printable(text).slice(0, (stderr.columns || 80) - 1));
      else if (performance.now() - lastProgress > LOG_PROGRESS_MS) {
        lastProgress = performance.now();
        say(text);
      }
    },
    warn: (text) => say(`note: ${text}`),
    print: (text) => relay(json ? stderr : stdout, text),
    printError: (text) => relay(stderr, text),
    interactive: true,
  };
  const execution = await execute(name, input, context, ['kw', ...argv]);
  if (showsProgress) stderr.write(CLEAR_LINE);
  return execution;
}

export function usageFailure(command: string, error: CommanderError): Execution {
  const text =
    error.code === 'commander.help'
      ? 'a subcommand is missing'
      : error.message.replace(/^error: /, '').replace('\n', ' ');
  const message = text.charAt(0).toUpperCase() + text.slice(1).replace(/(?<![.)])$/, '.');
  return failure(command || 'usage', {
    code: 'usage',
    message,
    fix: `See \`kw ${command && `${command} `}--help\`.`,
  });
}

export function report({ envelope, status, text }: Execution, json: boolean): void {
  const result = json ? toJson(envelope) : printable(text());
  if (result) stdout.write(`${result}\n`);
  if (!json && envelope.artifact) say(`saved ${envelope.artifact}`);
  if (!json && envelope.error) say(`error: ${envelope.error.message}\nfix: ${envelope.error.fix}`);
  process.exitCode = status;
}
