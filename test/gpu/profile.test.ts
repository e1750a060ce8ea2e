import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { folder, git, kw, ROOT, write } from '../support/kw.ts';

test('the naive GEMM is told to use tensor cores, and the dispatched one keeps them busy', async () => {
  const naive = (await kw('profile gemm --variant naive --shape m=1024,n=1024,k=1024 --json')).data
    .launches[0];
  expect(naive.findings.map(({ kind }) => kind)).toEqual(
    expect.arrayContaining(['idle-tensor-cores', 'uncoalesced-access']),
  );
  expect(naive.hotLines[0].file).toMatch(/naive\.cu|numeric\.cuh/);
  expect((await kw('profile gemm --json')).data.launches).toMatchObject([
    { bottleneck: 'compute' },
  ]);
});

test('lines of mma.cu are not taken for those of mma.cuh', async () => {
  const { hotLines } = (await kw('profile matvec-q4 --shape n=4096,k=2560 --json')).data
    .launches[0];
  const { file, line, code } = hotLines.find(({ file }) => file.endsWith('matvec-q4/mma.cu'));
  expect(readFileSync(file, 'utf8').split('\n')[line - 1].trim()).toContain(code.slice(0, 30));
});

test('a PyTorch script is profiled through a kernel filter', async () => {
  const script = 'import torch; torch.randn(4096, 4096, device="cuda").softmax(1)';
  const { data } = await kw([
    'profile',
    '--kernel',
    '(?i)softmax',
    '--json',
    '--',
    'python3',
    '-c',
    script,
  ]);
  expect(data.launches).toMatchObject([
    { kernel: expect.stringMatching(/softmax/i), bottleneck: expect.any(String) },
  ]);
});

test('following the advice makes the example transpose faster', async () => {
  const cwd = folder(join(ROOT, 'examples/transpose'));
  for (const args of [['init'], ['add', '.'], ['commit', '-m', 'first']]) git(cwd, ...args);
  const { data } = await kw('profile transpose.kernel.ts --json', { cwd });
  expect(data.launches[0].findings[0]).toMatchObject({
    kind: 'bank-conflicts',
    change: expect.stringMatching(/^Pad/),
  });
  write(cwd, {
    'transpose.cu': readFileSync(join(cwd, 'transpose.cu'), 'utf8').replace(
      'tile[32][32]',
      'tile[32][33]',
    ),
  });
  expect(
    (await kw('compare transpose.kernel.ts --against HEAD --json', { cwd })).data.verdict,
  ).toBe('keep');
});
