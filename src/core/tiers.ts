import { mapValues } from './collections.ts';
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
  memoryGb?: number;
  target: Target;
  peaks: Peaks;
}

const KB = 1024;

/** By compute capability: an SM's most threads and blocks, its shared memory in KB, and its most 16-bit flops a clock. */
const ARCHITECTURES: Record<number, [threads: number, blocks: number, kb: number, flops: number]> =
  {
    75: [1024, 16, 64, 1024],
    80: [2048, 32, 164, 2048],
    86: [1536, 16, 100, 1024],
    87: [1536, 16, 164, 2048],
    89: [1536, 24, 100, 1024],
    90: [2048, 32, 228, 4096],
    100: [2048, 32, 228, 8192],
    120: [1536, 24, 100, 1024],
  };

function target(tier: string, capability: number, smCount: number, l2Mb: number): Target {
  const [maxThreadsPerSm, maxBlocksPerSm, kb] = ARCHITECTURES[capability]!;
  return {
    arch: `sm_${capability}`,
    capability,
    smCount,
    maxThreadsPerSm,
    maxBlocksPerSm,
    sharedBytesPerSm: kb * KB,
    // From sm_80, the driver keeps 1 KB of each block's.
    sharedBytesPerBlock: (kb - Number(capability >= 80)) * KB,
    l2Bytes: l2Mb * KB * KB,
    tier,
  };
}

type Row = [
  pattern: RegExp,
  capability: number,
  sms: number,
  l2Mb: number,
  memoryGb: number,
  gbPerS: number,
  boostMhz: number,
  tflops: Peaks['tflops'],
];

const HOPPER_TFLOPS = { f32: 67, tf32: 495, f16: 989, e4m3: 1979 };
const A100_TFLOPS = { f32: 19.5, tf32: 156, f16: 312 };

// biome-ignore format: a table
const ROWS: Record<string, Row> = {
  h100:        [/\bH100\b(?! (NVL|PCIe))/,  90, 132,  50,  80, 3350, 1830, HOPPER_TFLOPS],
  h200:        [/\bH200\b(?! NVL)/,         90, 132,  60, 141, 4800, 1830, HOPPER_TFLOPS],
  a100:        [/\bA100\b(?!.*40GB)/,       80, 108,  40,  80, 2039, 1410, A100_TFLOPS],
  rtx4090:     [/RTX 4090\b/,               89, 128,  72,  24, 1008, 2520, { f32: 82.6, tf32: 82.6, f16: 165, e4m3: 330 }],
  rtx5060:     [/RTX 5060\b/,              120,  30,  32,   8,  448, 2497, { f32: 19.2, tf32: 19.2, f16: 38.4, e4m3: 76.8 }],
  t4:          [/\bT4G?\b/,                 75,  40,   4,  16,  320, 1590, { f32: 8.1, f16: 65 }],
  l4:          [/\bL4\b/,                   89,  58,  48,  24,  300, 2040, { f32: 30.3, tf32: 60, f16: 121, e4m3: 242 }],
  l40s:        [/\bL40S\b/,                 89, 142,  96,  48,  864, 2520, { f32: 91.6, tf32: 183, f16: 362, e4m3: 733 }],
  'a100-40gb': [/\bA100\b(?!.*80GB)/,       80, 108,  40,  40, 1555, 1410, A100_TFLOPS],
  'h100-pcie': [/\bH100 PCIe\b/,            90, 114,  50,  80, 2000, 1620, { f32: 51, tf32: 378, f16: 756, e4m3: 1513 }],
  'h100-nvl':  [/\bH100 NVL\b/,             90, 132,  60,  94, 3900, 1545, { f32: 60, tf32: 417, f16: 835, e4m3: 1671 }],
  rtx3090:     [/RTX 3090\b(?! Ti)/,        86,  82,   6,  24,  936, 1695, { f32: 35.6, tf32: 35.6, f16: 71 }],
  rtx5090:     [/RTX 5090\b/,              120, 170,  96,  32, 1792, 2407, { f32: 104.8, tf32: 104.8, f16: 209.5, e4m3: 419 }],
  b200:        [/\bB200\b/,                100, 148, 126, 180, 7700, 1856, { f32: 75, tf32: 1100, f16: 2250, e4m3: 4500 }],
};

export const TIERS: Readonly<Record<string, Tier>> = mapValues(
  ROWS,
  ([pattern, capability, sms, l2Mb, memoryGb, gbPerS, boostMhz, tflops], name) => ({
    pattern,
    memoryGb,
    target: target(name, capability, sms, l2Mb),
    peaks: { gbPerS, tflops, boostMhz },
  }),
);

/** The most that any card of this make could do in 16 bits, summing in 16 bits too. null for an unknown architecture. */
export function mostTflops(capability: number, smCount: number, mhz: number): number | null {
  const flops = ARCHITECTURES[capability]?.[3];
  return flops ? (flops * smCount * mhz) / 1e6 : null;
}

/** Few "SMs", so that persistent and split schedules take several turns on small shapes. */
export const CPU_TARGET: Target = {
  ...target('', 80, 4, 1),
  arch: 'cpu',
  tier: null,
};

export const tierNamed = (name: string): Tier => pick(TIERS, name.toLowerCase(), 'tier');

/** The cpu device with a tier's limits and architecture. */
export function cpuTarget(tier?: string): Target {
  const { arch, smCount, l2Bytes } = CPU_TARGET;
  return tier ? { ...tierNamed(tier).target, arch, smCount, l2Bytes, tier: null } : CPU_TARGET;
}

/** The SM count and the memory, where known, tell a cut-down card or a MIG slice from the tier of the same name. */
export function tierOfGpu(
  name: string,
  smCount?: number | null,
  memoryBytes?: number | null,
): string | null {
  const tier = Object.values(TIERS).find(
    ({ pattern, target, memoryGb }) =>
      pattern.test(name) &&
      target.smCount === (smCount ?? target.smCount) &&
      (!memoryBytes || Math.abs(memoryBytes / 2 ** 30 / memoryGb! - 1) < 0.25),
  );
  return tier?.target.tier ?? null;
}
