import { delimiter } from 'node:path';
import { operators, tiers } from 'kernelwright';
import { describe, expect, test } from 'vitest';
import { folder, hasCudaCompiler, kw, lacks, shapeFlags, WITHOUT_SASS } from './support/kw.ts';
import { scaleProject } from './support/scale.ts';

/** CI lists one folder for each NVRTC release. Elsewhere, whichever compiler is found. */
const TOOLKITS = process.env.KW_TEST_TOOLKITS?.split(delimiter) ?? [''];

/** Several of these compile at once, and a GEMM has dozens of builds. */
const PATIENCE_MS = 1_500_000;

/** A tier of each architecture: the first. */
const ONE_OF_EACH = Object.keys(tiers).filter(
  (name, i, all) =>
    all.findIndex((other) => tiers[other].target.arch === tiers[name].target.arch) === i,
);

/** Hopper meets every release. The others take turns, to save half of a long test. */
const toolkitsOf = (tier, index) =>
  tier === 'h100' || process.env.KW_TEST_EVERY_BUILD
    ? TOOLKITS
    : [TOOLKITS[index % TOOLKITS.length]];

/** Nearly all their kernels are those of other operators, so one architecture will do. */
const MADE_OF_OTHERS = [
  'attention-packed',
  'attention-packed-backward',
  'linear-logp-backward',
  'grpo-loss',
];

const MORE_SHAPES = {
  'matvec-q4': ['m=16,n=4096,group=32,dtype=f16', 'm=64,n=28672'],
  logp: ['vocab=50257,entropy=true,gradient=true'],
  sample: ['vocab=50257,dtype=f32', 'perRow=true,logp=true'],
  'attention-backward': ['dim=256,causal=true,window=512,softCap=30,sinks=true'],
  attention: [
    'dim=64,dtype=f16',
    'dim=256,causal=true,lengths=true,lse=true',
    'seq=1,dim=256',
    'seq=1,page=16',
    'batch=64,heads=32,kvHeads=8,seq=1,page=16,sharedPrefix=2048,softCap=30,sinks=true',
  ],
  'grouped-gemm': ['pass=input-grad,dtype=f16', 'pass=weight-grad', 'groups=64,m=2048'],
  'quantize-fp8': ['blockRows=128,columns=1001,dtype=f32'],
  gemm: [
    'dtype=e4m3,scaling=block',
    'm=1,n=3071,k=767',
    'm=16,layout=nn',
    'dtype=f16,layout=nn',
    'dtype=tf32,layout=tn',
    'dtype=e4m3',
    'm=128',
    'm=208,n=128256,k=8192',
    'm=4097,n=4095,k=4099,bias=true,activation=gelu',
  ],
};

describe.skipIf(lacks(hasCudaCompiler))(
  'every variant compiles for every architecture it supports',
  () => {
    const cases = ONE_OF_EACH.flatMap((tier, index) =>
      toolkitsOf(tier, index).flatMap((toolkit) =>
        Object.values(operators)
          .filter(
            ({ name }) =>
              !MADE_OF_OTHERS.includes(name) || (tier === 'h100' && toolkit === TOOLKITS.at(-1)),
          )
          .map((operator) => [operator.name, tier, toolkit, operator]),
      ),
    );
    test.concurrent.each(cases)(
      '%s on %s %s',
      async (name, tier, toolkit, operator) => {
        const shapes = shapeFlags([...operator.shapes, ...(MORE_SHAPES[name] ?? [])]);
        const { json, data } = await kw(
          ['inspect', name, '--tier', tier, '--variant', 'all', ...shapes, '--json'],
          { env: { KW_CUDA_HOME: toolkit, ...WITHOUT_SASS } },
        );
        expect(json.error).toBeUndefined();
        if (toolkit) expect(data.kernels[0].compiler).toBe(`NVRTC ${/\d+\.\d+$/.exec(toolkit)[0]}`);
        // Warnings cover spills, local memory and a serialised wgmma.
        expect(
          data.kernels.flatMap(({ kernel, shape, warnings }) =>
            warnings.map((warning) => [kernel, shape, warning]),
          ),
        ).toEqual([]);
        const supported = (await kw(['list', name, '--json'])).data.operators[0].variants.filter(
          ({ runsOn }) => runsOn.includes(tier),
        );
        expect(new Set(data.kernels.map(({ variant }) => variant))).toEqual(
          new Set(supported.map((variant) => variant.name)),
        );
      },
      PATIENCE_MS,
    );
  },
);

describe.skipIf(lacks(hasCudaCompiler))('inspect', () => {
  const inspect = async (source, block = 256) => {
    const cwd = scaleProject({ knobs: `{ BLOCK: [${block}] }` }, { 'scale.cu': source });
    return (await kw('inspect scale.kernel.ts --tier a100 --json', { cwd })).data.kernels[0];
  };

  test('a declaration may take the Hopper GEMM with only its tiling knobs', async () => {
    const cwd = folder({
      'own.kernel.ts': `import { operators } from 'kernelwright';
        const knobs = { BLOCK_M: [64], BLOCK_N: [64], CLUSTER_M: [1], CLUSTER_N: [1], SPLIT_K: [1] };
        export default { ...operators.gemm, variants: { own: { ...operators.gemm.variants.wgmma, knobs, suggest: undefined } } };`,
    });
    const { data } = await kw('inspect own.kernel.ts --tier h100 --json', { cwd });
    expect(data.kernels).toMatchObject([{ kernel: 'gemm_wgmma', spillBytes: 0 }]);
  });

  test('names what limits occupancy', async () => {
    const facts = await inspect(`__global__ void scale(const float* x, float* y, float by, int n) {
      __shared__ float tile[10000];
      tile[threadIdx.x] = x[n]; __syncthreads(); y[0] = tile[n];
    }`);
    expect(facts).toMatchObject({
      sharedBytes: 40000,
      blocksPerSm: 4,
      occupancyPct: 50,
      occupancyLimiter: 'shared memory',
      spillBytes: 0,
    });
  });

  test('explains local memory and warnings, and counts instructions', async () => {
    const facts = await inspect(`__global__ void scale(const float* x, float* y, float by, int n) {
      int unused;
      float table[256];
      for (int i = 0; i < 256; ++i) table[i] = i * by;
      y[0] = table[n] + reinterpret_cast<const float4*>(x)[0].x * reinterpret_cast<const float4*>(x)[0].w;
    }`);
    expect(facts.stackBytes).toBe(1024);
    expect(facts.warnings).toEqual([
      expect.stringMatching(/local memory/),
      expect.stringMatching(/scale\.cu:2: .*unused/),
    ]);
    if (!lacks(facts.instructions)) expect(facts.instructions.localMemory).toBeGreaterThan(0);
  });

  test('reports a serialised wgmma in plain words', async () => {
    const source = `#include <kw/wgmma.cuh>
    __global__ void scale(const float* x, float* y, float by, int n) {
      float sums[8] = {};
      kw::wgmma_fence(sums);
      for (int i = 0; i < n; ++i) kw::wgmma<kw::f16, 16>(sums, i, i, true), printf("%d", i);
      kw::wgmma_commit(); kw::wgmma_wait<0>(sums);
      y[0] = sums[0];
    }`;
    const { data } = await kw('inspect scale.kernel.ts --tier h100 --json', {
      cwd: scaleProject({}, { 'scale.cu': source }),
    });
    expect(data.kernels[0].warnings).toContainEqual(expect.stringMatching(/wgmma is serialised/));
  });
});
