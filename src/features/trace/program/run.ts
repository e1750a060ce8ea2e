/** Runs an unmodified CUDA program with the tracer in it. */

import { once } from 'node:events';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { buildInjection, findCupti } from '../../../devices/cuda/injection.ts';
import { LAUNCHES_FILE } from '../../../runtime/recording/basics.ts';
import { Recorder, type TraceOptions } from '../../../runtime/recording/recorder.ts';
import { isFile, tempFolder } from '../../../system/files.ts';
import { packageFile } from '../../../system/paths.ts';
import { type Finished, runProgramAsync } from '../../../system/programs.ts';
import { receive } from './receiver.ts';

const SOURCE = packageFile('src/features/trace/program/tracer.cpp');

/** The first process that launches is recorded in `options.path`, and each later one in a folder within it. */
export async function traceProgram(
  [program, ...args]: string[],
  options: TraceOptions,
  front: { signal?: AbortSignal; print(text: string): void },
): Promise<Finished & { traces: string[] }> {
  using folder = tempFolder();
  const env = {
    // PyTorch would otherwise put many tensors in one allocation.
    PYTORCH_NO_CUDA_MEMORY_CACHING: '1',
    ...process.env,
    KW_TRACE_CUPTI: findCupti(),
    KW_TRACE_SOCKET: join(folder.path, 'socket'),
    CUDA_INJECTION64_PATH: buildInjection(SOURCE),
  };
  const recorders: Recorder[] = [];
  const receptions: Promise<void>[] = [];
  const errors: unknown[] = [];
  const server = createServer((socket) => {
    socket.on('error', () => {});
    const record = async () => {
      const path = join(options.path, recorders.length ? `process-${recorders.length + 1}` : '');
      const header = { source: 'program', subject: [program, ...args].join(' ') } as const;
      recorders[0]?.unseen('other processes, each in a folder of this trace');
      recorders.push(new Recorder({ ...options, path }, header));
      await receive(socket, recorders.at(-1)!);
    };
    receptions.push(
      record().catch((error) => {
        socket.destroy();
        errors.push(error);
      }),
    );
  });
  await once(server.listen(env.KW_TRACE_SOCKET), 'listening');
  const result = await runProgramAsync(program!, args, {
    env,
    signal: front.signal,
    stdio: ['inherit', 'pipe', 2],
    echo: front.print,
  });
  await new Promise((resolve) => setImmediate(() => server.close(resolve)));
  await Promise.all(receptions);
  for (const recorder of recorders) recorder.close(result.status === 0 && !errors.length);
  if (errors.length) throw errors[0];
  const traces = recorders.map((recorder) => recorder.options.path);
  return { ...result, traces: traces.filter((path) => isFile(join(path, LAUNCHES_FILE))) };
}
