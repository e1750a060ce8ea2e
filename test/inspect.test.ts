import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { folder, git, hasCudaCompiler, kw, lacks, MAIN, write } from './support/kw.ts';
import { SCALE_CU, scaleProject } from './support/scale.ts';

describe.skipIf(lacks(hasCudaCompiler && process.env.KW_NVDISASM))('inspect', () => {
  test.each([
    ['ptx', /\/\/ scale\.cu:3 {2}if \(i < n\) y\[i\] = by \* x\[i\];\n[^/]*setp/],
    ['sass', /\/\/ scale\.cu:3 {2}if \(i < n\).*\n[^/]*ISETP/],
  ])('--emit %s puts source lines above their code', async (emit, pattern) => {
    const { stdout } = await kw(`inspect scale.cu --tier h100 --emit ${emit}`, {
      cwd: scaleProject(),
    });
    expect(stdout).toMatch(pattern);
  });

  test.each(['scale.kernel.ts', 'bare.cu'])(
    '--against shows what an edit did to %s',
    async (name) => {
      const cwd = scaleProject({}, { 'bare.cu': SCALE_CU });
      git(cwd, 'init');
      git(cwd, 'add', '.');
      git(cwd, 'commit', '-m', 'first');
      const changes = async () =>
        (await kw(`inspect ${name} --tier h100 --against HEAD --json`, { cwd })).data.against
          .changes;
      expect(await changes()).toMatchObject([{ status: 'same' }]);
      const edited = SCALE_CU.replace('by * x[i]', '__expf(x[i])');
      write(cwd, { 'scale.cu': edited, 'bare.cu': edited });
      expect((await changes())[0].figures).toContainEqual({ name: 'MUFU', before: 0, after: 1 });
    },
  );
});

test.skipIf(lacks(hasCudaCompiler)).each(['SIGINT', 'SIGTERM'])(
  '%s ends a run of compiles',
  async (signal) => {
    const cache = folder();
    const words = [MAIN, ...'inspect gemm --tier h100 --variant all --shape m=1..4096'.split(' ')];
    const child = spawn(process.execPath, words, {
      env: { ...process.env, KW_CACHE_DIR: cache },
      stdio: 'ignore',
      timeout: 120_000,
      killSignal: 'SIGKILL',
    });
    const ended = once(child, 'exit');
    const hasBuilt = () =>
      readdirSync(cache, { recursive: true }).some((name) => name.endsWith('.cubin'));
    await expect.poll(hasBuilt, { timeout: 100_000 }).toBe(true);
    child.kill(signal);
    expect(await ended).toEqual([null, signal]);
  },
);
