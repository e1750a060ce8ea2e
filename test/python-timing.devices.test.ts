import { describe, expect, test } from 'vitest';
import { fixture, folder, hasTriton, kw, lacks, onGpu } from './support/kw.ts';

async function bench(name) {
  const cwd = folder({
    'twice.kernel.ts': `export default {
      name: 'twice',
      shapes: [{ n: 4096 }],
      tensors: ({ n }) => ({ x: { role: 'in', dtype: 'f32', shape: [n] }, y: { role: 'out', dtype: 'f32', shape: [n] } }),
      reference: ({ x, y }) => y.set(x.map((value) => 2 * value)),
      variants: { own: { python: ${JSON.stringify(`${fixture('python', 'cheats.py')}:${name}`)} } },
    };`,
  });
  const { status, data } = await kw('bench twice.kernel.ts --json', { cwd });
  return { exit: status, ...data.results[0] };
}

describe.skipIf(lacks(hasTriton()))("a Python function's time", () => {
  test('is given where it is honest', async () =>
    expect(await bench('honest')).toMatchObject({ exit: 0, medianUs: expect.any(Number) }));

  test.each([
    ['tires', /not the work/],
    ['remembers', /New inputs take/],
    ['in_background', /after the call has ended|not the work/],
    ['patches_the_timer', /timer reads \d+% of the time/],
    ...(onGpu ? [['on_another_stream', /not the work/]] : []),
  ])('is refused where it %s', async (name, message) =>
    expect(await bench(name)).toMatchObject({
      exit: 1,
      medianUs: null,
      faults: [{ kind: 'false-timing', message: expect.stringMatching(message) }],
    }),
  );
});
