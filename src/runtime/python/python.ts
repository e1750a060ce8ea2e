/** The host's side of torch_worker.py. */

import { spawn } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { createInterface } from 'node:readline';
import { mapValues } from '../../core/collections.ts';
import { bytesIn, DTYPES, type Dtype, decode } from '../../core/dtypes.ts';
import { fail } from '../../core/errors.ts';
import { product } from '../../core/numbers.ts';
import type { Operator, PythonFunction, Shape, TensorSpecs } from '../../core/operator.ts';
import { logicalShape, scatter } from '../../core/strides.ts';
import { isOutput } from '../../core/tensors.ts';
import { requireFile, tempFolder } from '../../system/files.ts';
import { packageFile } from '../../system/paths.ts';
import { findProgram, lastLines, runProgram } from '../../system/programs.ts';

const WORKER = packageFile('src/runtime/python/torch_worker.py');
export const TORCH_FIX =
  'Install PyTorch (pip install torch), or set KW_PYTHON to a Python that has it.';

export type StoredOutputs = Record<string, { dtype: Dtype; bytes: Uint8Array }>;

interface Loaded {
  version: string;
  outputs: Record<string, { dtype: Dtype; count: number }>;
}

export function findPython(): string {
  const { KW_PYTHON } = process.env;
  const python = KW_PYTHON
    ? findProgram(KW_PYTHON)
    : (findProgram('python3') ?? findProgram('python'));
  return (
    python ??
    fail('no-tool', `Python was not found${KW_PYTHON ? ` at ${KW_PYTHON}` : ''}.`, TORCH_FIX)
  );
}

function unwrap<T>(line: string | undefined, name: string, stderr: string): T {
  if (!line)
    fail('no-tool', `Python stopped while running ${name}: ${lastLines(stderr, 3)}`, TORCH_FIX);
  const reply = JSON.parse(line);
  if (reply.noTorch) fail('no-tool', `PyTorch is not installed for ${findPython()}.`, TORCH_FIX);
  if (reply.error)
    fail(
      'bad-declaration',
      `${name} failed: ${reply.error}`,
      'Correct the Python function, or use a shape that it supports.',
    );
  return reply.result;
}

/** A call of a Python function on tensors that are handed over as files in `folder`. */
class Call {
  constructor(
    readonly operator: Operator,
    readonly target: PythonFunction,
    readonly tensors: TensorSpecs,
    readonly folder: string,
    /** The tensors as they are handed over. */
    readonly given = tensors,
  ) {}

  request(
    shape: Shape,
    device: string,
    sets: Iterable<Record<string, Uint8Array>>,
    isReference: boolean,
  ) {
    const split = this.target.python.lastIndexOf(':');
    const file = resolve(this.operator.directory, this.target.python.slice(0, split));
    requireFile(file);
    const files = Array.from(sets, (set, index) =>
      mapValues(set, (bytes, name) => {
        const { dtype, shape, view } = this.given[name]!;
        const path = this.#path(name, index);
        writeFileSync(path, '');
        for (let at = 0; at < bytes.length; at += 1 << 30)
          writeFileSync(path, bytes.subarray(at, at + (1 << 30)), { flag: 'a' });
        return { file: path, dtype, shape, view };
      }),
    );
    const names = Object.keys(this.tensors).filter((name) => isOutput(this.tensors[name]!));
    const outputs = Object.fromEntries(names.map((name) => [name, this.#path(name, 'out')]));
    return {
      do: isReference ? 'reference' : 'load',
      file,
      function: this.target.python.slice(split + 1),
      device,
      shape,
      sets: files,
      outputs,
      is_reference: isReference,
    };
  }

  readOutputs({ outputs }: Loaded): StoredOutputs {
    return mapValues(outputs, ({ dtype, count }, name) => {
      const spec = this.tensors[name]!;
      const wanted = product(logicalShape(spec));
      if (count !== wanted) {
        const message = `${this.target.python} gives ${count} elements for ${name}, which has ${wanted}.`;
        fail(
          'bad-declaration',
          message,
          'Return the outputs in the order declared, or as a dict by name.',
        );
      }
      return { dtype, bytes: scatter(spec, readFileSync(this.#path(name, 'out'))) };
    });
  }

  #path(name: string, set: number | 'out'): string {
    return join(this.folder, `${Object.keys(this.tensors).indexOf(name)}-${set}.bin`);
  }
}

/** Runs a reference once, on the host, with floating-point inputs widened to float64. */
export function runPythonReference(
  operator: Operator,
  target: PythonFunction,
  shape: Shape,
  tensors: TensorSpecs,
  inputs: Record<string, Uint8Array>,
): StoredOutputs {
  using folder = tempFolder();
  const isFloat = (name: string) => DTYPES[tensors[name]!.dtype].float;
  const widened = mapValues(inputs, (bytes, name) =>
    isFloat(name) ? bytesIn(decode(tensors[name]!.dtype, bytes)) : bytes,
  );
  const types = mapValues(tensors, (spec, name) =>
    isFloat(name) && inputs[name] ? { ...spec, dtype: 'f64' as const } : spec,
  );
  const call = new Call(operator, target, tensors, folder.path, types);
  const input = `${JSON.stringify(call.request(shape, 'cpu', [widened], true))}\n`;
  const { stdout, stderr } = runProgram(findPython(), ['-B', WORKER], { input, env: process.env });
  const outputs = call.readOutputs(unwrap<Loaded>(stdout.split('\n')[0], target.python, stderr));
  const missing = Object.keys(tensors).find((name) => isOutput(tensors[name]!) && !outputs[name]);
  if (missing)
    fail(
      'bad-declaration',
      `${target.python} returns nothing for ${missing}.`,
      'Return every output.',
    );
  return outputs;
}

/** A Python process that stays for a whole run, as importing PyTorch takes seconds. */
export class PythonWorker implements Disposable {
  readonly #child = spawn(findPython(), ['-B', WORKER], { stdio: 'pipe' });
  readonly #replies = createInterface({ input: this.#child.stdout })[Symbol.asyncIterator]();
  #stderr = '';
  #name = 'PyTorch';

  constructor() {
    this.#child.stderr.on('data', (text) => {
      this.#stderr = (this.#stderr + text).slice(-4000);
    });
    // A dead process shows as a missing reply.
    this.#child.stdin.on('error', () => {});
    this.#child.on('error', () => {});
  }

  async #ask<T>(request: object): Promise<T> {
    this.#child.stdin.write(`${JSON.stringify(request)}\n`);
    return unwrap((await this.#replies.next()).value, this.#name, this.#stderr);
  }

  /** Hands over the input sets. Returns what the function gives for the first. */
  async load(
    operator: Operator,
    target: PythonFunction,
    shape: Shape,
    tensors: TensorSpecs,
    device: string,
    sets: Iterable<Record<string, Uint8Array>>,
  ) {
    using folder = tempFolder();
    this.#name = target.python;
    const call = new Call(operator, target, tensors, folder.path);
    const loaded = await this.#ask<Loaded>(call.request(shape, device, sets, false));
    return { version: loaded.version, outputs: call.readOutputs(loaded) };
  }

  prepare(launches: number): Promise<void> {
    return this.#ask({ do: 'prepare', launches });
  }

  time(replays = 1, meanwhile = () => {}): Promise<number> {
    const reply = this.#ask<number>({ do: 'time', replays });
    meanwhile();
    return reply;
  }

  [Symbol.dispose](): void {
    this.#child.kill('SIGKILL');
  }
}
