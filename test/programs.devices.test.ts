import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { kw, lacks, onGpu } from './support/kw.ts';
import { CUDA, files, including, present } from './support/samples.ts';

describe.skipIf(lacks(present))("other people's programs", () => {
  test('they are there', () => expect(files('PROGRAM').length).toBeGreaterThan(0));

  test.each(files('PROGRAM'))('$file passes its own test', async (row) => {
    const args = row.args.split(' ').filter(Boolean);
    const { data, json } = await kw([
      'run',
      join(CUDA, row.file),
      ...including(row),
      '--json',
      '--',
      ...args,
    ]);
    expect(data ?? json.error).toMatchObject({
      exitCode: 0,
      stdout: expect.stringMatching(row.passes_when === 'exit0' ? '' : row.passes_when),
      // Its integral image reads shared memory that nothing wrote, and then discards the value.
      faults: !onGpu && row.file.endsWith('shfl_scan.cu') ? [{ kind: 'uninitialised' }] : [],
    });
  });
});
