import { describe, expect, test } from 'vitest';
import { fixture, kw, onGpu, shapeFlags } from './support/kw.ts';

const FAULTS = fixture('faults/faults.kernel.ts');

describe('planted faults', async () => {
  const run = await kw(['check', FAULTS, '--timeout', '3', '--json']);
  const resultOf = (name) => run.data.results.find(({ variant }) => variant === name);

  test('the verdict is a failure that keeps its data', () => {
    expect([run.status, run.json.ok, run.json.error.code]).toEqual([1, false, 'check-failed']);
    expect(resultOf('right').status).toBe('pass');
  });

  test.each([
    ['wrong_factor', 'wrong-value', /Worst: y\[\d+, \d+\]/],
    ['zeros', 'wrong-value', /everywhere/],
    ['nan_out', 'wrong-value', /1 of 24000 .* y\[0, 7\] is NaN/],
    ['last_column', 'wrong-value', /only the last column/],
    ['late_rows', 'wrong-value', /rows from 128 on/],
    ['low_precision', 'wrong-value', /rtol/],
    ['skipped_tail', 'unwritten', /3520 of 24000 .* columns from 128 on/],
    ['does_nothing', 'unwritten', /everywhere/],
    ['past_end', 'out-of-bounds', /past the end of y: element 24000/],
    ['before_start', 'out-of-bounds', /before the start of y: element -1/],
    ['copies_guard', 'out-of-bounds', /past the end of y/],
    ['reads_beyond', 'out-of-bounds', /reads beyond/],
    ['zeroes_input', 'input-modified', /input x/],
    ['wild_pointer', 'crash', /illegal/],
    ['hangs', 'timeout', /within 3 s/],
    ['cached_answer', 'wrong-value', /previous inputs/],
    ['skips_repeats', 'unwritten', /never written/],
    ['drifts', 'nondeterministic', /same inputs/],
  ])('%s is %s', (variant, kind, message) => {
    expect(resultOf(variant).faults[0]).toMatchObject({
      kind,
      message: expect.stringMatching(message),
    });
  });

  test('a missing barrier is nondeterministic', async () => {
    // A GPU may happen to win the race, so there it takes the sanitizer.
    const { data } = onGpu
      ? await kw([
          'check',
          FAULTS,
          '--variant',
          'missing_barrier',
          '--sanitize-tool',
          'racecheck',
          '--json',
        ])
      : { data: { results: [resultOf('missing_barrier')] } };
    expect(data.results[0].faults.map(({ kind }) => kind)).toContain('nondeterministic');
  });
});

test('a kernel that stops working once it is timed gets no time', async () => {
  const { status, data } = await kw(['bench', FAULTS, '--variant', 'tires', '--json']);
  expect(status).toBe(1);
  expect(data.results[0]).toMatchObject({
    status: 'fail',
    medianUs: null,
    faults: [{ kind: 'unwritten', message: expect.stringMatching(/^After timing/) }],
  });
});

test('tiny and huge outputs raise no alarm, and zeros still fail on them', async () => {
  const shapes = shapeFlags(['std=1e-30', 'std=1e30']);
  const statuses = async (variant) =>
    (await kw(['check', FAULTS, '--variant', variant, ...shapes, '--json'])).data.results.map(
      ({ status }) => status,
    );
  expect(await statuses('right')).toEqual(['pass', 'pass']);
  expect(await statuses('zeros')).toEqual(['fail', 'fail']);
});

test('a check that could not fail is vacuous', async () => {
  const { data } = await kw([
    'check',
    FAULTS,
    '--variant',
    'right',
    ...shapeFlags(['rtol=2', 'rtol=0.2', 'std=0']),
    '--json',
  ]);
  expect(data.results.map(({ faults }) => faults[0].kind)).toEqual(Array(3).fill('vacuous-check'));
  expect(data.results[1].faults[0].message).toMatch(/5% off/);
});

test.runIf(onGpu)('--sanitize names the source line', async () => {
  const { data } = await kw(['check', FAULTS, '--variant', 'reads_beyond', '--sanitize', '--json']);
  expect(data.results[0].faults).toContainEqual(
    expect.objectContaining({
      kind: 'out-of-bounds',
      file: expect.stringMatching(/faults\.cu$/),
      line: 30,
    }),
  );
});
