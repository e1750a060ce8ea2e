/** The host's side of variant_worker.py: the process in which one Python function runs. */
import { type ChildProcess, spawn } from 'node:child_process';
import { closeSync, openSync, readSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fail, KernelwrightError } from '../../core/errors.ts';
import type { Fault } from '../../core/faults.ts';
import { readText, tempFolder } from '../../system/files.ts';
import { packageFile, shortPath } from '../../system/paths.ts';
import { lastLines, runProgram } from '../../system/programs.ts';
import { findPython, TORCH_FIX } from './python.ts';

const WORKER = packageFile('src/runtime/python/variant_worker.py');

interface Reply<T> {
  result: T;
  error?: string;
  noTorch?: boolean;
  unsupported?: boolean;
  /** Whether the process has lost its GPU. */
  broken?: boolean;
  frames: [file: string, line: number, name: string, code: string][];
}

export function failWith(faults: Fault[]): never {
  throw new KernelwrightError(
    'kernel-fault',
    faults[0]!.message,
    'Correct the Python function.',
    faults,
  );
}

/** Both ends of a named pipe, which unlike a child's own pipes can be waited on. */
function pipeAt(path: string): { reading: number; writing: number } {
  runProgram('mkfifo', [path]);
  const held = openSync(path, 'r+');
  const ends = { reading: openSync(path, 'r'), writing: openSync(path, 'w') };
  closeSync(held);
  return ends;
}

/** One for each function, kept for the worker's life, so that only the first candidate waits for PyTorch. */
const running = new Map<string, Python>();

export class Python {
  readonly folder = tempFolder();
  readonly version: string;
  readonly #requests = pipeAt(join(this.folder.path, 'requests'));
  readonly #replies = pipeAt(join(this.folder.path, 'replies'));
  readonly #log = join(this.folder.path, 'log');
  readonly #child: ChildProcess;
  /** The calls that it has made before, and so has compiled. */
  readonly warm = new Set<string>();
  alive = true;

  constructor(
    readonly file: string,
    readonly name: string,
    readonly device: string,
  ) {
    process.on('exit', () => this.folder[Symbol.dispose]());
    const stdio = [this.#requests.reading, this.#replies.writing, openSync(this.#log, 'w')];
    this.#child = spawn(findPython(), ['-B', WORKER, device], { stdio });
    this.#child.unref();
    for (const descriptor of stdio) closeSync(descriptor);
    try {
      this.version = this.ask({ do: 'load', function: name });
    } catch (error) {
      this.end();
      throw error;
    }
  }

  end(): void {
    if (!this.alive) return;
    this.alive = false;
    this.#child.kill('SIGKILL');
    for (const descriptor of [this.#requests.writing, this.#replies.reading]) closeSync(descriptor);
  }

  #readLine(): string {
    const [chunk, pieces] = [Buffer.alloc(1 << 16), [] as Buffer[]];
    while (pieces.at(-1)?.at(-1) !== 10) {
      const count = readSync(this.#replies.reading, chunk);
      if (!count) return '';
      pieces.push(Buffer.from(chunk.subarray(0, count)));
    }
    return Buffer.concat(pieces).toString();
  }

  /** `file` is the function's own, unless the request names another. */
  ask<T>(request: object, meanwhile = () => {}): T {
    writeFileSync(this.#requests.writing, `${JSON.stringify({ file: this.file, ...request })}\n`);
    meanwhile();
    const line = this.#readLine();
    if (!line) {
      this.end();
      const log = readText(this.#log);
      const said = /Fatal Python error: .*/.exec(log)?.[0] ?? lastLines(log, 2);
      failWith([
        { kind: 'crash', message: `Python ended while running ${this.name}. ${said}`.trim() },
      ]);
    }
    const { result, error, noTorch, unsupported, broken, frames }: Reply<T> = JSON.parse(line);
    if (!error) return result;
    if (broken) this.end();
    if (noTorch) fail('no-tool', `PyTorch is not installed for ${findPython()}.`, TORCH_FIX);
    if (unsupported)
      fail(
        'unsupported',
        `${this.name} cannot run on ${this.device === 'cpu' ? 'the cpu device' : 'the GPU'}: ${error}`,
        'Install what is missing, or run it on the other kind of device.',
      );
    const traceback = frames.map(
      ([file, at, name, code]) => `\n  ${shortPath(file)}:${at}, in ${name}: ${code}`,
    );
    const [file, at] = frames.at(-1) ?? [];
    return failWith([
      {
        kind: 'crash',
        message: `${this.name} raised ${error}${traceback.join('')}`,
        ...(file && { file: shortPath(file), line: at }),
      },
    ]);
  }
}

export function pythonFor(file: string, name: string, device = 'cpu'): Python {
  const key = [file, name, device].join();
  if (!running.get(key)?.alive) running.set(key, new Python(file, name, device));
  return running.get(key)!;
}
