import { execFileSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { fixture, folder, kw } from '../support/kw.ts';

const PYTHON = process.env.KW_PYTHON ?? 'python3';
const MODEL = fixture('timeline/model.py');

async function timeline(cwd, ...program) {
  const { data, json } = await kw(['profile', '--timeline', '--json', '--', ...program], { cwd });
  expect(json.error).toBeUndefined();
  return data;
}

test('a small model is limited by launches, and a graph cures it', async () => {
  const { limitedBy, timeline: found } = await timeline(
    folder(),
    PYTHON,
    MODEL,
    '128',
    '8',
    'eager',
  );
  expect([limitedBy, found.cures[0].kind]).toEqual(['launches', 'graph']);
  const stepUs = (mode) => Number(execFileSync(PYTHON, [MODEL, '128', '8', mode]));
  expect(stepUs('graph')).toBeLessThan(stepUs('eager') / 1.5);
});

test('a large model is limited by kernels, and its shapes go to the benchmark', async () => {
  const cwd = folder();
  const { limitedBy, timeline: found } = await timeline(
    cwd,
    PYTHON,
    MODEL,
    '4096',
    '4096',
    'eager',
  );
  expect([limitedBy, found.operators[0].builtIn.shape.m]).toEqual(['kernels', 4096]);
  const { command } = found.cures.find(({ kind }) => kind === 'product');
  const { data } = await kw([...command, '--repeat', '60', '--json'], { cwd });
  expect(data.savings.shapes).toMatchObject([{ against: 'cublas', savedUs: expect.any(Number) }]);
});

test('any other program is recorded through CUPTI', async () => {
  const cwd = folder({
    'a.cu': `__global__ void tick(int* p) { ++*p; }
int main() {
  int *p, host;
  cudaMalloc(&p, 4);
  for (int i = 0; i < 500; ++i) tick<<<1, 1>>>(p), cudaMemcpy(&host, p, 4, cudaMemcpyDeviceToHost);
}`,
  });
  execFileSync('nvcc', ['-arch=native', 'a.cu', '-o', 'a'], { cwd });
  const { kernels, limitedBy, timeline: found } = await timeline(cwd, './a');
  expect([kernels[0].kernel, kernels[0].launches, limitedBy, found.cures[0].kind]).toEqual([
    'tick(int*)',
    500,
    'host',
    'synchronisation',
  ]);
});
