import { readFileSync } from 'node:fs';
import { operators, tiers } from 'kernelwright';
import { describe, expect, test } from 'vitest';
import { resolveShape } from '../dist/core/shape.js';
import { dispatch } from '../dist/runtime/dispatch/dispatch.js';
import { failures, fixture, folder, kw, onGpu, shapeFlags, write } from './support/kw.ts';

const AS_HOPPER = onGpu ? [] : ['--tier', 'h100'];
const variantFor = (operator, keys) =>
  dispatch(operator, resolveShape(operator, keys), tiers.h100.target).variant;

test.each(
  [
    [
      'gemm',
      'wgmma',
      'm=200,n=136,k=200,layout=tn',
      'BLOCK_M=128,BLOCK_N=128,CLUSTER_M=1,CLUSTER_N=1,SPLIT_K=1',
    ],
    [
      'gemm',
      'wgmma',
      'm=141,n=203,k=136',
      'BLOCK_M=128,BLOCK_N=128,CLUSTER_M=1,CLUSTER_N=1,SPLIT_K=1',
    ],
    [
      'gemm',
      'wgmma',
      'm=300,n=136,k=520',
      'BLOCK_M=128,BLOCK_N=128,CLUSTER_M=2,CLUSTER_N=1,SPLIT_K=1',
    ],
    ...[
      // Sums within a cluster: with warps that have no rows, transposed, and block-scaled.
      ['m=100,n=100,k=520,alpha=2', 'BLOCK_M=128,BLOCK_N=104,SPLIT_K=3'],
      ['m=40,n=104,k=520,layout=tn', 'BLOCK_M=128,BLOCK_N=40,SPLIT_K=4,TRANSPOSED=1'],
      ['m=50,n=100,k=700,dtype=e4m3,scaling=block', 'BLOCK_M=128,BLOCK_N=128,SPLIT_K=2'],
      // Three consumers finish in turn, and in the last tiles two.
      ['m=500,n=250,k=520', 'BLOCK_M=192,BLOCK_N=128,SPLIT_K=1'],
      // Half the room for staging, for the sake of a fourth stage.
      ['m=130,n=300,k=328', 'BLOCK_M=256,BLOCK_N=136,SPLIT_K=1'],
      ['m=130,n=304,k=328', 'BLOCK_M=256,BLOCK_N=136,SPLIT_K=1,TRANSPOSED=1'],
      // f32 results by TMA, where the last box repeats columns that beta has read.
      ['m=150,n=132,k=72,out=f32,beta=0.5,bias=true', 'BLOCK_M=128,BLOCK_N=88,SPLIT_K=1'],
      ['m=70,n=44,k=40,dtype=tf32,batch=2', 'BLOCK_M=64,BLOCK_N=24,SPLIT_K=1'],
      // Lone products pass only because TMA rounds what it loads as tf32.
      ['m=302,n=264,k=1,dtype=tf32', 'BLOCK_M=64,BLOCK_N=216,SPLIT_K=1'],
    ].map(([shape, knobs]) => ['gemm', 'wgmma', shape, `${knobs},CLUSTER_M=1,CLUSTER_N=1`]),
    ['linear-logp', 'wgmma', 'tokens=200,hidden=72,vocab=701', 'CLUSTER_M=2'],
    // Enough k for the consumers to be staggered; then enough waves for the blocks to be paced.
    ['linear-logp', 'wgmma', 'tokens=100,hidden=264,vocab=1201', 'CLUSTER_M=1'],
    ['linear-logp', 'wgmma', 'tokens=130,hidden=8,vocab=8200', 'CLUSTER_M=1'],
    ['grouped-gemm', 'wgmma', 'groups=1,m=1030,n=256,k=584', 'BLOCK_M=64,BLOCK_N=64'],
    [
      'attention',
      'wgmma',
      'batch=1,heads=2,kvHeads=1,seq=600,dim=64,causal=true,window=330,softCap=3,sinks=true,lse=true',
    ],
    ['attention', 'wgmma', 'batch=2,heads=1,seq=150,kvSeq=300,causal=true,page=48,lengths=true'],
    ['attention-packed', 'wgmma', 'sequences=5,tokens=700,heads=2,kvHeads=1,dim=64,lse=true'],
    [
      'attention-backward',
      'wgmma',
      'batch=2,heads=2,kvHeads=1,seq=200,kvSeq=300,causal=true,lengths=true',
    ],
    [
      'attention-packed-backward',
      'wgmma',
      'sequences=4,tokens=600,heads=1,dim=64,causal=false,window=70,softCap=3,sinks=true',
    ],
    ['attention-packed-backward', 'wgmma-split', 'sequences=2,tokens=300,heads=1,dim=256'],
    ['grpo-loss', 'fused', 'tokens=100,hidden=128,vocab=4301', 'SCRATCH_MB=1'],
    ['grpo-loss', 'chunked', 'tokens=200,hidden=24,vocab=4301,accumulate=bf16', 'SCRATCH_MB=1'],
    [
      'matvec-q4',
      'wgmma',
      'm=70,n=221,k=1056,group=32,dtype=f16',
      'TOKENS=48,CONSUMERS=2,ROW_TILES=2',
    ],
    ['matvec-q4', 'wgmma', 'm=40,n=136,k=896', 'TOKENS=32,CONSUMERS=4,ROW_TILES=1,SPLIT_K=1'],
    ['matvec-q4', 'wgmma', 'm=20,n=264,k=512,group=64', 'CONSUMERS=4,ROW_TILES=2,SPLIT_K=2'],
  ].map(([name, variant, shape, knobs]) => [name, variant, shape, knobs ? ['--knob', knobs] : []]),
)('%s by %s is right at %s', async (name, variant, shape, knobs) => {
  const flags = [...shapeFlags([shape]), ...knobs, ...AS_HOPPER, ...(onGpu ? [] : ['--no-probes'])];
  const checked = await kw(['check', name, '--variant', variant, ...flags, '--json']);
  expect(failures(checked)).toEqual([]);
  expect(checked.data.results).toMatchObject([{ status: 'pass' }]);
});

test.each([
  [{}, 'wgmma'],
  [{ deterministic: true }, 'wgmma-split'],
  [{ dim: 256 }, 'wgmma-split'],
  [{ masking: 'bias' }, 'mma'],
])('the backward with %o takes %s', (keys, variant) => {
  expect(variantFor(operators.attentionBackward, keys)).toBe(variant);
});

test.each([
  [{ m: 8 }, 'mma'],
  [{ m: 16 }, 'ring'],
  [{ m: 16, n: 28672 }, 'mma'],
  [{ m: 16, invariant: true }, 'mma'],
  [{ m: 32 }, 'wgmma'],
  [{ m: 2048 }, 'wgmma'],
  [{ m: 2048, invariant: true }, 'mma'],
])('the 4-bit product with %o takes %s', (keys, variant) => {
  expect(variantFor(operators.matvecQ4, keys)).toBe(variant);
});

test('wgmma reads static arrays in every swizzle, loaded through cuda/ptx', async () => {
  const { status, stdout, stderr } = await kw(['run', fixture('programs/wgmma.cu'), ...AS_HOPPER]);
  expect(status && stderr + stdout).toBe(0);
  expect(stdout).toContain('wrong: 0 0 0 0\n');
});

describe.runIf(!onGpu)('the cpu device finds', () => {
  const source = readFileSync(fixture('hopper', 'tile.cu'), 'utf8');
  const check = async (edited) => {
    const cwd = folder(fixture('hopper'));
    write(cwd, { 'tile.cu': edited });
    const { data } = await kw('check tile.kernel.ts --tier h100 --no-probes --json', { cwd });
    return data.results[0].faults.map(({ kind }) => kind);
  };

  test('nothing in a sound kernel', async () => expect(await check(source)).toEqual([]));

  test("nothing where one thread's wait frees an operand for the whole warpgroup", async () => {
    const reuse = `wgmma_wait<0>(sums);
  extern __shared__ int reused[];
  for (int i = 0; threadIdx.x == 0 && i < 2048; ++i) reused[i] = 0;`;
    expect(await check(source.replace('wgmma_wait<0>(sums);', reuse))).toEqual([]);
  });

  test.each([
    ['a load that nothing waits for', 'full.wait(0);', 'race'],
    ['sums that are read before their wait', 'wgmma_wait<0>(sums);', 'wrong-value'],
  ])('%s', async (_, removed, kind) => {
    expect(await check(source.replace(removed, ''))).toContain(kind);
  });
});
