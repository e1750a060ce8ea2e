import { cpus } from 'node:os';
import { lazy, remember } from '../../core/collections.ts';
import { bytesOf, type Dtype } from '../../core/dtypes.ts';
import { fail } from '../../core/errors.ts';
import { faultLines } from '../../core/faults.ts';
import { formatBytes } from '../../core/numbers.ts';
import { type Launch, type TensorMapSpec, xyz } from '../../core/plan.ts';
import { cpuTarget, type Target } from '../../core/tiers.ts';
import type {
  Address,
  Analysis,
  AnalysisOptions,
  Backend,
  DeviceInfo,
  HostEntries,
  Memory,
  Module,
  Recording,
  WatchedTensor,
} from '../backend.ts';
import type { Build, BuildRequest } from '../compile/build.ts';
import { observing } from '../launchers.ts';
import {
  addressOf,
  bindFunctions,
  libc,
  loadLibrary,
  receiveString,
  receiveWord,
} from '../native.ts';
import { buildForHost, runtimeLoaded } from './compiler.ts';
import { readReports } from './reports.ts';
import { hostMemoryBytes, type RunOptions, settingsOf } from './settings.ts';
import { hostTensorMap } from './tensor-map.ts';

const system = lazy(() => bindFunctions(libc(), { memmove: 'www', memset: 'wiw' }));
const runtime = lazy(() =>
  bindFunctions(runtimeLoaded(), {
    kw_settle: 'p',
    kw_enter: 'ppp',
    kw_take_reports: 'p',
    kw_allocate: 'wp',
    kw_free: 'w',
    kw_texture: 'ppp',
    kw_describe: 'wswpii',
    kw_mark_written: 'ww',
  }),
);

const takeReports = () => readReports(receiveString((out) => runtime().kw_take_reports(out)) ?? '');

/** Runs CUDA source on the host. Work is done by the time a call returns. */
export class CpuBackend implements Backend {
  readonly target: Target;
  readonly torchName = 'cpu';
  readonly info: DeviceInfo = {
    kind: 'cpu',
    name: cpus()[0]?.model.trim() ?? 'CPU',
    arch: 'cpu',
    tier: null,
    smCount: null,
    memoryBytes: hostMemoryBytes(),
    logicalIndex: null,
    physicalIndex: null,
    uuid: null,
    visibleDevices: process.env.CUDA_VISIBLE_DEVICES ?? null,
    driver: null,
    cudaVersion: null,
    peakGbPerS: null,
    maxSmMhz: null,
  };
  #options: RunOptions = {};
  readonly #modules = new Map<string, Module>();
  #allocated = 0;
  #captured: (() => void)[] | undefined;

  /** `tier` is the one whose limits and `__CUDA_ARCH__` it takes on. */
  constructor(tier?: string) {
    this.target = cpuTarget(tier);
  }

  #enqueue(work: () => void): void {
    if (this.#captured) this.#captured.push(work);
    else work();
  }

  #with(changes: RunOptions, work: () => void): void {
    const earlier = this.#options;
    this.#options = { ...earlier, ...changes };
    try {
      work();
    } finally {
      this.#options = earlier;
    }
  }

  strideLoop(): Pick<Launch, 'grid' | 'block'> {
    return { grid: [1], block: [1] };
  }

  allocate(bytes: number, sparse = false): Memory {
    const counted = sparse ? 0 : bytes;
    const address =
      counted > this.freeBytes()
        ? 0
        : Number(receiveWord((out) => runtime().kw_allocate(bytes, out)));
    if (!address) {
      const message = `The cpu device has ${formatBytes(this.freeBytes())} free, and a buffer of ${formatBytes(bytes)} is needed.`;
      fail('out-of-memory', message, 'Use a smaller shape.');
    }
    this.#allocated += counted;
    const free = () => {
      runtime().kw_free(address);
      this.#allocated -= counted;
    };
    return { address, bytes, [Symbol.dispose]: free };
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
      runtime().kw_mark_written(to, bytes);
      const { memset, memmove } = system();
      memset(to, pattern & 255, Math.min(bytes, 1));
      if (bytes > 1) memset(to + 1, pattern >> 8, 1);
      for (let done = 2; done < bytes; done *= 2)
        memmove(to + done, to, Math.min(done, bytes - done));
    });
  }

  load(request: BuildRequest): Module {
    const build = buildForHost(request, this.target.capability);
    return remember(this.#modules, build.key, () => this.#loadBuild(build, Boolean(request.host)));
  }

  #enter(name: string, entry: unknown, geometry: Uint32Array | null, table: Uint8Array): void {
    runtime().kw_settle(BigInt64Array.from(settingsOf(this.target, this.#options), BigInt));
    const status = runtime().kw_enter(entry, geometry, table);
    if (status === 0) return;
    const { faults } = takeReports();
    const last = faults.at(-1) ?? {
      kind: 'launch',
      message: `${name} left CUDA's error ${status} behind.`,
    };
    const code = last.kind === 'timeout' ? 'kernel-timeout' : 'kernel-fault';
    fail(
      code,
      faultLines([last])[0]!,
      'Correct the kernel or its launch.',
      faults.length ? faults : [last],
    );
  }

  #loadBuild(build: Build, isHost: boolean): Module {
    const own = loadLibrary(build.binary);
    const launcher = (index: number, launch: Launch, table: Uint8Array, block: Uint8Array) => {
      const entry = own.symbol(build.kernels[index]!.symbol);
      const geometry = isHost
        ? null
        : Uint32Array.of(
            ...xyz(launch.grid),
            ...xyz(launch.block),
            launch.sharedBytes ?? 0,
            ...xyz(launch.cluster),
          );
      const run = () => this.#enter(launch.kernel, entry, geometry, table);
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
    const host: HostEntries = {
      stream: 0n,
      habits: () => [],
      resourcesOf: () => null,
      observe: (listener, work) => observing(runtimeLoaded(), listener, work),
    };
    return { build, launcher, ...(isHost && { host }) };
  }

  tensorMapper(map: TensorMapSpec, dtype: Dtype, slot: number): (base: Address) => void {
    if (this.target.capability < 90)
      fail('unsupported', 'TMA needs sm_90 or later.', 'Give the cpu device --tier h100.');
    return (base) => this.write(slot, hostTensorMap(map, dtype, base));
  }

  createTexture(resource: Uint8Array, sampling: Uint8Array): bigint {
    return receiveWord((out) => runtime().kw_texture(out, resource, sampling));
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
    const time = (replays = 1) => {
      const start = performance.now();
      for (let i = 0; i < replays; i++) this.#with({ parallel: true }, replay);
      return 1000 * (performance.now() - start);
    };
    return { overlaps: false, replay, time, [Symbol.dispose]() {} };
  }

  analyse(tensors: WatchedTensor[], options: AnalysisOptions, work: () => void): Analysis {
    for (const { address, name, dtype, shape, written } of tensors) {
      runtime().kw_describe(
        address,
        name,
        bytesOf(dtype),
        BigUint64Array.from([...shape, 1], BigInt),
        shape.length,
        Number(written),
      );
    }
    this.#with({ ...options, analyses: true }, work);
    return takeReports();
  }

  within(timeoutSeconds: number, work: () => void): void {
    this.#with({ timeoutSeconds }, work);
  }

  inReverse(work: () => void): void {
    this.#with({ reversed: true }, work);
  }

  profiled(work: () => void): void {
    work();
  }

  unpinCache(): void {}

  synchronize(): void {}

  freeBytes(): number {
    return this.info.memoryBytes - this.#allocated;
  }

  clocks(): null {
    return null;
  }

  [Symbol.dispose](): void {}
}
