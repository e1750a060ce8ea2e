import type { Dtype } from '../core/dtypes.ts';
import type { Launch, TensorMapSpec } from '../core/plan.ts';
import type { Target } from '../core/tiers.ts';
import type { Build, BuildRequest } from './compile/build.ts';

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

export interface Module {
  build: Build;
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
  /** Replays, waits, and gives the device time in microseconds. */
  time(): number;
}

/** What runs plans. All work goes to one stream, in order; `read` and `write` wait for it. */
export interface Backend extends Disposable {
  readonly info: DeviceInfo;
  readonly target: Target;
  /** At least 256-byte aligned. */
  allocate(bytes: number): Memory;
  write(to: Address, bytes: Uint8Array): void;
  read(from: Address, bytes: number): Uint8Array;
  copy(to: Address, from: Address, bytes: number): void;
  /** Repeats a 16-bit pattern. An odd last byte gets the pattern's low half. */
  fill(to: Address, pattern: number, bytes: number): void;
  /** Compiles, through the cache, and loads. */
  load(request: BuildRequest): Module;
  /** Returns a function that writes the descriptor at host address `slot`, for a tensor's address. */
  tensorMapper(map: TensorMapSpec, dtype: Dtype, slot: number): (base: Address) => void;
  record(enqueue: () => void): Recording;
  synchronize(): void;
  freeBytes(): number;
  clocks(): Clocks | null;
}
