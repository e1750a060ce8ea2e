/** The near end of `--on`: it runs a command on another machine as if it ran here. */
import { statSync } from 'node:fs';
import { join } from 'node:path';
import { fail } from '../../core/errors.ts';
import type { Context } from '../../runtime/command.ts';
import { destinationOf, statOf } from '../../system/files.ts';
import { isInside, shortPath } from '../../system/paths.ts';
import type { CallRequest } from '../call.ts';
import type { Answer } from '../call-runner.ts';
import { Inbox } from './inbox.ts';
import { install, startScript } from './install.ts';
import { placeOf, requestFor } from './project.ts';
import {
  type FarMessage,
  isSame,
  isUnder,
  messagesOf,
  send,
  sendFile,
  stampOf,
} from './protocol.ts';
import { connect, failLost } from './ssh.ts';

type Plan = ReturnType<typeof requestFor>;

/** The far machine may write only the command's outputs, and never over an edit made here meanwhile. */
function nearPath(
  place: string,
  { request, outputs }: Plan,
  host: string,
  context: Context,
): string {
  const output = outputs.find((path) => isUnder(placeOf(path), place));
  const path = output && join(output, place.slice(placeOf(output).length));
  if (!path || !isInside(output, path))
    fail(
      'broken-machine',
      `${host} sent ${place}, which is no output of this command.`,
      'Check that machine.',
    );
  const [sent, now] = [request.files[place], statOf(path)];
  if (!sent || !now || isSame(sent, stampOf(now))) return destinationOf(path);
  context.warn(
    `${shortPath(path)} was changed here meanwhile, so ${host}'s is saved as ${shortPath(path)}.far.`,
  );
  return `${path}.far`;
}

/** Gives the answer, or what the far machine lacks. */
async function attempt(host: string, plan: Plan, context: Context): Promise<Answer | string> {
  const connection = connect(host, startScript(), context.signal);
  const { stdin, stdout } = connection.ssh;
  using inbox = new Inbox();
  let started = false;
  try {
    void send(stdin, { request: plan.request });
    for await (const message of messagesOf<FarMessage>(stdout)) {
      started = true;
      if ('lacks' in message) return message.lacks;
      if ('wanted' in message) {
        for (const place of message.wanted) {
          const path = plan.paths.get(place);
          if (path) context.progress(`sending ${shortPath(path)} to ${host}`);
          if (path) await sendFile(stdin, place, path, statSync(path).mode);
        }
        await send(stdin, { run: true });
      } else if ('piece' in message)
        inbox.take(message.piece, nearPath(message.piece.place, plan, host, context));
      else if ('progress' in message) context.progress(message.progress);
      else if ('warning' in message) context.warn(message.warning);
      else if ('printed' in message)
        (message.isError ? context.printError : context.print)?.(message.printed);
      else {
        await send(stdin, { received: true });
        return message;
      }
    }
  } finally {
    stdin.end();
    stdout.resume();
    await connection.closed;
  }
  if (context.signal?.aborted) fail('cancelled', 'The command was cancelled.', 'Run it again.');
  return failLost(host, connection, started);
}

export async function runFar(host: string, call: CallRequest, context: Context): Promise<Answer> {
  const plan = requestFor(call);
  const first = await attempt(host, plan, context);
  if (typeof first !== 'string') return first;
  await install(host, first, context);
  const second = await attempt(host, plan, context);
  return typeof second === 'string'
    ? fail(
        'broken-machine',
        `What was sent to ${host} is gone again.`,
        'Check that it is one machine, with a lasting home folder.',
      )
    : second;
}
