import { type ChildProcess, spawn } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import type { Readable } from 'node:stream';
import { fileURLToPath } from 'node:url';
import { type ErrorCode, KernelwrightError, type Problem } from '../../core/errors.ts';
import { isFile, saveFile, tempFolder, toJson } from '../../system/files.ts';
import { type Finished, runProgramAsync } from '../../system/programs.ts';
import {
  type DeviceOptions,
  type Job,
  type JobRequest,
  REPLY_DESCRIPTOR,
  type WorkerMessage,
} from './protocol.ts';

const MAIN = fileURLToPath(new URL('./main.js', import.meta.url));

/** Errors that leave the worker fit for more. After any other it is replaced. */
const HARMLESS: ErrorCode[] = [
  'compile-error',
  'unsupported',
  'bad-argument',
  'out-of-memory',
  'bad-shape',
];
/** The cpu device keeps the same limit itself, and needs a moment to say at which line. */
const GRACE_MS = 700;
const MAX_TIMER_MS = 2 ** 31 - 1;

export interface WorkerOptions extends DeviceOptions {
  signal?: AbortSignal;
}

const errorOf = ({ code, message, fix, faults }: Problem) =>
  new KernelwrightError(code, message, fix, faults);

function deathOf(what: string | null, how: string): Problem {
  if (how === 'SIGKILL') {
    return {
      code: 'out-of-memory',
      message: 'The worker was killed, most likely for lack of memory.',
      fix: 'Use a smaller shape.',
    };
  }
  if (!what) {
    return {
      code: 'internal',
      message: `The worker ended unexpectedly (${how}).`,
      fix: 'Set KW_DEBUG=1 and run it again.',
    };
  }
  if (how.startsWith('exit status') || how === 'SIGABRT') {
    return {
      code: 'kernel-fault',
      message: `${what} ended the process (${how}), as host code does that calls exit, throws or fails an assertion.`,
      fix: 'See what it printed. It may need another shape.',
    };
  }
  const cause = {
    SIGSEGV: 'an illegal or misaligned memory access',
    SIGBUS: 'an illegal memory access',
    SIGFPE: 'an integer division by zero',
  }[how];
  return {
    code: 'kernel-fault',
    message: `${what} crashed: ${cause ? `${cause} (${how})` : how}.`,
    fix: 'Check its indexing.',
  };
}

/** A worker process, started on demand and again after a fault. It runs one job at a time. */
export class Worker implements Disposable {
  #child: ChildProcess | undefined;
  #onMessage: (message: WorkerMessage) => void = () => {};
  #onExit: (how: string) => void = () => {};
  timeoutSeconds: number;

  constructor(readonly options: WorkerOptions = {}) {
    this.timeoutSeconds = options.timeoutSeconds ?? 10;
  }

  #start(): ChildProcess {
    const child = spawn(process.execPath, [MAIN], { stdio: ['pipe', 2, 2, 'pipe'] });
    const current = () => this.#child === child;
    createInterface({ input: child.stdio[REPLY_DESCRIPTOR] as Readable })
      .on('line', (line) => current() && this.#onMessage(JSON.parse(line)))
      .on('error', () => {});
    child.on('close', (status, signal) => {
      if (!current()) return;
      this.#child = undefined;
      this.#onExit(signal ?? `exit status ${status}`);
    });
    // A dead worker is reported by `close`.
    child.stdin!.on('error', () => {});
    child.on('error', () => {});
    return child;
  }

  call<I, O>(job: Job<I, O>, input: NoInfer<I>): Promise<O> {
    const { signal, ...options } = this.options;
    return new Promise((resolve, reject) => {
      let timer: NodeJS.Timeout | undefined;
      let running: string | null = null;
      const settle = () => {
        clearTimeout(timer);
        signal?.removeEventListener('abort', cancel);
      };
      const failWith = (problem: Problem) => {
        settle();
        if (!HARMLESS.includes(problem.code)) this[Symbol.dispose]();
        reject(errorOf(problem));
      };
      const cancel = () =>
        failWith({
          code: 'cancelled',
          message: 'The command was cancelled.',
          fix: 'Run it again.',
        });
      if (signal?.aborted) return cancel();
      signal?.addEventListener('abort', cancel);

      this.#onExit = (how) => failWith(deathOf(running, how));
      this.#onMessage = (message) => {
        clearTimeout(timer);
        running = message.type === 'arm' ? message.what : null;
        if (message.type === 'arm') {
          const text = `${running} did not finish within ${this.timeoutSeconds} s.`;
          const fix =
            'Look for an endless loop or a barrier that some threads miss, or raise --timeout.';
          const limit = Math.min(
            1000 * this.timeoutSeconds * message.runs + GRACE_MS,
            MAX_TIMER_MS,
          );
          timer = setTimeout(() => failWith({ code: 'kernel-timeout', message: text, fix }), limit);
        } else if (message.type === 'failed') failWith(message.problem);
        else if (message.type === 'done') {
          settle();
          resolve(message.result as O);
        }
      };
      this.#child ??= this.#start();
      this.#child.stdin!.write(
        `${toJson({ job, input, ...options, timeoutSeconds: this.timeoutSeconds } satisfies JobRequest, 0)}\n`,
      );
    });
  }

  [Symbol.dispose](): void {
    this.#child?.kill('SIGKILL');
    this.#child = undefined;
  }
}

/** Runs one job in a worker that `tool` starts: ncu or compute-sanitizer. */
export async function callUnder<I>(
  [tool, ...flags]: [string, ...string[]],
  job: Job<I>,
  input: NoInfer<I>,
  { device, signal, timeoutSeconds }: WorkerOptions,
): Promise<Finished & { problem: Problem | null; finished: boolean }> {
  using folder = tempFolder();
  const file = join(folder.path, 'job.json');
  saveFile(file, toJson({ job, input, device } satisfies JobRequest));
  const timeout = timeoutSeconds && Math.min(Math.ceil(1000 * timeoutSeconds), MAX_TIMER_MS);
  const env = { ...process.env, LC_ALL: 'C' };
  const result = await runProgramAsync(tool, [...flags, process.execPath, MAIN, file], {
    signal,
    timeout,
    env,
  });
  const reply: WorkerMessage | null = isFile(`${file}.reply`)
    ? JSON.parse(readFileSync(`${file}.reply`, 'utf8'))
    : null;
  return {
    ...result,
    finished: reply !== null,
    problem: reply?.type === 'failed' ? reply.problem : null,
  };
}
