import { execFile, execFileSync } from 'node:child_process';
import { cpSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import {
  fixture,
  folder,
  hasCudaCompiler,
  hasTriton,
  kw,
  lacks,
  MAIN,
  onGpu,
  ROOT,
} from './support/kw.ts';
import { SCALE_CU, scaleDeclaration, scaleProject } from './support/scale.ts';

const cwd = scaleProject(
  {},
  {
    'trained.kernel.ts': scaleDeclaration().replace(
      'variants:',
      "backward: './back.kernel.ts', variants:",
    ),
    'back.kernel.ts': scaleDeclaration().replace(/\b[xy]\b/g, (name) =>
      name === 'x' ? 'dy' : 'dx',
    ),
    'host.cu': `${SCALE_CU}\nvoid go(const float* x, float* y, int n, cudaStream_t s) { scale<<<(n + 63) / 64, 64, 0, s>>>(x, y, 2.5f, n); }`,
    'launched.kernel.ts': `import base from './scale.kernel.ts';
      export default { ...base, variants: { go: { source: './host.cu', launcher: 'go', args: ({ n }) => ['x', 'y', n] } } };`,
  },
);

const python = (args, env) =>
  new Promise((resolve) => {
    const options = { cwd, env: { ...process.env, ...env } };
    execFile(
      process.env.KW_PYTHON ?? 'python3',
      ['-B', ...args],
      options,
      (error, stdout, stderr) =>
        resolve(error ? stderr.replace(/^ .*\n/gm, '') : stdout.trim() || 'OK'),
    );
  });

describe.skipIf(lacks(hasTriton()))('the Python package', () => {
  test.each([
    ['package', 'Declarations'],
    ['package', 'BuiltIns'],
    ['nn', 'Attention'],
    ['nn', 'Losses'],
    ['nn', 'Decoding'],
  ])('%s: %s', { timeout: 900_000 }, async (file, group) => {
    expect(
      await python([fixture(`python/test_${file}.py`), group], {
        PYTHONPATH: join(ROOT, 'python'),
      }),
    ).toBe('OK');
  });

  test.each([
    ['grpo_step', '--sequences 2 --length 16'],
    ['int4_decode', '--batch 2 --prompt 4 --tokens 2'],
  ])('the example %s agrees with stock PyTorch', { timeout: 900_000 }, async (name, sizes) => {
    const flags = `--size tiny --layers 1 ${sizes}`.split(' ');
    const env = { PYTHONPATH: join(ROOT, 'python'), ...(!onGpu && { CUDA_VISIBLE_DEVICES: '' }) };
    expect(await python([join(ROOT, `examples/models/${name}.py`), ...flags], env)).toMatch(
      /^PyTorch .*\nKernelwright .*\n.* agree within \d\.\d+%\.$/,
    );
  });

  test('an installed copy finds kw, or says how to', async () => {
    const PYTHONPATH = folder();
    cpSync(join(ROOT, 'python'), PYTHONPATH, { recursive: true });
    const script = ['-c', "import kernelwright; print(kernelwright.load('reduce').inputs)"];
    expect(await python(script, { PYTHONPATH, KW_COMMAND: MAIN })).toBe("['x']");
    expect(await python(script, { PYTHONPATH, KW_COMMAND: 'absent' })).toContain(
      'npm package kernelwright',
    );
  });

  test('a frozen package trains with no Node and no cache', async () => {
    const cache = folder();
    const flags = `--device ${process.env.KW_TEST_DEVICE} --shape n=100,200`;
    const exported = await kw(`export trained.kernel.ts --torch ${flags} --out frozen --json`, {
      cwd,
      env: { KW_CACHE_DIR: cache },
    });
    expect(exported.data.files).toContain('pyproject.toml');
    rmSync(cache, { recursive: true });
    const script = `
import os, torch, kw_scale
os.environ["PATH"] = ""
x = torch.ones(200, device=os.environ["KW_TEST_DEVICE"], requires_grad=True)
kw_scale.scale(x=x).sum().backward()
print(x.grad.sum().item())
try:
    kw_scale.run(x[:7].detach())
except ValueError as error:
    print(error)`;
    expect(await python(['-c', script], { PYTHONPATH: 'frozen' })).toMatch(
      /^500.0\nscale was not frozen for .*f32\[7\]/,
    );
  });
});

test.skipIf(onGpu || lacks(hasTriton() && hasCudaCompiler))(
  "the driver gets a Hopper plan's launches, maps and stream",
  async () => {
    const driver = folder();
    execFileSync('nvcc', [
      '-shared',
      '-Xcompiler',
      '-fPIC',
      '-cudart',
      'none',
      fixture('python/echo-driver.cpp'),
      '-o',
      join(driver, 'libcuda.so.1'),
    ]);
    await kw(
      'export linear-logp --torch --tier h100 --shape tokens=2048,hidden=64,vocab=512 --out hopper',
      { cwd },
    );
    const script = `
import torch, kw_linear_logp as frozen
from kw_linear_logp.on_gpu import GpuLaunches
plan = frozen.run.planner.description["plans"][0]
places = [*plan["tensors"], *plan["scratch"]]
GpuLaunches(plan, places, torch.device("cuda:0")).run([(i + 1) << 40 for i in range(len(places))], 7 << 40)`;
    expect(
      (await python(['-c', script], { PYTHONPATH: 'hopper', LD_LIBRARY_PATH: driver })).split('\n'),
    ).toEqual(
      expect.arrayContaining([
        'limit 232448',
        'map 0x10000000000, 64 x 2048, rows of 128, box 64',
        'map 0x20000000000, 64 x 512, rows of 128, box 64',
        'clear 50000000000 to 0, 4 bytes, stream 0x70000000000',
        'launch 32 x 384, stream 0x70000000000, first 20000000800, cluster 2',
        'launch 512 x 128, stream 0x70000000000, first 20000000800, overlap 1',
      ]),
    );
  },
);
