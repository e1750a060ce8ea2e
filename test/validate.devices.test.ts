import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { operators } from 'kernelwright';
import { expect, test } from 'vitest';
import { folder, kw, onGpu } from './support/kw.ts';

test('validate passes, and says what ran and what it does not show', async () => {
  const cwd = folder();
  const start = performance.now();
  const { status, data, json } = await kw('validate --out report.md --json', { cwd });
  if (onGpu) {
    const seconds = (performance.now() - start) / 1000;
    console.log(`${seconds} s:`, data.steps.map((step) => `${step.name} ${step.seconds}`).join());
    expect(seconds).toBeLessThan(180);
  }
  expect([status, data.steps.filter((step) => step.status !== 'pass')]).toEqual([0, []]);
  expect(new Set(data.workloads.map(({ operator }) => operator))).toEqual(
    new Set(Object.values(operators).map(({ name }) => name)),
  );
  expect(new Set(data.workloads.map(({ dispatch }) => dispatch))).toEqual(new Set(['tuned']));
  expect(json.artifact).toContain(`validate-${data.device.tier ?? data.device.kind}-`);
  const report = readFileSync(join(cwd, 'report.md'), 'utf8');
  expect(report).toMatch(
    /^## Kernelwright validation: passed.*### Hardware.*### Commands.*### What this run does not show/s,
  );
  expect(report.includes('Anything about a GPU')).toBe(!onGpu);
  expect(data.workloads.some(({ peers }) => peers.length)).toBe(onGpu);
  expect(report).toContain(onGpu ? 'no peer but cuBLAS was timed' : 'no peer was timed');
  expect((await kw(data.steps.at(-3).command.replace('kw ', ''), { cwd })).status).toBe(0);
});

test.runIf(onGpu)('the doctor runs a kernel and reads a counter', async () => {
  const { checks } = (await kw('doctor --json')).data;
  const passed = checks.filter(({ status }) => status === 'ok').map(({ id }) => id);
  expect(passed).toEqual(
    expect.arrayContaining(['driver', 'gpus', 'kernel', 'headers', 'counters']),
  );
});
