import { pick } from './errors.ts';

/** What a plan may know of the hardware. */
export interface Target {
  /** `sm_90`, `sm_80`, ... or `cpu`. */
  arch: string;
  /** Compute capability times ten. The cpu device emulates 80, unless it is given a tier. */
  capability: number;
  smCount: number;
  maxThreadsPerSm: number;
  maxBlocksPerSm: number;
  sharedBytesPerSm: number;
  sharedBytesPerBlock: number;
  l2Bytes: number;
  /** The tier this hardware is, where it is one of the named ones. */
  tier: string | null;
}

/** The units that do a kernel's arithmetic. `f16` stands for both 16-bit types on tensor cores. */
export type MathUnit = 'f32' | 'tf32' | 'f16' | 'e4m3';

/** Datasheet peaks: dense, at boost clock, accumulating in f32. */
export interface Peaks {
  gbPerS: number;
  tflops: Partial<Record<MathUnit, number>>;
  boostMhz: number;
}

export interface Tier {
  /** Matches the name that the driver reports. */
  pattern: RegExp;
  target: Target;
  peaks: Peaks;
}

const KB = 1024;

function target(tier: string, capability: number, smCount: number, smKb: number, l2Mb: number) {
  const datacenter = capability === 80 || capability === 90;
  return {
    arch: `sm_${capability}`,
    capability,
    smCount,
    maxThreadsPerSm: datacenter ? 2048 : 1536,
    maxBlocksPerSm: datacenter ? 32 : 24,
    sharedBytesPerSm: smKb * KB,
    sharedBytesPerBlock: (smKb - 1) * KB,
    l2Bytes: l2Mb * KB * KB,
    tier,
  } satisfies Target;
}

const HOPPER_TFLOPS = { f32: 67, tf32: 495, f16: 989, e4m3: 1979 };

export const TIERS: Readonly<Record<string, Tier>> = {
  h100: {
    pattern: /\bH100\b/,
    target: target('h100', 90, 132, 228, 50),
    peaks: { gbPerS: 3350, tflops: HOPPER_TFLOPS, boostMhz: 1830 },
  },
  h200: {
    pattern: /\bH200\b/,
    target: target('h200', 90, 132, 228, 60),
    peaks: { gbPerS: 4800, tflops: HOPPER_TFLOPS, boostMhz: 1830 },
  },
  a100: {
    pattern: /\bA100\b/,
    target: target('a100', 80, 108, 164, 40),
    peaks: { gbPerS: 2039, tflops: { f32: 19.5, tf32: 156, f16: 312 }, boostMhz: 1410 },
  },
  rtx4090: {
    pattern: /RTX 4090\b/,
    target: target('rtx4090', 89, 128, 100, 72),
    peaks: { gbPerS: 1008, tflops: { f32: 82.6, tf32: 82.6, f16: 165, e4m3: 330 }, boostMhz: 2520 },
  },
  rtx5060: {
    pattern: /RTX 5060\b/,
    target: target('rtx5060', 120, 30, 100, 32),
    peaks: {
      gbPerS: 448,
      tflops: { f32: 19.2, tf32: 19.2, f16: 38.4, e4m3: 76.8 },
      boostMhz: 2497,
    },
  },
};

/** Few "SMs", so that persistent and split schedules take several turns on small shapes. */
export const CPU_TARGET: Target = {
  ...target('', 80, 4, 164, 1),
  arch: 'cpu',
  tier: null,
};

export const tierNamed = (name: string): Tier => pick(TIERS, name.toLowerCase(), 'tier');

/** The cpu device with a tier's limits and architecture. */
export function cpuTarget(tier?: string): Target {
  const { arch, smCount, l2Bytes } = CPU_TARGET;
  return tier ? { ...tierNamed(tier).target, arch, smCount, l2Bytes, tier: null } : CPU_TARGET;
}

/** The SM count tells cut-down cards (PCIe, laptop, MIG slices) from the tier of the same name. */
export function tierOfGpu(name: string, smCount?: number): string | null {
  const tier = Object.values(TIERS).find(
    ({ pattern, target }) => pattern.test(name) && target.smCount === (smCount ?? target.smCount),
  );
  return tier?.target.tier ?? null;
}
