import { execFileSync } from 'node:child_process';
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { readTensorFile } from 'kernelwright';
import { describe, expect, test } from 'vitest';
import { folder, kw, lacks, PUBLIC_SAMPLES } from './support/kw.ts';
import { CUDA, files, including, present, rowsOf } from './support/samples.ts';

const FAULTS = join(PUBLIC_SAMPLES, '../faults');

describe.skipIf(lacks(present))("other people's files", () => {
  test('they are there', () => expect(files('KERNEL').length).toBeGreaterThan(0));

  test.each(rowsOf(join(FAULTS, 'CASES.tsv')))('$case gets its verdict', async (row) => {
    const { status, data } = await kw([
      'check',
      join(FAULTS, `${row.case}.kernel.ts`),
      '--strict',
      '--json',
    ]);
    const faults = data.results.flatMap((result) => result.faults);
    if (row.expected === 'pass') return expect([status, faults]).toEqual([0, []]);
    const lines = faults
      .filter(({ kind }) => kind === row.kind)
      .flatMap(({ line, other }) => [line, other?.line]);
    // A wrong value shows in the outputs, and has no line.
    expect([status, lines]).toEqual([
      1,
      expect.arrayContaining([row.kind === 'wrong-value' ? undefined : Number(row.line)]),
    ]);
  });

  test.each(files('KERNEL'))('init and a reference give $file a verdict', async (row) => {
    const cwd = folder();
    const [project] = row.file.split('/');
    cpSync(join(CUDA, project), join(cwd, project), { recursive: true });
    execFileSync('chmod', ['-R', 'u+w', cwd]);
    const written = await kw(['init', row.file, ...including(row), '--json'], { cwd });
    const path = join(cwd, written.data.file);
    writeFileSync(
      path,
      readFileSync(path, 'utf8').replace(/throw new Error\(.*not written yet.*/, ''),
    );
    const { json } = await kw(['check', path, '--no-probes', '--timeout', '5', '--json'], { cwd });
    expect(json.error).toMatchObject({ code: 'check-failed' });
  });

  test.each(['tensors', 'tensors-compressed'])('%s.npz opens', (name) => {
    const path = join(PUBLIC_SAMPLES, `../imports/${name}.npz`);
    const { dtype, shape, bytes } = readTensorFile(path, 'y');
    expect([dtype, shape, [...new Float32Array(Uint8Array.from(bytes).buffer)]]).toEqual([
      'f32',
      [8],
      [0, 2, 4, 6, 8, 10, 12, 14],
    ]);
    expect(() => readTensorFile(path, 'z')).toThrow('no tensor "z"');
  });
});
