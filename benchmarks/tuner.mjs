// How quickly and how well `kw tune` searches. Needs a Hopper GPU.
// Run after a build: node benchmarks/tuner.mjs
import { cpSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { kw, ROOT, work, write } from './support.mjs';

const SHAPE = ['--shape', 'm=1536,n=2560,k=2048'];

// A private copy of the Hopper GEMM, so that nothing comes from the compile cache, and three planted faults.
cpSync(join(ROOT, 'src/operators/gemm'), join(work, 'gemm'), { recursive: true });
write(
  'planted.cu',
  `${readFileSync(join(ROOT, 'src/operators/include/kw/numeric.cuh'), 'utf8').replace('#pragma once', '')}
__global__ void planted(kw::bf16* c) {
  while (FAULT == 3 && *(volatile kw::u16*)c != 1) {}
  c[FAULT == 2 ? 1ll << 40 : 0].bits = 0;
}`,
);
write(
  'space.kernel.ts',
  `import { operators } from 'kernelwright';
  const { wgmma } = operators.gemm.variants;
  const knobs = { BLOCK_M: [128, 64, 192, 256], BLOCK_N: [64, 80, 96, 112, 128, 144, 160, 176, 192, 224, 256], CLUSTER_M: [1, 2], CLUSTER_N: [1, 2], SPLIT_K: [1, 2, 3], TRANSPOSED: [0, 1] };
  export default { ...operators.gemm, variants: {
    // The heuristic's first guess is withheld. With BLIND set, so are its estimates.
    wgmma: { ...wgmma, source: './gemm/wgmma.cu', knobs, suggest: undefined, estimate: process.env.BLIND ? undefined : wgmma.estimate },
    planted: { source: './planted.cu', knobs: { FAULT: [1, 2, 3] }, plan: () => [{ kernel: 'planted', grid: [1], block: [1], args: ['c'] }] },
  } };`,
);

const tune = (out, ...flags) => {
  const {
    results: [result],
    seconds,
  } = kw('tune', 'space.kernel.ts', ...SHAPE, '--no-default-specs', '--out', out, ...flags);
  const failed = result.candidates
    .map(({ status }) => status)
    .filter((status) => status !== 'ok' && status !== 'slow');
  console.log(
    `${out}: ${result.candidates.length} of ${result.space} in ${seconds} s on ${result.gpu}; failed: ${failed.join(', ')}`,
  );
  return result.best.knobs;
};
const winners = {
  first: tune('first.yaml'),
  repeat: tune('repeat.yaml'),
  second: tune('second.yaml', '--seed', '2', '--fresh'),
  quarter: tune('quarter.yaml', '--budget', '25%', '--fresh'),
};

process.env.BLIND = '1';
winners.blindQuarter = tune('blind-quarter.yaml', '--budget', '25%', '--fresh');

const fixed = Object.entries(winners).map(
  ([name, knobs]) => `${name}: { ...wgmma, suggest: () => (${JSON.stringify(knobs)}) }`,
);
write(
  'winners.kernel.ts',
  `import { operators } from 'kernelwright';
  const { wgmma } = operators.gemm.variants;
  export default { ...operators.gemm, variants: { ${fixed.join(', ')} } };`,
);
for (const name of ['second', 'quarter', 'blindQuarter']) {
  const { speedup } = kw(
    'compare',
    'winners.kernel.ts',
    ...SHAPE,
    '--no-default-specs',
    '--variant',
    name,
    '--against',
    'first',
  ).results[0];
  console.log(
    `${name} (${Object.values(winners[name])}) runs at ${speedup.value} of first (${Object.values(winners.first)})`,
  );
}
