import { execFileSync, spawnSync } from 'node:child_process';
import {
  closeSync,
  constants,
  lstatSync,
  openSync,
  readdirSync,
  readFileSync,
  symlinkSync,
} from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { fixture, folder, kw, MAIN } from './support/kw.ts';
import { scaleProject } from './support/scale.ts';

const read = (...parts) => readFileSync(join(...parts), 'utf8');
const SPEC = read(fixture('formats/spec-v1.yaml'));
const LEDGER = read(fixture('formats/ledger.jsonl'));
const REPORT = ['report', fixture('formats/artifacts-v1'), '--out'];

test('a short write fails, and leaves the old file', () => {
  const cwd = folder({ 'old.html': '<!doctype html>old' });
  const { status } = spawnSync(
    'bash',
    ['-c', 'ulimit -f 1; exec "$@"', '-', process.execPath, MAIN, ...REPORT, 'old.html'],
    { cwd },
  );
  expect([status, read(cwd, 'old.html'), readdirSync(cwd)]).toEqual([
    3,
    '<!doctype html>old',
    ['old.html'],
  ]);
});

test.each([
  ['tune scale.kernel.ts --shard 1/2 --out', SPEC],
  ['tune scale.kernel.ts --out', LEDGER],
  ['compare scale.kernel.ts --against simple --note hi --ledger', SPEC],
  ['check scale.kernel.ts --junit', SPEC],
  ['report --out', LEDGER],
  ['diff a b --csv', 'int main() {}\n'],
  ['validate --out', SPEC],
])('%s refuses another kind of file', async (line, content) => {
  const cwd = scaleProject({}, { precious: content });
  const { status, json } = await kw(`${line} precious --json`, { cwd });
  expect([status, json.error.message, read(cwd, 'precious')]).toEqual([
    2,
    expect.stringContaining('unchanged'),
    content,
  ]);
});

test('links and pipes are written through, and a pipe is no ledger', async () => {
  const cwd = scaleProject();
  symlinkSync('elsewhere/page.html', join(cwd, 'link.html'));
  expect((await kw([...REPORT, 'link.html'], { cwd })).status).toBe(0);
  expect([
    lstatSync(join(cwd, 'link.html')).isSymbolicLink(),
    read(cwd, 'elsewhere/page.html'),
  ]).toEqual([true, expect.stringContaining('<html')]);

  execFileSync('mkfifo', [join(cwd, 'pipe')]);
  const reader = openSync(join(cwd, 'pipe'), constants.O_RDONLY | constants.O_NONBLOCK);
  expect((await kw('check scale.kernel.ts --no-probes --junit pipe', { cwd })).status).toBe(0);
  expect(readFileSync(reader, 'utf8')).toContain('<testsuites');
  closeSync(reader);
  expect(
    (await kw('compare scale.kernel.ts --against simple --note hi --ledger pipe', { cwd })).status,
  ).toBe(2);
  expect(lstatSync(join(cwd, 'pipe')).isFIFO()).toBe(true);
});

test('tuning leaves alone the 120 rules that share an alias with its own', async () => {
  const rule = (n, knobs) =>
    `  - name: n${n}\n    match: { operator: scale, arch: cpu, n: ${n} }\n    exact: true\n    variant: simple\n    knobs: ${knobs}\n`;
  const others = Array.from({ length: 120 }, (_, i) => rule(i + 1, '*shared'));
  const cwd = scaleProject(
    { knobs: '{ BLOCK: [256] }' },
    {
      'tuned.yaml': `version: 1\nrules:\n${rule(1000, '&shared { BLOCK: 64 }')}${others.join('')}`,
    },
  );
  const { json } = await kw('tune scale.kernel.ts --out tuned.yaml --json', { cwd });
  expect(json.error).toBeUndefined();
  const { rules } = parse(read(cwd, 'tuned.yaml'), { maxAliasCount: -1 });
  expect(rules.map(({ match, knobs }) => [match.n === 1000, knobs.BLOCK]).sort()).toEqual([
    ...Array(120).fill([false, 64]),
    [true, 256],
  ]);
});

test('spec verify takes time in proportion to the rules', async () => {
  const seconds = async (count) => {
    const rules = Array.from(
      { length: count },
      (_, i) =>
        `  - { name: r${i}, match: { operator: gemm, tier: h100, dtype: bf16, m: ${i + 1} }, exact: true, variant: mma }\n`,
    );
    const cwd = folder({ 'big.yaml': `version: 1\nrules:\n${rules.join('')}` });
    const start = performance.now();
    expect((await kw('spec verify big.yaml', { cwd })).status).toBe(0);
    return (performance.now() - start) / 1000;
  };
  const [few, many] = [await seconds(300), await seconds(3000)];
  console.log(`spec verify: ${few.toFixed(1)} s for 300 rules, ${many.toFixed(1)} s for 3000`);
  expect(many / few).toBeLessThan(9);
});

test('report takes a ledger of 200,000 entries', async () => {
  const cwd = folder({ 'ledger.jsonl': `${LEDGER.trim()}\n`.repeat(200_000) });
  expect((await kw('report ledger.jsonl --json', { cwd })).data.ledgerEntries).toBe(200_000);
});
