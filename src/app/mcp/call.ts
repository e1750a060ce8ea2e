/**
 * The process that runs one tool call. A new one for each call sees edited files, keeps what a
 * declaration prints off the protocol's stream, and may crash without harm to the server.
 */
import { once } from 'node:events';
import { toArguments } from '../../runtime/parameters.ts';
import { toJson } from '../../system/files.ts';
import { COMMANDS, type CommandName } from '../commands.ts';
import { type Envelope, execute } from '../execute.ts';

export interface CallRequest {
  name: CommandName;
  input: Record<string, unknown>;
}

export type CallMessage = { progress: string } | { envelope: Envelope; text: string };

/** Of what a traced program prints. */
const KEPT_CHARACTERS = 4000;

const [{ name, input }] = (await once(process, 'message')) as [CallRequest];
const cancellation = new AbortController();
process.on('disconnect', () => cancellation.abort());
const send = (message: CallMessage) =>
  new Promise((resolve) => process.send!(JSON.parse(toJson(message, 0)), resolve));

let printed = '';
const print = (more: string) => {
  printed = (printed + more).slice(-KEPT_CHARACTERS);
};
const { envelope, text } = await execute(
  name,
  input,
  {
    progress: (progress) => void send({ progress }),
    warn() {},
    print,
    printError: print,
    signal: cancellation.signal,
  },
  ['kw', ...name.split(' '), ...toArguments(COMMANDS[name].parameters, input)],
);
await send({ envelope, text: printed + text() });
process.exit(0);
