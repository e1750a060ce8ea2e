import type { Dtype } from '../core/dtypes.ts';
import type { Fault } from '../core/faults.ts';
import type { Launch, TensorMapSpec } from '../core/plan.ts';
import type { TensorType } from '../core/tensors.ts';
import type { Target } from '../core/tiers.ts';
import type { Build, BuildRequest, Resources } from './compile/build.ts';

/** A device address. Virtual addresses have at most 49 bits, so a number holds them exactly. */
export type Address = number;

export interface Memory extends Disposable {
  readonly address: Address;
  readonly bytes: number;
}

export interface DeviceInfo {
  kind: 'cuda' | 'cpu';
  name: string;
  arch: string;
  tier: string | null;
  smCount: number | null;
  memoryBytes: number;
  /** The index that CUDA gives the card, after CUDA_VISIBLE_DEVICES. */
  logicalIndex: number | null;
  /** The index that nvidia-smi gives the same card. */
  physicalIndex: number | null;
  uuid: string | null;
  visibleDevices: string | null;
  driver: string | null;
  /** The newest CUDA version that the driver supports. */
  cudaVersion: string | null;
  /** What the card's own clocks and bus allow: nothing real can be faster. */
  peakGbPerS: number | null;
  maxSmMhz: number | null;
}

export interface Clocks {
  smMhz: number;
  memoryMhz: number;
  watts: number | null;
  celsius: number | null;
  throttle: string[];
}

export interface LaunchNotice {
  kernel: string;
  grid: number[];
  block: number[];
  sharedBytes: number;
}

/** Called before a launch and, once it has finished, `after` it. */
export type LaunchListener = (launch: LaunchNotice, after: boolean) => void;

/** What a launcher does beside launching. A graph can leave out its waits, and cannot hold the rest. */
export type Habit =
  | 'waits'
  | 'allocates'
  | 'copies'
  | 'uses its own streams or events'
  | 'does what no graph can hold';

/** The further parts of a module whose entries are host functions. */
export interface HostEntries {
  /** The handle for a `cudaStream_t` parameter. */
  stream: bigint;
  /** Those of the latest call. */
  habits(): Habit[];
  resourcesOf(kernel: string): Resources | null;
  observe(listener: LaunchListener, work: () => void): void;
}

/** What the accesses of one source line would cost a GPU. They are counted, never timed. */
export interface AccessCount {
  kernel: string;
  file: string;
  line: number;
  space: 'global' | 'shared';
  /** One for each instruction of each warp. */
  requests: number;
  /** Sectors of 32 bytes in global memory; wavefronts in shared memory. */
  transactions: number;
  idealTransactions: number;
  /** The share of a warp's lanes that take part. */
  activePct: number;
  /** Of the line's most wasteful access: its direction, its width, and the step from lane to lane. */
  writes: boolean;
  bytes: number;
  strideBytes: number;
}

/** A tensor, as the analysis must know it. It has an allocation to itself. */
export interface WatchedTensor extends TensorType {
  name: string;
  address: Address;
  /** Whether it holds anything yet. */
  written: boolean;
}

export interface AnalysisOptions {
  counts?: boolean;
  /** Runs only so many blocks at each end of each grid, and judges only their bounds. */
  sampledBlocks?: number;
}

export interface Analysis {
  faults: Fault[];
  accesses: AccessCount[];
}

export interface Module {
  build: Build;
  host?: HostEntries;
  /**
   * Returns a function that enqueues kernel `index` with the arguments that `block` holds at that
   * time. `table` has a pointer to each of them.
   */
  launcher(index: number, launch: Launch, table: Uint8Array, block: Uint8Array): () => void;
}

/** Captured work: a CUDA graph, or the cpu device's list of calls. */
export interface Recording extends Disposable {
  /** Whether each launch in it may start before the one before has ended. */
  readonly overlaps: boolean;
  replay(): void;
  /**
   * Replays, waits, and gives the device time in microseconds. A GPU runs `meanwhile` as it works,
   * and what `before` enqueues ahead of each replay. The time starts after the first of those.
   */
  time(replays?: number, meanwhile?: () => void, before?: (replay: number) => void): number;
}

/** What runs plans. All work goes to one stream, in order; `read` and `write` wait for it. */
export interface Backend extends Disposable {
  readonly info: DeviceInfo;
  readonly target: Target;
  /** What PyTorch calls this device. */
  readonly torchName: string;
  /** The launch that suits a loop over `items` in strides of the whole grid. */
  strideLoop(items: number): Pick<Launch, 'grid' | 'block'>;
  /** At least 256-byte aligned. Of `sparse` memory little will be touched, so a device may give more than it has. */
  allocate(bytes: number, sparse?: boolean): Memory;
  write(to: Address, bytes: Uint8Array): void;
  read(from: Address, bytes: number): Uint8Array;
  copy(to: Address, from: Address, bytes: number): void;
  /** Repeats a 16-bit pattern. An odd last byte gets the pattern's low half. */
  fill(to: Address, pattern: number, bytes: number): void;
  /** Compiles, through the cache, and loads. */
  load(request: BuildRequest): Module;
  /** Returns a function that writes the descriptor at host address `slot`, for a tensor's address. */
  tensorMapper(map: TensorMapSpec, dtype: Dtype, slot: number): (base: Address) => void;
  /** Makes a texture object from the driver's two descriptors. It lasts as long as the process. */
  createTexture(resource: Uint8Array, sampling: Uint8Array): bigint;
  /** With `direct`, nothing is captured: each replay makes the calls again. */
  record(enqueue: () => void, direct?: boolean): Recording;
  /** Runs analysed modules on these tensors. Only a device that `seesAccesses` has it. */
  analyse?(tensors: WatchedTensor[], options: AnalysisOptions, work: () => void): Analysis;
  /** Stops a launch that takes longer, and says where it was. Not every device can. */
  within?(seconds: number, work: () => void): void;
  /** Where threads are `orderedThreads`, runs them in the opposite order. */
  inReverse(work: () => void): void;
  /** Marks the work for a profiler that started this process. */
  profiled(work: () => void): void;
  /** Drops cache lines that a program pinned, which would otherwise survive rotating inputs. */
  unpinCache(): void;
  synchronize(): void;
  /** How another process may open this memory. Only a GPU has it. */
  share?(address: Address): { handle: string; offset: number };
  freeBytes(): number;
  clocks(): Clocks | null;
  /** The card's energy counter, where it has one. It moves in steps, some tens of milliseconds apart. */
  joules?(): number | null;
  /** The power that the card is held to. */
  readonly limitWatts?: number | null;
}
