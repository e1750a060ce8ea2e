import { join } from 'node:path';
import * as kernelwright from 'kernelwright';
import { expect, test } from 'vitest';
import { COMMANDS } from '../dist/app/commands.js';
import { SCALE_CU, scaleProject } from './support/scale.ts';

const { check, gemm, openDevice, roundTo } = kernelwright;
const optionsIn = (cwd) => ({
  operator: join(cwd, 'scale.kernel.ts'),
  device: 'cpu',
  outputDir: cwd,
  noProbes: true,
});

test('every command is a function', () => {
  const names = Object.keys(COMMANDS).map((name) =>
    name === 'export'
      ? 'exportOperator'
      : name.replace(/ (\w)/, (_, letter) => letter.toUpperCase()),
  );
  expect(names.filter((name) => typeof Reflect.get(kernelwright, name) !== 'function')).toEqual([]);
});

test('a verdict is a result, and progress is reported', async () => {
  const steps = [];
  const cwd = scaleProject({}, { 'scale.cu': SCALE_CU.replace('by *', '') });
  const { ok, data, error, text } = await check({
    ...optionsIn(cwd),
    onProgress: (step) => steps.push(step),
  });
  expect([ok, error.code, data.results[0].faults[0].kind, steps]).toEqual([
    false,
    'check-failed',
    'wrong-value',
    ['check simple n=1000'],
  ]);
  expect(text).toContain('FAIL');
});

test('a signal stops a kernel that hangs', async () => {
  const cwd = scaleProject(
    {},
    { 'scale.cu': SCALE_CU.replace('if (i < n)', 'while (*(volatile float*)x != 77) {}') },
  );
  await expect(
    check({ ...optionsIn(cwd), signal: AbortSignal.timeout(4000) }),
  ).rejects.toMatchObject({ code: 'cancelled' });
});

test('unknown and ill-typed options are refused by name', async () => {
  await expect(check({ operator: 'gemm', shapes: ['m=1'] })).rejects.toThrow('"shapes"');
  await expect(check({ operator: 'gemm', seed: -1 })).rejects.toThrow('"seed"');
  await expect(check({})).rejects.toThrow('"operator"');
  expect(() => openDevice('cpu', { spec: [] })).toThrow('"spec"');
  using device = openDevice('cpu');
  const a = device.zeros([2, 2]);
  expect(() => gemm(a, a, { alfa: 2 })).toThrow('"alfa"');
});

test.each([
  ['tolerence: {}', 'tensors.x.tolerence'],
  ['tolerance: { rtoll: 1 }', 'tensors.x.tolerance.rtoll'],
  ['init: { normal: { stddev: 2 } }', 'tensors.x.init.normal.stddev'],
  ['strides: [1, 1]', 'tensors.x.strides'],
])('a tensor with %s is refused', async (field, name) => {
  const cwd = scaleProject({ x: `{ role: 'in', dtype: 'f32', shape: [n], ${field} }` });
  await expect(check(optionsIn(cwd))).rejects.toThrow(name);
});

test('roundTo takes a scalar', () => expect(roundTo('bf16', 1.01)).toBe(1.0078125));
