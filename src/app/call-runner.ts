/** Starts call.ts for one call, and stops it, with all that it started, on cancellation. */
import { fork } from 'node:child_process';
import { WINDOWS } from '../system/programs.ts';
import type { CallEvent, CallMessage, CallRequest } from './call.ts';
import { type Envelope, failure } from './execute.ts';

export interface Answer {
  envelope: Envelope;
  text: string;
}

/** A cancelled command has this long to clean up, as by cancelling its Slurm jobs. */
const GRACE_MS = 2000;

export function runCall(
  request: CallRequest,
  signal: AbortSignal,
  observe: (event: CallEvent) => void,
): Promise<Answer> {
  const ended = (message: string, fix: string): Answer => ({
    envelope: failure(request.name, {
      code: signal.aborted ? 'cancelled' : 'internal',
      message,
      fix,
    }).envelope,
    text: '',
  });
  if (signal.aborted) return Promise.resolve(ended('The call was cancelled.', 'Make it again.'));
  // On Windows, Node keeps its children in a job that ends with it.
  const grouped = !WINDOWS;
  const child = fork(new URL('./call.js', import.meta.url), {
    stdio: ['ignore', 2, 2, 'ipc'],
    detached: grouped,
  });
  const kill = () => {
    try {
      process.kill(grouped ? -child.pid! : child.pid!, 'SIGKILL');
    } catch {
      // All of them have ended.
    }
  };
  let timer: NodeJS.Timeout | undefined;
  const cancel = () => {
    if (child.connected) child.disconnect();
    timer = setTimeout(kill, GRACE_MS);
  };
  signal.addEventListener('abort', cancel);
  process.on('exit', kill);
  return new Promise<Answer>((resolve) => {
    const fix =
      'A declaration may have exited, or run out of memory. Run the command in a terminal.';
    child.on('message', (message: CallMessage) =>
      'envelope' in message ? resolve(message) : observe(message),
    );
    child.on('error', (error) =>
      resolve(ended(`The command did not start: ${error.message}.`, fix)),
    );
    child.on('exit', (status, killed) => {
      const gone = () =>
        resolve(
          ended(`The command ended without an answer (${killed ?? `status ${status}`}).`, fix),
        );
      // Its last message may still be in the channel.
      if (child.connected) child.once('disconnect', gone);
      else gone();
    });
    child.send(request);
  }).finally(() => {
    kill();
    clearTimeout(timer);
    signal.removeEventListener('abort', cancel);
    process.off('exit', kill);
  });
}
