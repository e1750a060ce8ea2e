import { cpus, totalmem } from 'node:os';
import { lazy, remember } from '../../core/collections.ts';
import { fail } from '../../core/errors.ts';
import { formatBytes, roundUp } from '../../core/numbers.ts';
import { type Launch, xyz } from '../../core/plan.ts';
import { CPU_TARGET } from '../../core/tiers.ts';
import type { Address, Backend, DeviceInfo, Memory, Module, Recording } from '../backend.ts';
import type { Build, BuildRequest } from '../compile/build.ts';
import { addressOf, bindFunctions, libc, loadLibrary, receiveString } from '../native.ts';
import { buildForHost } from './compiler.ts';

/** Unmapped space on both sides of each allocation, so that a wild access crashes. */
const MOAT_BYTES = 1 << 20;
const [PROT_NONE, PROT_READ_WRITE] = [0, 3];
const MAP_PRIVATE_ANONYMOUS = process.platform === 'darwin' ? 0x1002 : 0x22;

const system = lazy(() => ({
  ...bindFunctions(libc(), { mprotect: 'wwi', munmap: 'ww', memmove: 'www', memset: 'wiw' }),
  mmap: libc().func('mmap', 'int64_t', ['uint64_t', 'size_t', 'int', 'int', 'int', 'int64_t']),
}));

/** Runs CUDA source on the host, one thread at a time. Work is done by the time a call returns. */
export class CpuBackend implements Backend {
  readonly target = CPU_TARGET;
  readonly info: DeviceInfo = {
    kind: 'cpu',
    name: cpus()[0]?.model.trim() ?? 'CPU',
    arch: 'cpu',
    tier: null,
    smCount: null,
    memoryBytes: Math.min(totalmem(), process.constrainedMemory() || Number.POSITIVE_INFINITY),
    logicalIndex: null,
    physicalIndex: null,
    uuid: null,
    visibleDevices: process.env.CUDA_VISIBLE_DEVICES ?? null,
    driver: null,
    cudaVersion: null,
    peakGbPerS: null,
    maxSmMhz: null,
  };
  /** Whether blocks and threads run from last to first. */
  reversed = false;
  readonly #modules = new Map<string, Module>();
  #allocated = 0;
  #captured: (() => void)[] | undefined;

  constructor() {
    if (process.platform === 'win32') {
      fail(
        'unsupported',
        'The cpu device needs Linux or macOS.',
        'Use WSL, or a GPU with --device cuda.',
      );
    }
  }

  #enqueue(work: () => void): void {
    if (this.#captured) this.#captured.push(work);
    else work();
  }

  allocate(bytes: number): Memory {
    const { mmap, mprotect, munmap } = system();
    const span = roundUp(bytes, 1 << 16) + 2 * MOAT_BYTES;
    const start =
      bytes > this.freeBytes()
        ? -1
        : Number(mmap(0, span, PROT_NONE, MAP_PRIVATE_ANONYMOUS, -1, 0));
    if (start === -1 || mprotect(start + MOAT_BYTES, bytes, PROT_READ_WRITE) !== 0) {
      const message = `The cpu device has ${formatBytes(this.freeBytes())} free, and a buffer of ${formatBytes(bytes)} is needed.`;
      fail('out-of-memory', message, 'Use a smaller shape.');
    }
    this.#allocated += bytes;
    const free = () => {
      munmap(start, span);
      this.#allocated -= bytes;
    };
    return { address: start + MOAT_BYTES, bytes, [Symbol.dispose]: free };
  }

  write(to: Address, bytes: Uint8Array): void {
    system().memmove(to, addressOf(bytes), bytes.length);
  }

  read(from: Address, bytes: number): Uint8Array {
    const data = new Uint8Array(new ArrayBuffer(bytes));
    system().memmove(addressOf(data), from, bytes);
    return data;
  }

  copy(to: Address, from: Address, bytes: number): void {
    this.#enqueue(() => system().memmove(to, from, bytes));
  }

  fill(to: Address, pattern: number, bytes: number): void {
    this.#enqueue(() => {
      const { memset, memmove } = system();
      memset(to, pattern & 255, Math.min(bytes, 1));
      if (bytes > 1) memset(to + 1, pattern >> 8, 1);
      for (let done = 2; done < bytes; done *= 2)
        memmove(to + done, to, Math.min(done, bytes - done));
    });
  }

  load(request: BuildRequest): Module {
    const build = buildForHost(request);
    return remember(this.#modules, build.key, () => this.#loadBuild(build));
  }

  #loadBuild(build: Build): Module {
    const library = loadLibrary(build.binary);
    const { kw_launch } = bindFunctions(library, { kw_launch: 'pppp' });
    const launcher = (index: number, launch: Launch, table: Uint8Array, block: Uint8Array) => {
      const entry = library.symbol(build.kernels[index]!.symbol);
      const geometry = Uint32Array.of(
        ...xyz(launch.grid),
        ...xyz(launch.block),
        launch.sharedBytes ?? 0,
        0,
      );
      const run = () => {
        geometry[7] = Number(this.reversed);
        const problem = receiveString((out) => kw_launch(entry, geometry, table, out));
        if (!problem) return;
        const code = problem.startsWith('deadlock') ? 'kernel-timeout' : 'kernel-fault';
        fail(code, `${launch.kernel} stopped: ${problem}.`, 'Correct the kernel or its plan.');
      };
      return () => {
        if (!this.#captured) return run();
        // As in a graph, the arguments are those at the time of capture.
        const frozen = Uint8Array.from(block);
        this.#captured.push(() => {
          const live = Uint8Array.from(block);
          block.set(frozen);
          run();
          block.set(live);
        });
      };
    };
    return { build, launcher };
  }

  tensorMapper(): never {
    return fail(
      'unsupported',
      'The cpu device has no TMA.',
      'Run this variant on a GPU of sm_90 or later.',
    );
  }

  record(enqueue: () => void): Recording {
    const calls: (() => void)[] = [];
    this.#captured = calls;
    try {
      enqueue();
    } finally {
      this.#captured = undefined;
    }
    const replay = () => {
      for (const call of calls) call();
    };
    const time = () => {
      const start = performance.now();
      replay();
      return 1000 * (performance.now() - start);
    };
    return { overlaps: false, replay, time, [Symbol.dispose]() {} };
  }

  synchronize(): void {}

  freeBytes(): number {
    return this.info.memoryBytes - this.#allocated;
  }

  clocks(): null {
    return null;
  }

  [Symbol.dispose](): void {}
}
