/**
 * The process that runs one call, for the MCP server or a far machine. A new one for each call sees edited files, keeps what a
 * declaration prints off the protocol's stream, and may crash without harm to the server.
 */
import { once } from 'node:events';
import { toArguments } from '../runtime/parameters.ts';
import { toJson } from '../system/files.ts';
import { COMMANDS, type CommandName } from './commands.ts';
import { type Envelope, execute } from './execute.ts';

export interface CallRequest {
  name: CommandName;
  input: Record<string, unknown>;
  /** The command line to record, where there was one. */
  argv?: string[];
}

export type CallEvent =
  { progress: string } | { warning: string } | { printed: string; isError: boolean };
export type CallMessage = CallEvent | { envelope: Envelope; text: string };

const [{ name, input, argv }] = (await once(process, 'message')) as [CallRequest];
const cancellation = new AbortController();
process.on('disconnect', () => cancellation.abort());
const send = (message: CallMessage) =>
  new Promise((resolve) => process.send!(JSON.parse(toJson(message, 0)), resolve));

const { envelope, text } = await execute(
  name,
  input,
  {
    progress: (progress) => void send({ progress }),
    warn: (warning) => void send({ warning }),
    print: (printed) => void send({ printed, isError: false }),
    printError: (printed) => void send({ printed, isError: true }),
    signal: cancellation.signal,
  },
  argv ?? ['kw', ...name.split(' '), ...toArguments(COMMANDS[name].parameters, input)],
);
await send({ envelope, text: text() });
process.exit(0);
