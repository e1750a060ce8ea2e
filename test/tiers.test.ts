import { tiers } from 'kernelwright';
import { expect, test } from 'vitest';
import { mostTflops, tierOfGpu } from '../dist/core/tiers.js';
import { whyImpossible } from '../dist/features/bench/ceilings.js';

test.each([
  ['NVIDIA H100 80GB HBM3', 132, 79.2, 'h100'],
  ['NVIDIA H100 NVL', 132, 93.1, 'h100-nvl'],
  ['NVIDIA H100 PCIe', 114, 79.2, 'h100-pcie'],
  ['NVIDIA H100 80GB HBM3 MIG 3g.40gb', 60, 39.5, null],
  ['NVIDIA A100-SXM4-40GB', 108, 39.4, 'a100-40gb'],
  ['NVIDIA A100-PG509-200', 108, 39.4, 'a100-40gb'],
  ['NVIDIA A100-SXM4-80GB', 108, 79.2, 'a100'],
  ['Tesla T4', 40, 14.6, 't4'],
  ['NVIDIA L4', 58, 22, 'l4'],
  ['NVIDIA L40', 142, 44.4, null],
  ['NVIDIA GeForce RTX 4090 Laptop GPU', 76, 16, null],
])('%s', (name, sms, gb, tier) => {
  expect(tierOfGpu(name, sms, gb * 2 ** 30)).toBe(tier);
});

test("no datasheet is beyond what its architecture's SMs can do", () => {
  for (const [name, { target, peaks }] of Object.entries(tiers)) {
    const share = peaks.tflops.f16 / mostTflops(target.capability, target.smCount, peaks.boostMhz);
    // GeForce cards sum in f32 at half the rate.
    expect([name, share]).toEqual([name, expect.closeTo(name.startsWith('rtx') ? 0.5 : 1, 1.5)]);
  }
});

test.each([
  [{ arch: 'sm_89', tier: 'rtx4090', smCount: 128, maxSmMhz: 2520 }, {}, 171, 500],
  [{ arch: 'sm_80', tier: 'a100', smCount: 108, maxSmMhz: 1410 }, { hasIntegers: true }, 600, 1400],
  [{ arch: 'sm_86', tier: null, smCount: 84, maxSmMhz: 1740 }, {}, 140, 300],
  [{ arch: 'sm_90', tier: 'h100', smCount: 132, maxSmMhz: 1980 }, {}, 1000, 1200],
])('on %o, a true speed stands and an impossible one does not', (info, work, fair, beyond) => {
  const judge = (tflops) =>
    whyImpossible(info, { bytes: 1, unit: 'f16', flops: tflops * 1e6, ...work }, 1, true);
  expect([judge(fair), judge(beyond)]).toEqual([null, expect.stringMatching(/beyond the card/)]);
});
