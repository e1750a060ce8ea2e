import { existsSync, readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { fixture, folder, git, kw, write } from './support/kw.ts';
import { SCALE_CU, scaleDeclaration, scaleProject, slowScale } from './support/scale.ts';

function repository(source) {
  const cwd = scaleProject({ n: 4000 }, { 'scale.cu': source });
  git(cwd, 'init');
  git(cwd, 'add', '.');
  git(cwd, 'commit', '-m', 'first');
  return cwd;
}
const compare = (cwd, against = 'HEAD') =>
  kw(['compare', 'scale.kernel.ts', '--against', against, '--json'], { cwd });

describe('against a revision', () => {
  test.each([
    ['faster', slowScale(400), SCALE_CU, 'keep', 0],
    ['slower', SCALE_CU, slowScale(400), 'revert', 1],
    ['wrong', slowScale(400), SCALE_CU.replace('by * x', 'x'), 'revert', 1],
    ['crashing', SCALE_CU, SCALE_CU.replace('y[i]', 'y[size_t(n) << 30]'), 'revert', 1],
    ['mended', SCALE_CU.replace('by * x', 'x'), SCALE_CU, 'keep', 0],
  ])('a %s kernel', async (_, before, after, verdict, status) => {
    const cwd = repository(before);
    write(cwd, { 'scale.cu': after });
    const run = await compare(cwd);
    expect([run.data?.verdict ?? run.json.error, run.status]).toEqual([verdict, status]);
    expect(git(cwd, 'status', '--porcelain').toString()).toBe(' M scale.cu\n');
  });

  test('a moved standard is flagged, and earns no keep', async () => {
    const cwd = repository(slowScale(400));
    write(cwd, {
      'scale.cu': SCALE_CU.replace('by * x', 'x'),
      'scale.kernel.ts': scaleDeclaration({
        n: 4000,
        reference: '({ x, y }) => y.set(x)',
        more: 'tolerance: { rtol: 0.01 },',
      }),
    });
    const { data } = await compare(cwd);
    expect(data.flags).toEqual(
      expect.arrayContaining(['the tolerance has changed', 'the reference has changed']),
    );
    expect(data.verdict).toBe('inconclusive');
  });

  test('only the variants that changed are raced, on every shape', async () => {
    const cwd = repository(SCALE_CU);
    const two = `import base from './scale.kernel.ts';
      const { simple } = base.variants;
      export default { ...base, variants: { simple, other: { ...simple, source: './other.cu' } } };`;
    write(cwd, { 'two.kernel.ts': two, 'other.cu': SCALE_CU });
    git(cwd, 'add', '.');
    git(cwd, 'commit', '-m', 'second');
    const run = (flags) => kw(`compare two.kernel.ts --against HEAD ${flags} --json`, { cwd });
    const rows = ({ data }) =>
      data.results.map(({ candidate, shape, verdict }) => [candidate.variant, shape.n, verdict]);

    const unedited = await run('--note nothing');
    expect([unedited.status, unedited.data.results[0].speedup]).toEqual([0, null]);
    expect(existsSync(`${cwd}/artifacts/ledger.jsonl`)).toBe(false);

    write(cwd, { 'other.cu': slowScale(20000) });
    const edited = await run('--shape n=2048..4096 --warmup 0 --repeat 1');
    expect([edited.status, rows(edited)]).toEqual([
      1,
      [
        ['other', 2048, 'revert'],
        ['other', 4096, 'revert'],
      ],
    ]);
    const all = await run('--variant all --repeat 1');
    expect(rows(all).map(([variant]) => variant)).toEqual(['simple', 'other']);
  });

  test('an unknown revision is refused', async () => {
    expect((await compare(repository(SCALE_CU), 'nope')).json.error.message).toMatch(
      /not a variant of scale, nor a git revision/,
    );
  });
});

describe('saved runs', () => {
  const saved = fixture('formats/bench-v1.json');
  const edited = (edit) => {
    const run = JSON.parse(readFileSync(saved, 'utf8'));
    edit(run.data);
    return kw(['compare', saved, 'after.json', '--json'], {
      cwd: folder({ 'after.json': JSON.stringify(run) }),
    });
  };
  const scaled = (by) => (data) => {
    for (const row of data.results)
      Object.assign(row, {
        medianUs: row.medianUs * by,
        samplesUs: row.samplesUs.map((us) => us * by),
      });
  };

  test.each([
    [1, 'inconclusive', 0],
    [1.5, 'revert', 1],
    [0.6, 'keep', 0],
  ])('times × %d: %s', async (by, verdict, status) => {
    const run = await edited(scaled(by));
    expect([run.data.verdict, run.status]).toEqual([verdict, status]);
  });

  test('two GPUs compare by their shares of the roofline', async () => {
    const on = (name, by, pct) => {
      const run = JSON.parse(readFileSync(saved, 'utf8'));
      scaled(by)(run.data);
      run.data.device.name = name;
      for (const row of run.data.results) row.roofline = { pct };
      return JSON.stringify(run);
    };
    const cwd = folder({ 'a.json': on('Slow GPU', 1, 80), 'b.json': on('Fast GPU', 0.5, 40) });
    const { status, data, json } = await kw('compare a.json b.json --json', { cwd });
    expect([status, data.basis, data.results[0].speedup.value]).toEqual([1, 'roofline', 0.5]);
    expect(json.warnings).toEqual([expect.stringMatching(/two GPUs.*roofline/)]);
  });

  test('a run by the earlier method still compares, with a warning', async () => {
    const { status, json } = await edited((data) =>
      Object.assign(data, { method: 'graph-events-sustained@1' }),
    );
    expect([status, json.warnings]).toEqual([0, [expect.stringMatching(/short turns/)]]);
  });

  test.each([
    [(data) => Object.assign(data.device, { name: 'Another GPU' }), /GPU .* against Another GPU/],
    [(data) => Object.assign(data, { cache: 'hot' }), /cache cold against hot/],
    [(data) => Object.assign(data, { method: 'wall-clock@1' }), /timing method/],
  ])('drift is refused by name', async (edit, message) => {
    const { status, json } = await edited(edit);
    expect([status, json.error.code, json.error.message]).toEqual([
      2,
      'not-comparable',
      expect.stringMatching(message),
    ]);
  });
});
