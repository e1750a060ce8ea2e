import { capabilitiesOf } from '../../core/capabilities.ts';
import { remember } from '../../core/collections.ts';
import { range } from '../../core/numbers.ts';
import type { Launch } from '../../core/plan.ts';
import type { Work } from '../../core/tensors.ts';
import { type MathUnit, mostTflops, TIERS } from '../../core/tiers.ts';
import type { DeviceInfo } from '../../devices/backend.ts';
import { KernelSet } from '../../devices/kernel-set.ts';
import type { Executor } from '../../runtime/executor.ts';
import { packageFile } from '../../system/paths.ts';
import { round } from './statistics.ts';

/** What this card reached in kernels that do nothing else, with the datasheet's figures beside. */
export interface Ceilings {
  gbPerS: number;
  unit: MathUnit;
  tflops: number | null;
  datasheetGbPerS: number | null;
  datasheetTflops: number | null;
}

export interface Roofline {
  bound: 'memory' | 'compute';
  /** The time that the ceilings allow. */
  floorUs: number;
  /** floorUs over the measured time. */
  pct: number;
  ceilings: Ceilings;
}

export const CEILING_SOURCE = packageFile('src/features/bench/ceilings.cu');
const READ_BYTES = 2 ** 31;
const READ_LOADS = 2;
const TURNS = 2048;
const TENSOR_UNITS = {
  f16: ['kw::bf16', 16],
  tf32: ['kw::tf32', 8],
  e4m3: ['kw::e4m3', 32],
} as const;

/** The best of a few short bursts, in microseconds a launch. */
function bestTime(executor: Executor, launch: Launch, addresses: Record<string, number>): number {
  const kernels = new KernelSet(executor.backend, CEILING_SOURCE, { [launch.kernel]: [] });
  const launches = 4;
  using recording = executor.backend.record(() => {
    for (let i = 0; i < launches; i++) kernels.run(launch, addresses);
  });
  return Math.min(...range(6).map(() => executor.watch(() => recording.time()))) / launches;
}

function measureRead(executor: Executor): number {
  const { backend, harness } = executor;
  const bytes = Math.min(READ_BYTES, 2 ** Math.floor(Math.log2(backend.freeBytes() / 2)));
  using data = backend.allocate(bytes);
  harness.fill(
    { address: data.address, dtype: 'u64', shape: [bytes / 8] },
    { kind: 'bits', a: 0, b: 0 },
    1,
  );
  const grid = [bytes / (256 * 16 * READ_LOADS)];
  const launch = { kernel: `read_only<${READ_LOADS}>`, grid, block: [256], args: ['data', 'data'] };
  return bytes / bestTime(executor, launch, { data: data.address }) / 1e3;
}

function measureUnit(executor: Executor, unit: MathUnit): number | null {
  const { target } = executor.backend;
  if (target.capability < (unit === 'e4m3' ? 89 : unit === 'f32' ? 0 : 80)) return null;
  using sink = executor.backend.allocate(4);
  const blocks = 4 * target.smCount;
  const [kernel, args, flopsPerBlock] =
    unit === 'f32'
      ? ['fma_units', ['sink', 0.999, 4 * TURNS], 256 * 16 * 2 * 4 * TURNS]
      : [
          `tensor_units<${TENSOR_UNITS[unit][0]}>`,
          ['sink', TURNS],
          2 * 2 * 64 * 128 * TENSOR_UNITS[unit][1] * TURNS,
        ];
  const us = bestTime(
    executor,
    { kernel, grid: [blocks], block: [256], args },
    { sink: sink.address },
  );
  return (blocks * flopsPerBlock) / us / 1e6;
}

const measured = new WeakMap<Executor, Map<string, number | null>>();

/** Once for each run, not stored: a figure taken while the card was shared would outlive its cause. */
function remembered(executor: Executor, name: string, measure: () => number | null): number | null {
  const value = remember(
    remember(measured, executor, () => new Map<string, number | null>()),
    name,
    measure,
  );
  return value && round(value);
}

/** null on the cpu device, whose times say nothing about a GPU. */
export function ceilingsFor(executor: Executor, work: Work): Ceilings | null {
  const { info } = executor.backend;
  if (!capabilitiesOf(info).gpuTimes) return null;
  const peaks = info.tier ? TIERS[info.tier]?.peaks : undefined;
  return {
    gbPerS: remembered(executor, 'read', () => measureRead(executor))!,
    unit: work.unit,
    tflops: work.flops
      ? remembered(executor, work.unit, () => measureUnit(executor, work.unit))
      : null,
    datasheetGbPerS: peaks?.gbPerS ?? null,
    datasheetTflops: peaks?.tflops[work.unit] ?? null,
  };
}

export function rooflineOf(work: Work, us: number, ceilings: Ceilings): Roofline {
  const memoryUs = work.bytes / ceilings.gbPerS / 1e3;
  const computeUs = work.flops && ceilings.tflops ? work.flops / ceilings.tflops / 1e6 : 0;
  const floorUs = Math.max(memoryUs, computeUs);
  const bound = computeUs > memoryUs ? 'compute' : 'memory';
  return { bound, floorUs: round(floorUs), pct: round((100 * floorUs) / us, 3), ceilings };
}

const MARGIN = 1.03;
/** Other cards run above the clock that they report. */
const [KEEPS_ITS_CLOCK, OVERBOOST] = [[80, 90, 100], 1.25];

/** Why no real kernel could have done this work in this time; null if one could. */
export function whyImpossible(
  info: DeviceInfo,
  work: Work,
  us: number,
  cold: boolean,
): string | null {
  const gbPerS = work.bytes / us / 1e3;
  if (cold && info.peakGbPerS && gbPerS > MARGIN * info.peakGbPerS) {
    return `${Math.round(gbPerS)} GB/s from cold inputs is beyond the memory's ${info.peakGbPerS} GB/s`;
  }
  const capability = Number(info.arch.slice(3));
  const mhz = Math.max(info.maxSmMhz ?? 0, TIERS[info.tier ?? '']?.peaks.boostMhz ?? 0);
  const most = mostTflops(capability, info.smCount ?? 0, mhz);
  if (!most || !work.flops) return null;
  // Any tensors may feed tensor cores, so the fastest unit that could take them sets the limit.
  const narrowing = work.hasIntegers ? 4 : work.unit === 'e4m3' ? 2 : 1;
  const peak = most * narrowing * (KEEPS_ITS_CLOCK.includes(capability) ? 1 : OVERBOOST);
  const tflops = work.flops / us / 1e6;
  return tflops > MARGIN * peak
    ? `${Math.round(tflops)} TFLOP/s is beyond the card's ${Math.round(peak)} TFLOP/s`
    : null;
}
