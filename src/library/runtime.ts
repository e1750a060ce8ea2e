/** What stands behind a Device: memory, prepared calls and graph capture. None of it is public. */

import { appendFileSync } from 'node:fs';
import { basename } from 'node:path';
import { recipeOf } from '../core/candidate.ts';
import { lazy, remember } from '../core/collections.ts';
import { fail } from '../core/errors.ts';
import type { Knobs, Operator, Shape, TensorSpec } from '../core/operator.ts';
import { briefShape, formatPairs, resolveShape } from '../core/shape.ts';
import { sizeOf } from '../core/tensors.ts';
import type { Address, Backend, Memory } from '../devices/backend.ts';
import { openBackend } from '../devices/open.ts';
import { Program } from '../devices/program.ts';
import {
  type Choice,
  dispatch,
  enforce,
  failBlocked,
  type Strictness,
} from '../runtime/dispatch/dispatch.ts';
import { linkSpecs, type SpecOptions } from '../runtime/dispatch/specs.ts';
import { fillScratch } from '../runtime/executable.ts';
import { type Executor, executorOn } from '../runtime/executor.ts';
import { CallRecorder } from '../runtime/recording/calls.ts';
import { checkTraceOptions, Recorder, type TraceOptions } from '../runtime/recording/recorder.ts';
import { Pool } from './pool.ts';

export interface DeviceOptions extends SpecOptions, Strictness {
  /** Receives each distinct warning once: fallbacks, stale rules. Default: `process.emitWarning`. */
  onWarning?(message: string): void;
  /** A file that each new shape is appended to, for `kw tune --shapes-from`. Default: KW_RECORD_SHAPES. */
  recordShapes?: string;
  /** Records every call's launches into this new folder, for `kw diff`. Each launch then waits for the one before. */
  trace?: string | TraceOptions;
}

export interface CallOptions extends Strictness {
  /** Run this variant, whatever dispatch would choose. */
  variant?: string;
  knobs?: Knobs;
}

export const CALL_OPTIONS = ['variant', 'knobs', 'requireTuned', 'require'];

/** An operator's shape, dispatched, compiled and ready to launch. */
export interface Prepared {
  operator: Operator;
  shape: Shape;
  choice: Choice;
  program: Program;
  tensors: (TensorSpec & { name: string; bytes: number })[];
  scratch: { name: string; bytes: number; zeroed: boolean }[];
  /** Reused from call to call. */
  addresses: Record<string, Address>;
}

/** The block of memory behind a tensor and its views. */
export interface Storage {
  memory: Memory;
  freed: boolean;
}

/** What a graph under capture has touched, and the blocks that it must keep. */
export interface Capture {
  used: Set<Storage>;
  made: Set<Storage>;
  kept: Memory[];
}

const MOST_PREPARED = 4096;

export class Runtime implements Disposable {
  readonly backend: Backend;
  readonly pool: Pool;
  readonly executor: Executor;
  closed = false;
  capture: Capture | undefined;
  readonly #noGpu: string | null;
  readonly #rules = lazy(() => linkSpecs(this.options));
  readonly #prepared = new Map<Operator, Map<string, Prepared>>();
  readonly #warned = new Set<string>();
  readonly #calls: CallRecorder | undefined;
  /** A program that ends without closing its device has still run to its end. */
  readonly #endTrace = (status = 0) => this.#calls?.recorder.close(status === 0);

  constructor(
    name: string | undefined,
    readonly options: DeviceOptions,
  ) {
    if (options.specs?.length) this.#rules();
    const trace = typeof options.trace === 'string' ? { path: options.trace } : options.trace;
    if (trace) checkTraceOptions(trace);
    ({ backend: this.backend, fallback: this.#noGpu } = openBackend(name));
    this.pool = new Pool(this.backend);
    this.executor = executorOn(this.backend);
    if (this.#noGpu) this.#warn(`Using the cpu device: ${this.#noGpu}`);
    if (!trace) return;
    const header = { source: 'library', subject: basename(process.argv[1] ?? 'node') } as const;
    this.#calls = new CallRecorder(this.executor, new Recorder(trace, header));
    process.once('exit', this.#endTrace);
  }

  /** A graph's launches do not pass through `launch`, so a trace can only say that they ran. */
  noteReplay(): void {
    this.#calls?.recorder.unseen('graph launches');
  }

  #warn(message: string): void {
    if (this.#warned.has(message)) return;
    this.#warned.add(message);
    if (this.options.onWarning) this.options.onWarning(message);
    else process.emitWarning(message, 'KernelwrightWarning');
  }

  /** The backend, once it is known to be usable. `waits` names an action that a capture cannot hold. */
  open(waits?: string): Backend {
    if (this.closed)
      fail(
        'use-after-free',
        'The device has been closed.',
        'Keep the device open for as long as its tensors are in use.',
      );
    if (waits && this.capture)
      fail(
        'bad-argument',
        `A graph cannot capture ${waits}.`,
        'Do that before or after device.capture().',
      );
    return this.backend;
  }

  allocate(bytes: number): Storage {
    this.open();
    const storage = { memory: this.pool.take(bytes), freed: false };
    this.capture?.made.add(storage);
    return storage;
  }

  free(storage: Storage): void {
    if (storage.freed || this.closed) return;
    storage.freed = true;
    if (this.capture?.made.has(storage)) this.capture.kept.push(storage.memory);
    else this.pool.give(storage.memory);
  }

  choose(operator: Operator, shape: Shape, options: CallOptions): Choice {
    const { target, info } = this.open();
    return dispatch(operator, shape, target, {
      variant: options.variant,
      knobs: options.knobs,
      rules: this.#rules(),
      gpu: info.name,
    });
  }

  /** `key` must tell apart every shape that `shapeOf` could give. On a hit, `shapeOf` is not called. */
  prepare(
    operator: Operator,
    key: string,
    shapeOf: () => Partial<Shape>,
    options: CallOptions,
  ): Prepared {
    const { variant, knobs, requireTuned, require } = options;
    const plain =
      variant === undefined &&
      knobs === undefined &&
      requireTuned === undefined &&
      require === undefined;
    const fullKey = plain ? key : key + JSON.stringify([variant, knobs, requireTuned, require]);
    const cache = remember(this.#prepared, operator, () => new Map<string, Prepared>());
    return remember(cache, fullKey, () => {
      if (cache.size >= MOST_PREPARED) cache.delete(cache.keys().next().value!);
      return this.#build(operator, resolveShape(operator, shapeOf()), options);
    });
  }

  #build(operator: Operator, shape: Shape, options: CallOptions): Prepared {
    const { target } = this.backend;
    const choice = this.choose(operator, shape, options);
    const strict = {
      requireTuned: options.requireTuned ?? this.options.requireTuned,
      require: options.require ?? this.options.require,
    };
    enforce(operator, shape, choice, strict, this.#noGpu);
    if (choice.kind === 'blocked') failBlocked(operator, shape, target, choice);
    for (const warning of choice.warnings) this.#warn(warning);
    if (choice.kind === 'fallback')
      this.#warn(`${operator.name} falls back to ${choice.variant}: ${choice.reason}.`);
    const { recordShapes = process.env.KW_RECORD_SHAPES } = this.options;
    if (recordShapes)
      appendFileSync(
        recordShapes,
        `${operator.name} ${formatPairs(briefShape(operator, shape))}\n`,
      );
    const recipe = recipeOf(operator, choice, shape, target);
    return {
      operator,
      shape,
      choice,
      program: new Program(this.backend, recipe, { chained: true }),
      tensors: Object.entries(recipe.tensors).map(([name, spec]) => ({
        ...spec,
        name,
        bytes: sizeOf(spec),
      })),
      scratch: Object.entries(recipe.plan.scratch).map(([name, spec]) => ({
        name,
        bytes: sizeOf(spec),
        zeroed: spec.zeroed ?? false,
      })),
      addresses: {},
    };
  }

  /** Zeroed scratch space is left zero by every kernel, so all calls share one block for each name. */
  readonly #zeroed = new Map<string, Memory>();

  #zeroedBlock(name: string, bytes: number): Memory {
    let memory = this.#zeroed.get(name);
    if (memory && memory.bytes >= bytes) return memory;
    memory = this.pool.take(Math.max(2 * bytes, 1 << 16));
    this.backend.fill(memory.address, 0, memory.bytes);
    // Under capture the fill has not run, so only the graph may count on it.
    if (this.capture) this.capture.kept.push(memory);
    else this.#zeroed.set(name, memory);
    return memory;
  }

  /** Launches on the tensors' addresses, which the caller has put in `prepared.addresses`. */
  launch(prepared: Prepared): void {
    const { addresses, scratch, program } = prepared;
    const borrowed: Storage[] = [];
    try {
      for (const { name, bytes, zeroed } of scratch) {
        if (!zeroed) borrowed.push(this.allocate(bytes));
        addresses[name] = (
          zeroed ? this.#zeroedBlock(name, bytes) : borrowed.at(-1)!.memory
        ).address;
      }
      if (scratch.length)
        fillScratch(
          { executor: this.executor, operator: prepared.operator, tensors: {} },
          program.recipe.plan.scratch,
          addresses,
        );
      if (this.#calls && !this.capture) this.#calls.run(prepared);
      else program.run(addresses);
    } finally {
      for (const storage of borrowed) this.free(storage);
    }
  }

  [Symbol.dispose](): void {
    if (this.closed) return;
    this.closed = true;
    this.#endTrace();
    process.off('exit', this.#endTrace);
    this.backend[Symbol.dispose]();
    this.pool[Symbol.dispose]();
  }
}
