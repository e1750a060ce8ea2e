// How far `kw compare` can be trusted, and how quickly `kw check` answers after an edit. Needs a GPU.
// Run after a build: node benchmarks/verdicts.mjs
import { kw, write } from './support.mjs';

const TRIES = 20;

const source = (comment) => `// ${comment}
__global__ void chain(const float* x, float* y) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  float busy = i;
#pragma unroll
  for (int turn = 0; turn < TURNS; ++turn) busy = busy * 0.999f + 1;
  y[i] = (busy < 0 ? 3 : 2) * x[i];
}`;
write('chain.cu', source('first'));
write(
  'chain.kernel.ts',
  `const variant = (turns) => ({
    source: './chain.cu',
    knobs: { TURNS: [turns] },
    plan: ({ n }) => [{ kernel: 'chain', grid: [n / 256], block: [256], args: ['x', 'y'] }],
  });
  export default {
    name: 'chain',
    shapes: [{ n: 1 << 20 }],
    tensors: ({ n }) => ({ x: { role: 'in', dtype: 'f32', shape: [n] }, y: { role: 'out', dtype: 'f32', shape: [n] } }),
    reference: ({ x, y }, { n }) => { for (let i = 0; i < n; i++) y[i] = 2 * x[i]; },
    variants: { base: variant(2000), slower: variant(2062) },
  };`,
);

const check = () => kw('check', 'chain.kernel.ts', '--variant', 'base');
check();
write('chain.cu', source(`edited at ${Date.now()}`));
const { seconds, device } = check();
console.log(`kw check after an edit: ${seconds} s on ${device.name}`);

for (const variant of ['base', 'slower']) {
  const runs = Array.from(
    { length: TRIES },
    (_, seed) =>
      kw(
        'compare',
        'chain.kernel.ts',
        '--variant',
        variant,
        '--against',
        'base',
        '--seed',
        `${seed}`,
      ).results[0],
  );
  const count = (verdict) => `${runs.filter((run) => run.verdict === verdict).length} ${verdict}`;
  const speedups = runs.map(({ speedup }) => speedup.value);
  console.log(
    `${variant} against base: ${['keep', 'revert', 'inconclusive'].map(count).join(', ')}; speed-ups ${Math.min(...speedups)} to ${Math.max(...speedups)}`,
  );
}
