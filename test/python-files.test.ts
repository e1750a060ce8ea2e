import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { failures, fixture, folder, hasTriton, kw, lacks, write } from './support/kw.ts';

const cwd = folder(fixture('python'));
const read = (name) => readFileSync(join(cwd, name), 'utf8');
const here = (command) => kw(`${command} --json`, { cwd });

describe.skipIf(lacks(hasTriton()))('Python files as people have them', () => {
  test('a KernelBench answer passes on the inputs that its problem draws, at a size for the cpu', async () => {
    const checked = await here('check answer.py --reference problem.py');
    expect([failures(checked), checked.data.results]).toMatchObject([
      [],
      [{ status: 'pass', shape: { N: 128 } }],
    ]);
  });

  test('one file may hold both, and a wrong answer fails at any size', async () => {
    write(cwd, {
      'both.py': read('problem.py') + read('answer.py').replace(', 0) * scale', ', -1) * scale'),
    });
    expect((await here('check both.py --shape N=33')).data.results).toMatchObject([
      { shape: { N: 33 }, faults: [{ kind: 'wrong-value' }] },
    ]);
  });

  test('a problem may ask for CUDA, size itself by tuples, and make tensors as it runs', async () => {
    const model = (name) => `class ${name}(torch.nn.Module):
    def __init__(self, width):
        super().__init__()
        self.linear, self.turn = torch.nn.Linear(width, 4), torch.rand(4, 4).cuda()

    def forward(self, x):
        return self.linear(x.float()) @ self.turn @ torch.randn(4, 3, device=x.device)
`;
    write(cwd, {
      'drawn.py': `import torch
${model('Model')}
${model('ModelNew')}
input_shape = (1024 * 64, 65536)

def get_inputs():
    return [torch.rand(*input_shape, device="cuda")]

def get_init_inputs():
    return [input_shape[1]]
`,
    });
    const checked = await here('check drawn.py --no-probes');
    expect([failures(checked), checked.data.results]).toMatchObject([
      [],
      [{ status: 'pass', shape: { input_shape0: 128, input_shape1: 128 } }],
    ]);
  });

  test('what is missing is named', async () => {
    expect((await here('check answer.py')).json.error).toMatchObject({
      message: expect.stringContaining('Model, get_inputs, get_init_inputs'),
      fix: expect.stringContaining('--reference'),
    });
    expect((await here('check problem.py')).json.error.message).toContain('ModelNew');
    expect((await here('init problem.py')).json.error.message).toContain('no @triton.jit');
  });

  test('an autograd Function, under a guard and within a package, is declared and checked', async () => {
    write(cwd, {
      'lab/__init__.py': '',
      'lab/settings.py': 'HAS_TRITON, BLOCK = True, 64',
      'lab/ops/__init__.py': '',
      'lab/ops/shift.py': `import torch
import a_plotting_library
from lab.settings import BLOCK
from ..settings import HAS_TRITON

if HAS_TRITON:
    import triton
    import triton.language as tl

    @triton.jit
    def shift_kernel(x, y, by, n, BLOCK: tl.constexpr):
        at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
        tl.store(y + at, tl.load(x + at, mask=at < n) + by, mask=at < n)

    class Shift(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x, by, scale=2):
            y = torch.empty_like(x)
            kernel = shift_kernel

            def grid(meta):
                return (triton.cdiv(x.numel(), BLOCK), 1)

            kernel[grid](x, y, by * scale, x.numel(), BLOCK=BLOCK)
            ctx.save_for_backward(x)
            return y
`,
    });
    expect((await here('init lab/ops/shift.py')).data.launchers).toEqual(['Shift']);
    const file = 'lab/ops/shift.kernel.ts';
    write(cwd, { [file]: read(file).replace(/throw .*/, 'y.set(x.map((own) => own + 2 * by));') });
    const checked = await here(`check ${file} --no-probes`);
    expect([failures(checked), checked.data.results[0].status]).toEqual([[], 'pass']);
  });

  test('a Triton script is declared, and checked without its own run', async () => {
    expect((await here('init script.py')).data).toMatchObject({
      launchers: ['matmul'],
      kernels: [{ name: 'product' }],
    });
    expect(read('script.kernel.ts')).toContain(
      "c: { role: 'out', dtype: 'f32', shape: [M, N] },\n",
    );
    const reference =
      'c.forEach((_, i) => { for (let k = 0; k < K; k++) c[i] += a[Math.floor(i / N) * K + k] * b[k * N + (i % N)]; });';
    write(cwd, { 'script.kernel.ts': read('script.kernel.ts').replace(/throw .*/, reference) });
    const checked = await here('check script.kernel.ts --shape M=33,N=50,K=70');
    expect([failures(checked), checked.data.results[0].status]).toEqual([[], 'pass']);
  });
});
