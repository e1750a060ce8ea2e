import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { openDevice, operators, tiers } from 'kernelwright';
import { expect, test } from 'vitest';
import { resolveShape } from '../dist/core/shape.js';
import { verifySpec } from '../dist/features/spec/verify.js';
import { mismatchOf, parseSpec } from '../dist/runtime/dispatch/specs.js';
import { publishedSchemas } from '../scripts/schemas.mjs';
import { fixture, folder, kw, ROOT, write } from './support/kw.ts';

const V1 = fixture('formats/spec-v1.yaml');
const explain = async (flags, options) =>
  (await kw(`spec explain gemm --tier h100 ${flags} --json`, options)).data;
const only = (variant, more = '') =>
  `version: 1\nrules:\n  - { name: ${variant}, variant: ${variant}${more} }\n`;

test('the first matching rule wins, and earlier ones say why they did not', async () => {
  expect(await explain(`--spec ${V1} --shape m=2048`)).toMatchObject({
    variant: 'wgmma',
    knobs: { BLOCK_M: 128, BLOCK_N: 256 },
    source: 'user',
    rule: { name: 'llama-mlp', line: 3 },
  });
  expect(await explain(`--spec ${V1} --shape m=100`)).toMatchObject({
    variant: 'mma',
    passedOver: [{ name: 'llama-mlp', reason: 'm is 100, not at least 2048' }],
  });
});

test('flags come before KW_SPECS, then the shipped rules, then the heuristic', async () => {
  const cwd = folder({
    'a.yaml': only('mma'),
    'b.json': JSON.stringify({ version: 1, rules: [{ variant: 'naive' }] }),
  });
  const env = { KW_SPECS: 'b.json' };
  expect((await explain('--spec a.yaml', { cwd, env })).variant).toBe('mma');
  expect((await explain('--shape m=4096', { cwd, env })).variant).toBe('naive');
  expect((await explain('--shape m=1024,n=1024,k=1024')).source).toBe('default');
  expect((await explain('--shape m=1024,n=1024,k=1024,bias=true')).source).toBe('heuristic');
  expect((await explain('--shape m=1024,n=1024,k=1024 --no-default-specs')).source).toBe(
    'heuristic',
  );
  expect((await kw('spec explain gemm --tier a100')).stdout).toMatch(
    /no shipped rule in force was measured on a100/,
  );
  await explain('--spec a.yaml --dump-specs linked', { cwd, env });
  expect((await explain('--spec linked/linked.yaml', { cwd })).rule.name).toBe('mma');
  expect((await kw('spec explain gemm --spec a.yaml --dump-specs -', { cwd })).stdout).toMatch(
    /# user: a\.yaml:3/,
  );
  using device = openDevice('cpu', { specs: [join(cwd, 'b.json')] });
  expect(device.explain('gemm', {})).toMatchObject({ variant: 'naive', source: 'user' });
});

test('a rule that cannot run is passed over with a warning, which strict dispatch refuses', async () => {
  const cwd = folder({ 'a.yaml': only('wgmma', ', match: { operator: gemm }') });
  const command = 'bench gemm --shape m=8,n=8,k=8 --spec a.yaml --json';
  const { json, data } = await kw(command, { cwd });
  expect([json.warnings[0], data.results[0].dispatch.kind]).toEqual([
    expect.stringMatching(/Passed over rule wgmma \(a\.yaml:3\).*needs sm_90/),
    'fallback',
  ]);
  expect((await kw(`${command} --require-tuned`, { cwd })).status).toBe(1);
});

test('verify reports each kind of problem by line', async () => {
  const cwd = folder({
    'bad.yaml': `version: 1
rules:
  - match: { operator: gemv }
    variant: mma
  - match: { operator: gemm, m: { min: 64 } }
    variant: fastest
  - match: { operator: gemm, m: 128, dtype: fp16, rows: 1 }
    variant: mma
    knobs:
      STAGES: 99
      WARPS: 4
`,
    'typo.yaml': 'version: 1\nrules:\n  - variant: mma\n    knob: {}\n',
    'broken.yaml': 'version: 1\nrules: [\n',
    'future.yaml': 'version: 2\nrules: []\n',
  });
  const { status, data } = await kw('spec verify bad.yaml --json', { cwd });
  expect([status, data.problems.map(({ line, kind }) => `${line} ${kind}`)]).toEqual([
    2,
    [
      '3 unknown-operator',
      '6 unknown-variant',
      '7 illegal-value',
      '7 unknown-key',
      '10 illegal-value',
      '11 unknown-knob',
      '7 shadowed',
    ],
  ]);
  for (const [file, message] of [
    ['typo', /typo\.yaml:4: .*knob/],
    ['broken', /broken\.yaml:3/],
    ['future', /newer Kernelwright/],
  ]) {
    expect((await kw(`bench gemm --spec ${file}.yaml --json`, { cwd })).json.error.message).toMatch(
      message,
    );
  }
});

test('a rule called shadowed never wins', () => {
  const cwd = folder();
  const size = fc.constantFrom(8, 16, 24, 32);
  const condition = fc.oneof(
    size,
    fc.array(size, { minLength: 1 }),
    fc.record({ min: size, max: size, multipleOf: size }, { requiredKeys: [] }),
  );
  const rule = fc.record({
    match: fc.record({ m: condition, batch: condition }, { requiredKeys: [] }),
    exact: fc.boolean(),
    variant: fc.constant('mma'),
  });
  let shadowed = 0;
  fc.assert(
    fc.property(rule, rule, (...rules) => {
      write(cwd, { 'spec.json': JSON.stringify({ version: 1, rules }) });
      const spec = parseSpec(join(cwd, 'spec.json'), 'user');
      if (!verifySpec(spec, [operators.gemm], []).some(({ kind }) => kind === 'shadowed')) return;
      shadowed++;
      for (const m of [1, 8, 16, 24, 32, 48, 96]) {
        for (const batch of [1, 8, 16, 24, 32, 96]) {
          const [first, second] = spec.rules.map(
            (own) =>
              !mismatchOf(
                own,
                operators.gemm,
                resolveShape(operators.gemm, { m, batch }),
                tiers.h100.target,
              ),
          );
          expect(first || !second).toBe(true);
        }
      }
    }),
    { seed: 5, numRuns: 400 },
  );
  expect(shadowed).toBeGreaterThan(10);
});

test('the shipped specs are sound, and the published schemas current', async () => {
  const specs = readdirSync(join(ROOT, 'specs')).map((name) => join(ROOT, 'specs', name));
  const { data } = await kw(['spec', 'verify', ...specs, '--json']);
  expect([specs.length, data.problems.filter(({ kind }) => kind !== 'stale')]).toEqual([1, []]);
  for (const [path, schema] of Object.entries(publishedSchemas()))
    expect(JSON.parse(readFileSync(join(ROOT, path), 'utf8'))).toEqual(schema);
});
