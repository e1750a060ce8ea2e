/** Receives what a program's tracer sends, for as long as the program runs. */

import { once } from 'node:events';
import { createServer } from 'node:net';
import { basename, join } from 'node:path';
import { LAUNCHES_FILE } from '../../../runtime/recording/basics.ts';
import type { TraceHeader } from '../../../runtime/recording/model.ts';
import { Recorder, type TraceOptions } from '../../../runtime/recording/recorder.ts';
import { isFile, tempFolder } from '../../../system/files.ts';
import { type Finished, WINDOWS } from '../../../system/programs.ts';
import { receive } from './receiver.ts';
import type { Sources } from './sources.ts';

/**
 * `start` runs the program with these further variables. The first process that launches is recorded
 * in `options.path`, and each later one in a folder within it.
 */
export async function traceProgram<T extends Finished>(
  subject: Omit<TraceHeader, 'source'>,
  options: TraceOptions,
  sources: Sources,
  start: (env: NodeJS.ProcessEnv) => Promise<T>,
): Promise<{ result: T; traces: string[] }> {
  using folder = tempFolder();
  const address = WINDOWS ? `\\\\.\\pipe\\${basename(folder.path)}` : join(folder.path, 'socket');
  const recorders: Recorder[] = [];
  const receptions: Promise<void>[] = [];
  const errors: unknown[] = [];
  const server = createServer((socket) => {
    socket.on('error', () => {});
    const record = async () => {
      const path = join(options.path, recorders.length ? `process-${recorders.length + 1}` : '');
      recorders[0]?.unseen('other processes, each in a folder of this trace');
      recorders.push(new Recorder({ ...options, path }, { source: 'program', ...subject }));
      await receive(socket, recorders.at(-1)!, sources);
    };
    receptions.push(
      record().catch((error) => {
        socket.destroy();
        errors.push(error);
      }),
    );
  });
  await once(server.listen(address), 'listening');
  const result = await start({ KW_TRACE_SOCKET: address }).finally(
    () => new Promise((resolve) => setImmediate(() => server.close(resolve))),
  );
  await Promise.all(receptions);
  for (const recorder of recorders) recorder.close(result.status === 0 && !errors.length);
  if (errors.length) throw errors[0];
  const traces = recorders.map((recorder) => recorder.options.path);
  return { result, traces: traces.filter((path) => isFile(join(path, LAUNCHES_FILE))) };
}
