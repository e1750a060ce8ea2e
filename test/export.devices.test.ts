import { execFileSync, spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { folder, kw, lacks, onGpu, ROOT, write } from './support/kw.ts';
import { scaleDeclaration, scaleProject } from './support/scale.ts';

const hasTools = ['cmake', 'nvcc'].every((tool) => spawnSync(tool, ['--version']).status === 0);

async function build(operator, ...flags) {
  const cwd = folder();
  const { json, data } = await kw([
    'export',
    operator,
    ...(onGpu ? [] : ['--tier', 'h100']),
    ...flags,
    '--out',
    cwd,
    '--json',
  ]);
  expect(json.error).toBeUndefined();
  const run = (program, ...args) =>
    execFileSync(program, args, { cwd, encoding: 'utf8', stdio: 'pipe' });
  run('cmake', '-B', 'build');
  run('cmake', '--build', 'build', '--parallel', '4');
  // Without a GPU the self-test says so, with the status that CTest takes for a skip.
  const { status, stdout } = spawnSync(join(cwd, 'build/self_test'), { encoding: 'utf8' });
  expect(onGpu ? [0] : [0, 77], stdout).toContain(status);
  return { cwd, data, run };
}

describe.skipIf(lacks(hasTools))('an export builds with CMake alone', () => {
  test('the GEMM, with repacking, scratch and tensor maps, from C, C++11 and PyTorch', async () => {
    const { cwd, data, run } = await build('gemm', '--shape', 'm=100,n=256,k=4099,beta=1');
    for (const file of data.files)
      expect(readFileSync(join(cwd, file), 'latin1')).not.toContain(ROOT);
    write(cwd, {
      'user.c':
        '#include "kw_gemm.h"\nint main(void) { return kw_gemm_scratch_bytes() != KW_GEMM_SCRATCH_BYTES || !kw_gemm_run(0, 0, 0, 0, 0); }\n',
    });
    for (const language of [
      ['-x', 'c', '-std=c99'],
      ['-x', 'c++', '-std=c++11'],
    ]) {
      run(
        'c++',
        ...language,
        '-Wall',
        '-Werror',
        '-pedantic',
        '-Iinclude',
        'user.c',
        '-Lbuild',
        '-lkw_gemm',
        '-Wl,-rpath,build',
        '-o',
        'user',
      );
      expect(run('./user')).toBe('');
    }
    if (onGpu) {
      const check =
        'exec(open("example.py").read().replace("status = library", "old = c.clone(); status = library")); print("error", ((a.float() @ b.float().T + old - c).norm() / c.float().norm()).item())';
      expect(
        Number(run('python3', '-c', `__file__ = "example.py"; ${check}`).split('error ').at(-1)),
      ).toBeLessThan(0.005);
    }
  });

  test("a user's kernel, with a reference in TypeScript", async () => {
    const { cwd, data } = await build(
      join(ROOT, 'examples/rmsnorm/rmsnorm.kernel.ts'),
      '--shape',
      'rows=8,columns=100',
      '--knob',
      'BLOCK=64',
    );
    expect(data.files).toContain('test/data/y.expected.bin');
    expect((await kw(['export', 'gemm', '--out', cwd, '--json'])).json.error.message).toMatch(
      /not an empty folder/,
    );
  });
});

test.skipIf(lacks(hasTools))(
  'two exports build in one project, whatever their tensors are called',
  async () => {
    const cwd = scaleProject(
      {},
      {
        'CMakeLists.txt':
          'cmake_minimum_required(VERSION 3.20)\nproject(both CXX)\nadd_subdirectory(one)\nadd_subdirectory(two)\n',
        'none.yaml': 'version: 1\nrules: []\n',
        'odd.kernel.ts': scaleDeclaration().replace(/\bx\b/g, 'global').replace(/\by\b/g, 'inline'),
      },
    );
    const exported = (flags) => kw(`export odd.kernel.ts --tier a100 ${flags} --json`, { cwd });
    expect((await exported('--name one --out one')).data).toMatchObject({
      library: 'one',
      chosenBy: 'heuristic',
    });
    const { json } = await exported('--name two --out two --shape n=100000000 --spec none.yaml');
    expect(json.warnings).toEqual([
      expect.stringMatching(/no self-test/),
      expect.stringMatching(/No rule of none.yaml/),
    ]);
    for (const args of [
      ['-B', 'build'],
      ['--build', 'build', '--parallel', '2'],
    ]) {
      const { status, stderr } = spawnSync('cmake', args, { cwd, encoding: 'utf8' });
      expect(status && stderr).toBe(0);
    }
  },
);

describe.skipIf(lacks(hasTools))('sizes given at run time', () => {
  test('a GEMM with dynamic m builds, and is right at 50 sizes', async () => {
    const flags = ['--shape', 'n=24,k=72', '--shape', 'n=41,k=72', '--dynamic', 'm=1..100'];
    const { cwd, data, run } = await build(
      'gemm',
      ...flags,
      ...(onGpu ? ['--builds', '12'] : ['--tier', 'rtx4090']),
    );
    expect(data.keys).toEqual(['n', 'm']);
    expect(data.segments).toBeLessThan(onGpu ? 30 : 12);
    run(
      'c++',
      '-std=c++11',
      '-Wall',
      '-Werror',
      '-pedantic',
      '-Iinclude',
      '-fsyntax-only',
      'src/api.cpp',
    );
    const sources = data.files.filter((file) =>
      /^(src\/.*\.(cu|cpp)|test\/self_test.cu)$/.test(file),
    );
    const building = [
      '-I',
      'include',
      '-I',
      'kernels/include',
      '-D',
      'DATA_FOLDER="test/data"',
      '--unchecked',
    ];
    const { stdout } = await kw(['run', ...sources, ...building, '--', '--no-timing'], { cwd });
    expect(stdout.match(/^n=\d+,m=\d+ c: 0 wrong and 0 unwritten/gm)).toHaveLength(50);
  });

  test.each([
    ['--dynamic m=9..1', /no range/],
    ['--dynamic m=1..1e9', /limit is/],
    ['--dynamic rows=1..4', /no key "rows"/],
    ['--shape dtype=f16 --shape dtype=bf16', /differ in dtype/],
    ['--shape bias=true --shape bias=false', /One shape takes/],
  ])('%s is refused', async (flags, message) => {
    expect(
      (await kw(`export gemm --tier a100 ${flags} --out ${folder()} --json`)).json.error.message,
    ).toMatch(message);
  });
});
