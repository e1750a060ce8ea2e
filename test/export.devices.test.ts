import { execFileSync, spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { folder, kw, lacks, onGpu, ROOT, write } from './support/kw.ts';

const hasTools = ['cmake', 'nvcc'].every((tool) => spawnSync(tool, ['--version']).status === 0);

async function build(operator, ...flags) {
  const cwd = folder();
  const { json, data } = await kw([
    'export',
    operator,
    ...flags,
    ...(onGpu ? [] : ['--tier', 'h100']),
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
