import { cpSync, existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { diffTraces } from '../dist/features/trace/divergence.js';
import { openTrace } from '../dist/features/trace/open.js';
import { codePinLog, counting, pointer, scalar, struct } from './support/codepin.ts';
import { fixture, folder, kw, lacks, PUBLIC_SAMPLES, write } from './support/kw.ts';

const textOf = (log) => (Array.isArray(log) ? codePinLog(log) : log);

async function diff(a, b, flags = '', files = {}) {
  const cwd = folder({ 'a.json': textOf(a), 'b.json': textOf(b), ...files });
  return { cwd, ...(await kw(`diff a.json b.json --json ${flags}`.trim(), { cwd })) };
}
const first = async (...args) => (await diff(...args)).data.firstDivergence;

/** out = f(in), with these values of each. */
const mapping = (input, output, more = {}) => ({
  before: {
    d_a: pointer(input, '0x10'),
    d_out: pointer(
      output.map(() => 0),
      '0x20',
    ),
    ...more,
  },
  after: { d_out: pointer(output, '0x20') },
});
const good = [mapping([1, 2], [2, 4])];

describe('causes', () => {
  test('a short copy is an input, with its versions', async () => {
    const { status, data } = await diff(good, [mapping([1, 0], [2, 0])]);
    expect([status, data.a.peakBytes]).toEqual([1, 600]);
    expect(data.firstDivergence).toMatchObject({
      launch: 0,
      kernel: 'k',
      location: '/src/a.cu:20',
      cause: 'input',
      argument: 'd_a',
      version: 'd_a:V0',
      difference: { count: 1, maxAbs: 2, worst: { at: '[1]', a: '2', b: '0' } },
      outputs: [{ version: 'd_out:V1' }],
    });
  });

  test('uninitialised output is a warning, and does not hide a faulty kernel', async () => {
    const dirty = { d_out: pointer([7, 8, 9], '0x20') };
    const clean = [mapping([1], [2, 4, 6])];
    const { status, data } = await diff(clean, [mapping([1], [2, 4, 6], dirty)]);
    expect([status, data.firstDivergence, data.harmless[0].argument]).toEqual([0, null, 'd_out']);
    expect(await first(clean, [mapping([1], [2, 4, 5], dirty)])).toMatchObject({
      cause: 'kernel',
      argument: 'd_out',
    });
  });

  test('every repeat of an ID is compared, and heirs are not roots', async () => {
    const { data } = await diff(counting(50), counting(50, 7));
    expect(data.firstDivergence).toMatchObject({
      launch: 7,
      cause: 'kernel',
      version: 'x:V8',
      heirs: 42,
    });
    expect(data.graph.filter(({ kind }) => kind === 'fold')).toMatchObject([
      { first: 1, last: 5, repeats: 5, statuses: { match: 5 } },
      { first: 10, last: 48, statuses: { inherited: 39 } },
    ]);
  });

  test('a launch or a variable that either side lacks is reported', async () => {
    const extra = counting(6).toSpliced(3, 0, {
      kernel: 'step',
      before: { x: pointer([9, 9], '0x30', 'int') },
    });
    expect(await first(counting(6), extra)).toMatchObject({
      launchA: null,
      launchB: 3,
      cause: 'path',
    });
    expect(await first(extra, counting(6))).toMatchObject({
      launchA: 3,
      launchB: null,
      cause: 'path',
    });
    const more = [mapping([1, 2], [2, 4], { n: scalar(2, 'int') })];
    expect(await first(more, good)).toMatchObject({
      argument: 'n',
      difference: { note: 'only A has it' },
    });
  });

  test('renamed kernels pair by their buffers', async () => {
    expect(await first(counting(5), counting(5, 5, ['ported']))).toBeNull();
    expect(await first(counting(5), counting(5, 2, ['ported']))).toMatchObject({
      launch: 2,
      cause: 'kernel',
      notes: ['B ran ported in its place'],
    });
  });

  test('whatever is inserted, every original launch finds its partner', async () => {
    const cwd = folder();
    const insertions = fc.array(fc.tuple(fc.nat(30), fc.constantFrom('a', 'b', 'new')), {
      maxLength: 5,
    });
    await fc.assert(
      fc.asyncProperty(insertions, async (places) => {
        const original = counting(30, 30, ['a', 'b', 'b']);
        const longer = places.reduce(
          (list, [at, kernel]) =>
            list.toSpliced(at, 0, { kernel, before: { x: pointer([-1, -1], '0x99', 'int') } }),
          original,
        );
        write(cwd, { a: codePinLog(original), b: codePinLog(longer) });
        const { rows } = diffTraces(
          await openTrace(join(cwd, 'a')),
          await openTrace(join(cwd, 'b')),
          { limit: 1 },
        );
        expect(rows.filter(({ a }) => a).map(({ status }) => status)).toEqual(
          Array(30).fill('match'),
        );
      }),
      { seed: 1, numRuns: 40 },
    );
  });
});

describe('logs as CodePin writes them', () => {
  const special = (last) => [mapping([1], ['nan', '-nan(ind)', 'inf', last])];
  const nested = (g) => [
    {
      before: { p: pointer([0], '0x10') },
      after: {
        p: pointer(
          [
            struct('P', {
              x: scalar(1),
              colour: struct('C', { r: scalar(1, 'int'), g: scalar(g, 'int') }),
            }),
          ],
          '0x10',
        ),
      },
    },
  ];

  test('bare nan and inf, structs, raw chars and long integers', async () => {
    expect(await first(special('-inf'), special('-inf'))).toBeNull();
    expect((await first(special('-inf'), special('nan'))).difference).toMatchObject({
      count: 1,
      worst: { a: '-Infinity', b: 'NaN' },
    });
    expect((await first(nested(2), nested(3))).difference.worst.at).toBe('[0].colour.g');
    const typed = (type, values) => [
      { before: { c: pointer([0], '0x10') }, after: { c: pointer(values, '0x10', type) } },
    ];
    expect(
      (await first(typed('char', [...'] ",\na']), typed('char', [...'] ",\nb']))).difference,
    ).toMatchObject({ count: 1, of: 6 });
    expect(
      await first(typed('long', ['9007199254740993']), typed('long', ['9007199254740992'])),
    ).not.toBeNull();
  });

  test.each([
    ['CR CR LF', (text) => text.replaceAll('\n', '\r\r\n')],
    ['UTF-16', (text) => Buffer.from(`\ufeff${text}`, 'utf16le')],
    ['gzip', gzipSync],
    ['other output around it', (text) => `[info] starting\n${text}done\n`],
  ])('a Windows path, with %s', async (_, save) => {
    const log = (launches) => save(codePinLog(launches, { file: String.raw`C:\Users\new\a.cu` }));
    expect(
      await first(log(counting(3, 3, ['ns::k'])), log(counting(3, 1, ['ns::k']))),
    ).toMatchObject({
      launch: 1,
      kernel: 'ns::k',
      location: String.raw`C:\Users\new\a.cu:20`,
    });
  });

  test('a pointer passed twice has no data the second time', async () => {
    const twice = (launches) =>
      launches.map((launch) => ({
        ...launch,
        before: { ...launch.before, same: { Type: '"Pointer"', Address: '"0x10"', Data: '' } },
      }));
    const { data } = await diff(twice(counting(2)), twice(counting(2, 1)));
    expect([data.firstDivergence.launch, data.unseen]).toEqual([1, []]);
  });

  test('a cut log gives its whole launches', async () => {
    const { data, json } = await diff(counting(4), codePinLog(counting(4, 1)).slice(0, -60));
    expect([data.firstDivergence.launch, data.b.launches, data.b.cut]).toEqual([
      1,
      3,
      { kernel: 'step' },
    ]);
    expect(json.warnings[0]).toMatch(/cut off/);
  });

  test('values that were never written, and samples, are not counted as equal', async () => {
    const opaque = {
      v: {
        Type: '"float4"',
        Data: {
          Data: '"CODEPIN:ERROR:1: Unable to find the corresponding serialization function."',
        },
      },
    };
    const log = (percent) => codePinLog([mapping([1], [2], opaque)], { percent });
    expect((await diff(log(1), log(1))).data.unseen.slice(0, 2).map(({ what }) => what)).toEqual([
      expect.stringMatching(/sampled at 1%/),
      'A: values of v that CodePin did not write',
    ]);
    expect((await diff(log(1), log(5))).json.error).toMatchObject({ code: 'not-comparable' });
  });

  test('an epsilon file: zero is exact, a missing key keeps its default, and a bad file is refused', async () => {
    const near = [mapping([1, 2], [2, 4.001])];
    const status = async (epsilon) =>
      (await diff(good, near, '--epsilon e.json', epsilon && { 'e.json': epsilon })).status;
    const files = [
      '{"bf16_abs_tol": 1}',
      '{"rel_tol": 0, "float_abs_tol": 0}',
      '{"rel_tol": 0, "float": 0.01}',
      '{"rel_tol":',
      '{"reltol": 1}',
      undefined,
    ];
    expect(await Promise.all(files.map(status))).toEqual([0, 1, 0, 2, 2, 2]);
  });

  test('mutated logs and traces open, or are refused by cause', async () => {
    const cwd = folder();
    cpSync(fixture('formats/trace-v1'), join(cwd, 'trace'), { recursive: true });
    const originals = {
      'log.json': Buffer.from(codePinLog([...nested(1), ...special(1)])),
      'trace/launches.jsonl': readFileSync(join(cwd, 'trace/launches.jsonl')),
    };
    const edits = fc.array(
      fc.tuple(fc.nat(), fc.nat(9), fc.constantFrom('', '"', '[', '}', ',', '9', 'null', '\0')),
      { maxLength: 3 },
    );
    await fc.assert(
      fc.asyncProperty(fc.constantFrom(...Object.keys(originals)), edits, async (name, changes) => {
        const text = changes.reduce(
          (old, [at, count, put]) =>
            old.slice(0, at % old.length) + put + old.slice((at % old.length) + count),
          String(originals[name]),
        );
        write(cwd, { [name]: text, 'whole.json': originals['log.json'] });
        try {
          using whole = await openTrace(
            name === 'log.json' ? join(cwd, 'whole.json') : fixture('formats/trace-v1'),
          );
          using mutated = await openTrace(join(cwd, name));
          expect(diffTraces(whole, mutated, { limit: 5 }).data.graph.length).toBeGreaterThan(0);
        } catch (error) {
          if (!['bad-file', 'not-comparable'].includes(error.code)) throw error;
        }
      }),
      { seed: 2, numRuns: 600 },
    );
  });
});

test('two empty runs are not called equal', async () => {
  expect((await diff([], [])).json.error.code).toBe('not-comparable');
});

test('names stay text in CSV, DOT and SVG', async () => {
  const kernels = ['=1+1</script><b>&lt;\\N"x'];
  const { cwd } = await diff(
    counting(2, 2, kernels),
    counting(2, 0, kernels),
    '--csv d.csv --graph g.svg --graph g.dot',
  );
  const [csv, svg] = ['d.csv', 'g.svg'].map((name) => readFileSync(join(cwd, name), 'utf8'));
  expect(csv.split('\n')[1]).toMatch(/^0,0,"'=1\+1.*,root,kernel,,x,x:V1,output,1,2,/);
  expect(svg).toContain('=1+1&lt;/script&gt;&lt;b&gt;&amp;lt;\\N&quot;x');
  expect(svg).toMatch(/ROOT \(kernel\)[\s\S]*inherits the error/);
});

test('10,000 launches, with every kernel renamed, give a graph of a few layers', async () => {
  const { data } = await diff(counting(1e4, 1e4, ['a', 'b']), counting(1e4, 6000, ['c', 'd']));
  expect([data.firstDivergence.launch, data.counts.inherited]).toEqual([6000, 3999]);
  expect(data.graph.length).toBeLessThan(10);
});

test('version 1 of a trace opens, and replays', async () => {
  const { status, data } = await kw([
    'replay',
    fixture('formats/trace-v1'),
    '--launch',
    '0',
    '--json',
  ]);
  expect([status, data.a.launches, data.counts.match]).toEqual([0, 2, 1]);
});

describe.skipIf(lacks(existsSync(PUBLIC_SAMPLES)))(
  "Intel's own test logs (skipped without the samples)",
  () => {
    const run = (name, ...flags) =>
      kw([
        'diff',
        ...['cuda', 'sycl'].map((side) => join(PUBLIC_SAMPLES, `codepin/${name}.${side}.json`)),
        '--json',
        ...flags,
      ]);

    test('floating-point tolerances', async () => {
      for (const flags of [[], ['--epsilon', join(PUBLIC_SAMPLES, 'codepin/epsilon.json')]]) {
        const { outputs } = (await run('float-compare', ...flags)).data.firstDivergence;
        expect(outputs.map(({ argument }) => argument)).toEqual(['var_2', 'var_3', 'var_6']);
      }
    });

    test('unpaired prologs', async () => {
      const { roots, counts } = (await run('multi-failed')).data;
      expect([roots.map(({ kernel }) => kernel), counts.match]).toEqual([
        ['serial123', 'serial1234'],
        1,
      ]);
    });
  },
);
