import { describe, expect, test } from 'vitest';
import { folder, hasCudaCompiler, hasTriton, kw, lacks } from './support/kw.ts';
import { SCALE_CU } from './support/scale.ts';

const KERNELS = `import triton
import triton.language as tl

@triton.jit
def kernel(x, y, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + i, tl.load(x + i, mask=i < n) * 2, mask=i < n)

@triton.jit
def doubling(x, y, n, BLOCK: tl.constexpr):
    v = tl.load(x + tl.arange(0, BLOCK)).to(tl.bfloat16)
    tl.store(y + tl.arange(0, BLOCK), v + v)

def right(x, y, n, BLOCK=64):
    kernel[(triton.cdiv(n, BLOCK),)](x, y, n, BLOCK)

def returned(x):
    return 2 * x

def overruns(x, y, n):
    right(x, y, n + 1)

def short(x, y, n):
    right(x, y, n - 1)

def raises(x):
    return x.missing

def narrow(x, y, n):
    doubling[(1,)](x, y, n, 64)

kept = []
def cached(x):
    if not kept:
        kept.append(2 * x)
    return kept[0]

def hangs(x):
    while True:
        pass
`;

const project = (
  names,
  reference = '({ x, y }) => x.forEach((value, i) => { y[i] = 2 * value; })',
  files = {},
) =>
  folder({
    'scale.cu': SCALE_CU,
    'k.py': KERNELS,
    'k.kernel.ts': `export default {
      name: 'twice',
      shapes: [{ n: 300 }],
      tensors: ({ n }) => ({ x: { role: 'in', dtype: 'f32', shape: [n] }, y: { role: 'out', dtype: 'f32', shape: [n] } }),
      reference: ${reference},
      variants: {
        ${names.map((name) => `${name}: { python: './k.py:${name}'${name === 'right' ? ', knobs: { BLOCK: [64, 256] }' : ''} },`).join('')}
        cuda: { source: './scale.cu', plan: ({ n }) => [{ kernel: 'scale', grid: [Math.ceil(n / 64)], block: [64], args: ['x', 'y', 2, n] }] },
      },
    };`,
    ...files,
  });

test.skipIf(lacks(hasCudaCompiler))('what needs compiled code takes the CUDA variant', async () => {
  const cwd = project(['right']);
  for (const flags of ['', '--variant all ']) {
    const { data } = await kw(`inspect k.kernel.ts --tier h100 ${flags}--json`, { cwd });
    expect(data.kernels.map(({ variant }) => variant)).toEqual(['cuda']);
  }
  expect((await kw('export k.kernel.ts --tier h100 --out c', { cwd })).status).toBe(0);
  const { json } = await kw('inspect k.kernel.ts --tier h100 --variant right --json', { cwd });
  expect(json.error.message).toMatch(/is a Python function/);
});

describe.skipIf(lacks(hasTriton()))('Python variants', () => {
  test("each fault is a verdict, and what Triton's interpreter gets wrong is refused", async () => {
    const cwd = project(['returned', 'overruns', 'short', 'raises', 'narrow', 'cached', 'hangs']);
    const { data } = await kw('check k.kernel.ts --no-probes --timeout 5 --json', { cwd });
    expect(data.results.map(({ status, faults }) => faults[0]?.kind ?? status)).toEqual([
      ...['pass', 'out-of-bounds', 'unwritten', 'crash', 'skip', 'wrong-value', 'timeout', 'pass'],
    ]);
    expect(data.results[3].faults[0]).toMatchObject({
      file: 'k.py',
      line: 27,
      message: expect.stringMatching(/AttributeError.*return x.missing/s),
    });
    expect(data.results[4].note).toMatch(/bf16/);
  });

  test('a Triton kernel is probed, raced against CUDA, and tuned', async () => {
    const cwd = project(['right']);
    const checked = await kw('check k.kernel.ts --variant right --strict --json', { cwd });
    expect([checked.status, checked.data.notCovered.join()]).toEqual([
      0,
      expect.stringMatching(/outside the analysis/),
    ]);
    const raced = await kw('compare k.kernel.ts --variant cuda --against right --json', { cwd });
    expect(raced.data.verdict).toBe('keep');
    const tuned = await kw('tune k.kernel.ts --variant right --json', { cwd });
    expect(tuned.data.results[0].candidates.map(({ knobs }) => knobs.BLOCK).sort()).toEqual([
      256, 64,
    ]);
    expect((await kw('profile k.kernel.ts --variant right', { cwd })).status).toBe(0);
    expect(
      (await kw('trace k.kernel.ts --variant right --json', { cwd })).json.error.message,
    ).toMatch(/Python function/);
  });

  test.each([
    ['returns an array', 'import numpy as np\ndef f(x):\n    return 2 * np.asarray(x)\n', {}],
    [
      "uses an array's methods",
      'import numpy as np\ndef f(x):\n    return 2 * x.astype(np.float64)\n',
      {},
    ],
    [
      'has no PyTorch',
      'import numpy as np\ndef f(x):\n    assert isinstance(x, np.ndarray)\n    return 2 * x\n',
      { 'hide/sitecustomize.py': "import sys\nsys.modules['torch'] = None\n" },
    ],
  ])('a NumPy reference that %s', async (_, source, more) => {
    const cwd = project([], "{ python: './ref.py:f' }", { 'ref.py': source, ...more });
    const { json, data } = await kw('check k.kernel.ts --no-probes --json', {
      cwd,
      env: { PYTHONPATH: 'hide' },
    });
    expect([json.error, data.results[0].status]).toEqual([undefined, 'pass']);
  });
});
