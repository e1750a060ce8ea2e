import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { gemm, openDevice } from 'kernelwright';
import { expect, test } from 'vitest';
import { combinations } from '../dist/core/collections.js';
import { Search } from '../dist/features/tune/search.js';
import { fixture, folder, kw, lacks, MAIN, write } from './support/kw.ts';
import { scaleProject, slowScale } from './support/scale.ts';
import { hasSlurm, startSlurm } from './support/slurm.ts';

const TUNE = 'tune spin.kernel.ts --timeout 1.5';
const project = () => folder(fixture('tuning'));
const statuses = ({ results }) =>
  Object.fromEntries(results[0].candidates.map(({ knobs, status }) => [knobs.WORK, status]));
const chosen = async (cwd) =>
  (await kw('spec explain spin.kernel.ts --spec tuned.yaml --json', { cwd })).data;

test('bad candidates cost one each, and the winner merges into a spec that keeps its comments', async () => {
  const cwd = project();
  write(cwd, {
    'tuned.yaml':
      '# reviewed\nversion: 1\nrules:\n  # catch-all\n  - match: { operator: spin }\n    variant: simple # plain\n',
  });
  const { status, data } = await kw(`${TUNE} --out tuned.yaml --json`, { cwd });
  expect([status, data.results[0].best.knobs, data.results[0].ruledOut]).toEqual([
    0,
    { WORK: 10 },
    1,
  ]);
  expect(statuses(data)).toEqual({
    600: 'ok',
    1: 'wrong',
    2: 'crash',
    3: 'timeout',
    10: 'ok',
    2400: 'slow',
  });
  expect(await chosen(cwd)).toMatchObject({
    knobs: { WORK: 10 },
    source: 'user',
    stale: [],
    rule: { match: { arch: 'cpu' }, tuned: { gain: expect.any(Number) } },
  });

  const again = await kw(`${TUNE} --out tuned.yaml --budget 1 --json`, { cwd });
  expect(again.data.results[0]).toMatchObject({
    incumbent: { knobs: { WORK: 10 } },
    resumed: 0,
    candidates: { length: 1 },
  });
  const text = readFileSync(join(cwd, 'tuned.yaml'), 'utf8');
  expect([text.match(/# \w+/g), text.match(/variant:/g).length]).toEqual([
    ['# reviewed', '# catch', '# plain'],
    2,
  ]);
  expect(text).toMatch(/# catch-all\n {2}- match: \{ operator: spin \}/);

  write(cwd, { 'spin.cu': `${readFileSync(join(cwd, 'spin.cu'))}// edited\n` });
  expect((await chosen(cwd)).stale).toEqual([expect.stringMatching(/source has changed/)]);
});

test('a killed run resumes with nothing lost', async () => {
  const cwd = project();
  const child = spawn(
    process.execPath,
    [MAIN, ...`${TUNE} --device cpu --out tuned.yaml`.split(' ')],
    { cwd, stdio: 'ignore' },
  );
  const journals = join(cwd, 'artifacts/tuning');
  const trials = () =>
    existsSync(journals)
      ? readdirSync(journals).flatMap((name) =>
          readFileSync(join(journals, name), 'utf8').split('\n'),
        )
      : [];
  while (trials().length < 2 && child.exitCode === null) await sleep(10);
  child.kill('SIGKILL');
  await once(child, 'exit');
  const saved = trials().length;
  const { data } = await kw(`${TUNE} --out tuned.yaml --json`, { cwd });
  expect(saved).toBeGreaterThanOrEqual(2);
  expect(data.results[0]).toMatchObject({
    resumed: saved,
    candidates: { length: 6 },
    best: { knobs: { WORK: 10 } },
  });
  expect(trials()).toEqual([]);
});

test('a repeat times only what changed, and an unlisted winner reaches the spec', async () => {
  const cwd = project();
  const run = async (flags) =>
    (await kw(`${TUNE} --out tuned.yaml ${flags} --json`, { cwd })).data.results[0];
  const first = await run('--knob WORK=600,1,200');
  expect([first.reused, first.best.knobs, (await chosen(cwd)).knobs]).toEqual([
    0,
    { WORK: 200 },
    { WORK: 200 },
  ]);
  expect(first.finalists[0]).toMatchObject({ knobs: { WORK: 200 }, gain: first.best.gain });
  expect(await run('--knob WORK=600,1,200')).toMatchObject({
    reused: 3,
    best: { medianUs: first.best.medianUs },
  });
  expect(await run('--knob WORK=600,1,200,10')).toMatchObject({
    reused: 3,
    best: { knobs: { WORK: 10 } },
  });
  expect((await run('--knob WORK=10,200 --fresh')).reused).toBe(0);
  write(cwd, { 'spin.cu': `${readFileSync(join(cwd, 'spin.cu'))}// edited\n` });
  expect((await run('--knob WORK=10,200')).reused).toBe(0);
});

test('a sweep writes ranges, from races at the sizes between', async () => {
  // SMALL is fast up to 1500 elements and slow beyond; the other is the reverse.
  const cwd = scaleProject(
    { knobs: '{ BLOCK: [256], SMALL: [1, 0] }' },
    { 'scale.cu': slowScale('((n <= 1500) == SMALL ? 1 : 1500)') },
  );
  const tune = () =>
    kw('tune scale.kernel.ts --shape n=512..4096 --out tuned.yaml --json', { cwd });
  const { data } = await tune();
  expect(data.ranges.map(({ knobs }) => knobs.SMALL)).toEqual([1, 0]);
  const spec = readFileSync(join(cwd, 'tuned.yaml'), 'utf8');
  for (const [n, SMALL] of [
    [600, 1],
    [1024, 1],
    [1200, 1],
    [1900, 0],
    [3333, 0],
  ]) {
    const explained = await kw(
      `spec explain scale.kernel.ts --spec tuned.yaml --shape n=${n} --json`,
      { cwd },
    );
    expect([n, explained.data.source, explained.data.knobs.SMALL]).toEqual([n, 'user', SMALL]);
  }
  await tune();
  expect(
    readFileSync(join(cwd, 'tuned.yaml'), 'utf8')
      .match(/name: .*/g)
      .sort(),
  ).toEqual(spec.match(/name: .*/g).sort());
  expect(
    (await kw('spec verify tuned.yaml --operator scale.kernel.ts --json', { cwd })).json.ok,
  ).toBe(true);
});

test('shards cover the space, and different GPU models never compete', async () => {
  const cwd = project();
  for (const index of [1, 2]) await kw(`${TUNE} --shard ${index}/2 --out ${index}.json`, { cwd });
  const merged = await kw('tune spin.kernel.ts --merge 1.json 2.json --out tuned.yaml --json', {
    cwd,
  });
  expect([Object.keys(statuses(merged.data)).length, (await chosen(cwd)).knobs]).toEqual([
    6,
    { WORK: 10 },
  ]);

  const mixed = await kw(
    [
      'tune',
      'spin.kernel.ts',
      '--merge',
      '1.json',
      fixture('formats/tune-shard-v1.json'),
      '--json',
    ],
    { cwd },
  );
  expect(mixed.data.results.map(({ gpu }) => gpu)).toEqual([
    merged.data.results[0].gpu,
    'Another GPU',
  ]);
  expect(mixed.json.warnings).toContainEqual(expect.stringMatching(/shard 2 of 2 is missing/));
});

test('several devices get a worker each', async () => {
  const { data } = await kw(`${TUNE} --device cpu,cpu --json`, { cwd: project() });
  expect([
    data.results.length,
    data.results[0].candidates.length,
    data.results[0].best.knobs,
  ]).toEqual([1, 6, { WORK: 10 }]);
});

test.skipIf(lacks(hasSlurm))('--slurm resubmits a lost shard and merges', async () => {
  const cwd = project();
  // The second shard dies the first time that it runs.
  const dies = `import { existsSync, writeFileSync } from 'node:fs';
    if (process.env.SLURM_ARRAY_TASK_ID === '2' && !existsSync('died')) { writeFileSync('died', ''); process.kill(process.pid, 'SIGKILL'); }\n`;
  write(cwd, { "it's.kernel.ts": dies + readFileSync(join(cwd, 'spin.kernel.ts')) });
  const slurm = await startSlurm();
  try {
    const { json, data } = await kw(
      "tune it's.kernel.ts --timeout 1.5 --device cpu --slurm --shards 2 --out tuned.yaml --json",
      { cwd, env: slurm.env },
    );
    expect([json.error, existsSync(join(cwd, 'died'))]).toEqual([undefined, true]);
    expect([Object.keys(statuses(data)).length, (await chosen(cwd)).knobs]).toEqual([
      6,
      { WORK: 10 },
    ]);
  } finally {
    slurm.stop();
  }
});

test('a real run records its shapes for the tuner', async () => {
  const cwd = folder();
  using device = openDevice('cpu', { recordShapes: join(cwd, 'shapes.txt') });
  for (const m of [8, 8, 16]) gemm(device.zeros([m, 8]), device.zeros([8, 8]));
  const { data } = await kw('tune gemm --shapes-from shapes.txt --budget 1 --json', { cwd });
  expect(data.results.map(({ shape }) => [shape.m, shape.dtype, shape.layout])).toEqual([
    [8, 'f32', 'nn'],
    [16, 'f32', 'nn'],
  ]);
});

test.each([1, 2, 3, 4, 5])(
  'with no estimates, a quarter of a smooth space finds its best (seed %i)',
  (seed) => {
    const places = [0, 0.25, 0.5, 0.75, 1];
    const points = combinations({ a: places, b: places, c: places }).map((knobs, id) => ({
      id: `${id}`,
      variant: 'v',
      knobs,
      position: Object.values(knobs),
      estimate: null,
    }));
    const cost = ({ knobs: { a, b, c } }) =>
      1 + (a - 0.75) ** 2 + 2 * (b - 0.25) ** 2 + (a * c - 0.75) ** 2;
    const search = new Search(points, seed);
    const tried = Array.from({ length: 31 }, () => {
      const point = search.next();
      search.learn(point, cost(point) / cost(points[0]));
      return cost(point);
    });
    expect(Math.min(...tried)).toBeLessThan(1.02);
  },
);
