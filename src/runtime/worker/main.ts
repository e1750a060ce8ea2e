/**
 * The process in which kernels run, so that a crash or a hang costs one job. It takes jobs as JSON
 * lines on stdin. Given a file instead, it runs the one job in it: that is how profilers start it.
 */

import { readFileSync, writeSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { toProblem } from '../../core/errors.ts';
import { dieWithParent } from '../../devices/native.ts';
import { saveFile, toJson } from '../../system/files.ts';
import type { Watchdog } from '../executor.ts';
import { JobHost } from './host.ts';
import { type JobRequest, REPLY_DESCRIPTOR, type WorkerMessage } from './protocol.ts';

const [jobFile] = process.argv.slice(2);

/** Synchronous, because the next native call may never return. */
function send(message: WorkerMessage): void {
  if (jobFile) {
    if (message.type === 'done' || message.type === 'failed')
      saveFile(`${jobFile}.reply`, toJson(message));
    return;
  }
  const line = Buffer.from(`${toJson(message, 0)}\n`);
  for (let sent = 0; sent < line.length; ) sent += writeSync(REPLY_DESCRIPTOR, line, sent);
}

const watchdog: Watchdog = {
  arm: (runs, what) => send({ type: 'arm', runs, what }),
  disarm: () => send({ type: 'disarm' }),
};
let host: JobHost | undefined;

async function serve(line: string): Promise<void> {
  const { job, input, ...options }: JobRequest = JSON.parse(line);
  watchdog.seconds = options.timeoutSeconds;
  host ??= new JobHost(options, watchdog);
  try {
    send({ type: 'done', result: await (await import(job.module))[job.name](input, host) });
  } catch (error) {
    if (process.env.KW_DEBUG) console.error(error);
    send({ type: 'failed', problem: toProblem(error) });
  }
}

dieWithParent();
if (jobFile) await serve(readFileSync(jobFile, 'utf8'));
else for await (const line of createInterface({ input: process.stdin })) await serve(line);
process.exit(0);
