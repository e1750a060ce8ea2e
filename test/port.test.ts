import { execFile } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { describe, expect, test } from 'vitest';
import { fixture, folder, kw, lacks, ROOT } from './support/kw.ts';

const SYCL = process.env.KW_TEST_SYCL ?? '';
const icpx = join(SYCL, 'bin/icpx');
const cwd = folder(join(ROOT, 'examples'));
const env = { PATH: `${process.env.PATH}:${join(SYCL, 'bin')}` };
const run = promisify(execFile);
const build = (source, ...flags) => run(icpx, ['-fsycl', source, ...flags], { cwd });
const record = (name, ...program) => kw(['trace', '--out', name, ...program], { cwd, env });
const diff = async (...words) => (await kw(['diff', ...words, '--json'], { cwd })).data;

describe.skipIf(lacks(existsSync(icpx)))('a CUDA program beside its SYCL port', () => {
  test('the example parts at its input, and the graph says so', async () => {
    const example = (name) => join('port', name);
    await Promise.all([
      build(example('add.sycl.cpp'), '-o', 'add'),
      kw(['run', example('add.cu'), '--trace', 'cuda'], { cwd }),
    ]);
    const alone = await run('./add', { cwd, env: { LD_LIBRARY_PATH: join(SYCL, 'lib') } });
    expect((await record('sycl', '--', './add')).stdout.startsWith(alone.stdout)).toBe(true);
    expect((await diff('cuda', 'sycl', '--graph', 'flow.dot')).firstDivergence).toMatchObject({
      kernel: 'vectorAdd',
      cause: 'input',
      argument: 'result',
      locationB: expect.stringMatching(/add\.sycl\.cpp:22$/),
    });
    const dot = readFileSync(join(cwd, 'flow.dot'), 'utf8');
    expect(dot).toMatch(/vectorAdd\\ncpu · stream 0 · [\d.]+ µs\\n.*add\.cu:21/);
    expect(dot).toMatch(/"d_a:V0" .*white/);
    for (const version of [0, 1])
      expect(dot).toMatch(new RegExp(`"d_result:V${version}\\\\ndiffers".*#dc2626`));
    expect((await diff('sycl', 'cuda')).firstDivergence.version).toBe('d_result:V0');

    const { json } = await kw('trace --json -- ./add', { cwd, env: { LD_LIBRARY_PATH: '' } });
    expect(json.error).toMatchObject({
      message: expect.stringMatching(/SYCL runtime.*libsycl/),
      fix: expect.stringContaining('icpx'),
    });
  });

  test('six kernels with other names and orders agree, until a fault is planted', async () => {
    const port = fixture('trace/heat.sycl.cpp');
    await Promise.all([
      build(port, '-o', 'heat'),
      build(port, '-DNDEBUG', '-o', 'bare'),
      kw(['run', fixture('trace/heat.cu'), '--trace', 'original'], { cwd }),
    ]);
    for (const program of ['heat', 'bare']) {
      for (const fault of ['none', 'kernel', 'scalar'])
        await record(program + fault, '--', `./${program}`, fault);
      expect(await diff('original', `${program}none`)).toMatchObject({
        firstDivergence: null,
        counts: { match: 6 },
      });
      expect((await diff('original', `${program}kernel`)).roots).toMatchObject([
        { launch: 2, kernel: 'axpy', cause: 'kernel', argument: 'z', heirs: 3 },
      ]);
      expect((await diff('original', `${program}scalar`)).roots).toMatchObject([
        { launch: 2, cause: 'input', argument: 'a', difference: { worst: { b: '1.75' } } },
      ]);
    }
    await record('sourced', '--source', port, '--', './bare', 'kernel');
    expect((await diff('sourced', 'original')).firstDivergence).toMatchObject({
      location: expect.stringMatching(/heat\.sycl\.cpp:43$/),
      argument: 'third',
    });
  });
});
