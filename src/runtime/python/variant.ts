/** The host's side of variant_worker.py: a Python function as an executable, on the cpu device. */
import { spawn } from 'node:child_process';
import { closeSync, openSync, readFileSync, readSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Recipe } from '../../core/candidate.ts';
import { mapValues } from '../../core/collections.ts';
import { fail, KernelwrightError } from '../../core/errors.ts';
import type { Fault } from '../../core/faults.ts';
import { isOutput, sizeOf } from '../../core/tensors.ts';
import type { Backend } from '../../devices/backend.ts';
import { type Addresses, typesOf } from '../../devices/program.ts';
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
  frames: [file: string, line: number, name: string, code: string][];
}

function failWith(faults: Fault[]): never {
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

  constructor(
    readonly file: string,
    readonly name: string,
  ) {
    process.on('exit', () => this.folder[Symbol.dispose]());
    const stdio = [this.#requests.reading, this.#replies.writing, openSync(this.#log, 'w')];
    spawn(findPython(), ['-B', WORKER], { stdio }).unref();
    for (const descriptor of stdio) closeSync(descriptor);
    this.version = this.ask({ do: 'load', function: name });
    running.set(`${file}:${name}`, this);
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
  ask<T>(request: object): T {
    writeFileSync(this.#requests.writing, `${JSON.stringify({ file: this.file, ...request })}\n`);
    const line = this.#readLine();
    if (!line) {
      running.delete(`${this.file}:${this.name}`);
      const log = readText(this.#log);
      const said = /Fatal Python error: .*/.exec(log)?.[0] ?? lastLines(log, 2);
      failWith([
        { kind: 'crash', message: `Python ended while running ${this.name}. ${said}`.trim() },
      ]);
    }
    const { result, error, noTorch, unsupported, frames }: Reply<T> = JSON.parse(line);
    if (!error) return result;
    if (noTorch) fail('no-tool', `PyTorch is not installed for ${findPython()}.`, TORCH_FIX);
    if (unsupported)
      fail(
        'unsupported',
        `${this.name} cannot run on the cpu device: ${error}`,
        'Install what is missing, or use a type and calls that need no GPU.',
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

export const pythonFor = (file: string, name: string): Python =>
  running.get(`${file}:${name}`) ?? new Python(file, name);

export function loadPython(
  backend: Backend,
  recipe: Recipe,
): { run(addresses: Addresses): void; version: string } {
  const [{ name, values }, types] = [recipe.python!, typesOf(recipe)];
  const started = () => pythonFor(recipe.source, name);
  const outputs = Object.keys(recipe.tensors).filter((tensor) => isOutput(recipe.tensors[tensor]!));
  const call = (addresses: Addresses) => {
    const python = started();
    const tensors = mapValues(types, (type, tensor) => {
      const file = join(python.folder.path, `${tensor}.bin`);
      writeFileSync(file, backend.read(addresses[tensor]!, sizeOf(type)));
      return { file, dtype: type.dtype, shape: type.shape, view: recipe.tensors[tensor]?.view };
    });
    const overruns = python.ask<Record<string, string>>({ do: 'run', values, tensors, outputs });
    const faults = Object.entries(overruns).map(
      ([tensor, where]): Fault => ({
        kind: 'out-of-bounds',
        tensor,
        message: `Wrote ${where} of ${tensor}.`,
      }),
    );
    if (faults.length) failWith(faults);
    for (const [tensor, { file }] of Object.entries(tensors))
      backend.write(addresses[tensor]!, readFileSync(file));
  };
  return { run: (addresses) => backend.onHost!(() => call(addresses)), version: started().version };
}
