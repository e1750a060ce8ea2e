import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseSweep } from '../dist/core/sweep.js';
import { kw, MAIN } from './support/kw.ts';
import { scaleProject } from './support/scale.ts';

const BENCH = 'bench scale.kernel.ts --warmup 0 --repeat 2';

test.each([
  ['m=1..16', { m: [1, 2, 4, 8, 16] }],
  ['m=3..20,n=5', { m: [3, 4, 8, 16, 20], n: [5] }],
  ['m=8..32:8', { m: [8, 16, 24, 32] }],
  ['m=1..20:8', { m: [1, 9, 17] }],
  ['m = 1, 2, 48, dtype=f16,bf16,', { m: [1, 2, 48], dtype: ['f16', 'bf16'] }],
  ['m=64,128,256', { m: [64, 128, 256] }],
  ['m=2^10 .. 2^11, 5', { m: [1024, 2048, 5] }],
  ['p=0.1..0.3:0.1', { p: [0.1, 0.2, 0.3] }],
])('%s', (text, values) => expect(parseSweep(text)).toEqual(values));

test('a range rises from one end to the other, at most doubling', () => {
  const size = fc.integer({ min: 1, max: 2 ** 31 });
  const holds = (a, b) => {
    const { m } = parseSweep(`m=${Math.min(a, b)}..${Math.max(a, b)}`);
    expect([m[0], m.at(-1)]).toEqual([Math.min(a, b), Math.max(a, b)]);
    expect(m.slice(1).every((own, i) => own > m[i] && own <= 2 * m[i])).toBe(true);
  };
  fc.assert(fc.property(size, size, holds), { seed: 1 });
});

test('shapes and knobs sweep together, into one table and a curve', async () => {
  const cwd = scaleProject();
  const { data } = await kw(`${BENCH} --shape n=100..200 --knob BLOCK=all --json`, { cwd });
  expect(data.swept).toEqual(['n', 'BLOCK']);
  expect(data.results.map(({ shape, knobs, status }) => [shape.n, knobs.BLOCK, status])).toEqual(
    [100, 128, 200].flatMap((n) => [128, 256, 512].map((block) => [n, block, 'ok'])),
  );
  const { stdout } = await kw(`${BENCH} --knob BLOCK=96,256`, { cwd });
  expect(stdout).toMatch(/BLOCK +variant +CPU median[\s\S]*\n +96 +simple +[█·]{50}\|\n +256 /);
});

test.each([
  ['--knob BLOCK_M=128 --knob BLOCK_N=256', 'wgmma'],
  ['--knob BLOCK_M=128 --knob BLOCK_N=256 --shape m=3000,n=5120,k=13824', 'wgmma'],
  ['--knob BLOCK_M=128 --knob BLOCK_N=256 --shape m=16', 'wgmma'],
  ['--knob STAGES=3', 'mma'],
])('%s chooses %s', async (flags, variant) => {
  const { data, json } = await kw(`spec explain gemm --tier h100 ${flags} --json`);
  expect([data.variant, json.warnings]).toEqual([variant, []]);
});

test('a killed sweep keeps what it finished', async () => {
  const cwd = scaleProject();
  const args = 'bench scale.kernel.ts --device cpu --shape n=1..900:1'.split(' ');
  const child = spawn(process.execPath, [MAIN, ...args], { cwd, stdio: 'ignore' });
  const output = join(cwd, 'artifacts');
  const saved = () =>
    existsSync(output) ? readdirSync(output).filter((name) => /^bench.*json$/.test(name)) : [];
  while (!saved().length && child.exitCode === null) await sleep(20);
  child.kill('SIGKILL');
  await once(child, 'exit');
  const { ok, data } = JSON.parse(readFileSync(join(output, saved()[0]), 'utf8'));
  expect([ok, saved().length, data.results[0].status]).toEqual([false, 1, 'ok']);
  expect((await kw('report', { cwd })).status).toBe(0);
});
