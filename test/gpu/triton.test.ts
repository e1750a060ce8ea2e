import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { failures, fixture, folder, kw } from '../support/kw.ts';
import { SCALE_CU } from '../support/scale.ts';

const cwd = folder({
  'scale.cu': SCALE_CU,
  'twice.py': readFileSync(fixture('python/twice.py')),
  'twice.kernel.ts': `export default {
    name: 'twice',
    shapes: [{ n: 1 << 24 }],
    tensors: ({ n }) => ({ x: { role: 'in', dtype: 'f32', shape: [n] }, y: { role: 'out', dtype: 'f32', shape: [n] } }),
    reference: ({ x, y }) => { for (let i = 0; i < x.length; i++) y[i] = 2 * x[i]; },
    variants: {
      triton: { python: './twice.py:right', knobs: { BLOCK: [1024, 32, 4096] } },
      cuda: { source: './scale.cu', plan: ({ n }) => [{ kernel: 'scale', grid: [Math.ceil(n / 64)], block: [64], args: ['x', 'y', 2, n] }] },
      ...Object.fromEntries(['overruns', 'short', 'raises'].map((name) => [name, { python: './twice.py:' + name }])),
    },
  };`,
});
const here = (command, flags) => kw(`${command} twice.kernel.ts ${flags} --json`, { cwd });

test("each fault of a Triton kernel's caller is a verdict", async () => {
  const { data } = await here('check', '--shape n=3000 --no-probes');
  expect(data.results.map(({ status, faults }) => faults[0]?.kind ?? status)).toEqual([
    'pass',
    'pass',
    'out-of-bounds',
    'unwritten',
    'crash',
  ]);
});

test('Triton races CUDA, at the time that it has in a graph of its own', async () => {
  const raced = await here('bench', '--variant all');
  const [triton, cuda] = raced.data.results.map(({ medianUs }) => medianUs);
  expect(failures(raced).map(([variant]) => variant)).toEqual(['overruns', 'short', 'raises']);
  const own = Number(execFileSync(process.env.KW_PYTHON ?? 'python3', ['twice.py'], { cwd }));
  console.log(`Triton ${triton} us, and ${own} us in its own graph; CUDA ${cuda} us`);
  expect(Math.abs(triton / own - 1)).toBeLessThan(0.03);
  expect(cuda).toBeGreaterThan(triton);
});

test("Triton's knobs are searched", async () => {
  const [{ best, candidates }] = (await here('tune', '--variant triton')).data.results;
  expect(candidates).toHaveLength(3);
  expect(best.knobs.BLOCK).toBeGreaterThan(32);
});

test('a Triton kernel is profiled', async () => {
  const { data, json } = await here('profile', '--variant triton');
  expect(data?.launches ?? json.error).toMatchObject([{ kernel: 'kernel', bottleneck: 'dram' }]);
});
