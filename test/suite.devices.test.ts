import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { operators } from 'kernelwright';
import { expect, test } from 'vitest';
import { folder, kw, onGpu } from './support/kw.ts';

const QUICK = '--warmup 1 --repeat 3 --json';

test('the smoke preset runs every operator tuned', async () => {
  const { status, data } = await kw(`suite --require-tuned ${QUICK}`);
  expect([status, new Set(data.results.map(({ operator }) => operator)).size]).toEqual([
    0,
    Object.keys(operators).length,
  ]);
  for (const row of data.results)
    expect(row).toMatchObject({
      status: 'ok',
      dispatch: 'tuned',
      chosenBy: expect.stringMatching(/heuristic|default/),
      peers: expect.any(Array),
      medianUs: expect.any(Number),
      peakBytes: expect.any(Number),
    });
});

test('a grid multiplies its lists, and writes CSV', async () => {
  const cwd = folder();
  const { data } = await kw(
    `suite logp --batch 1,2 --vocab 64,128 --length 4 --csv rows.csv ${QUICK}`,
    { cwd },
  );
  expect(data.results.map(({ shape }) => `${shape.tokens}×${shape.vocab}`)).toEqual([
    '4×64',
    '4×128',
    '8×64',
    '8×128',
  ]);
  expect(data.results[0].tokensPerS / (4e6 / data.results[0].medianUs)).toBeCloseTo(1);
  expect(readFileSync(join(cwd, 'rows.csv'), 'utf8')).toMatch(
    onGpu
      ? /^operator,shape,gpu,arch,.*,notes,joules\nlogp,"tokens=4,vocab=64,/
      : /^operator,shape,gpu,arch,.*,notes\nlogp,"tokens=4,vocab=64,/,
  );
});

test('a row out of memory is recorded, a fallback is named, and strict dispatch blocks it', async () => {
  const cwd = folder({
    'work.txt':
      'logp tokens=9000000,vocab=128256\nlinear-logp tokens=4,hidden=7,vocab=70 # unaligned\n',
  });
  const rows = ({ data }) =>
    data.results.map(({ status, dispatch, variant }) => [status, dispatch, variant]);
  const plain = await kw(`suite --file work.txt ${QUICK}`, { cwd });
  expect([plain.status, rows(plain)]).toEqual([
    0,
    [
      ['out-of-memory', 'tuned', null],
      ['ok', 'fallback', 'naive'],
    ],
  ]);
  const strict = await kw(`suite linear-logp --file work.txt --require-tuned ${QUICK}`, { cwd });
  expect([strict.status, rows(strict), strict.json.error.message]).toEqual([
    1,
    [['blocked', 'blocked', null]],
    expect.stringMatching(/multiple of 8/),
  ]);
});
