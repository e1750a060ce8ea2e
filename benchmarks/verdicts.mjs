// How far `kw compare` can be trusted, and how quickly `kw check` answers after an edit. Needs a GPU.
// Run after a build: node benchmarks/verdicts.mjs [trials against itself] [trials of a slowdown]
import { kw, write } from './support.mjs';

const [SAME = 200, SLOWER = 20] = process.argv.slice(2).map(Number);
const N = 1 << 19;

const source = (comment) => `// ${comment}
__global__ void chain(const float* x, float* y) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  float busy = i;
#pragma unroll 41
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
    shapes: [{ n: ${N} }],
    tensors: ({ n }) => ({ x: { role: 'in', dtype: 'f32', shape: [n] }, y: { role: 'out', dtype: 'f32', shape: [n] } }),
    reference: ({ x, y }, { n }) => { for (let i = 0; i < n; i++) y[i] = 2 * x[i]; },
    variants: { base: variant(98 * 41), slower: variant(100 * 41) },
  };`,
);

const check = () => kw('check', 'chain.kernel.ts', '--variant', 'base');
check();
write('chain.cu', source(`edited at ${Date.now()}`));
const { seconds, device } = check();
console.log(`kw check after an edit: ${seconds} s on ${device.name}`);

for (const [variant, trials] of [
  ['base', SAME],
  ['slower', SLOWER],
]) {
  // Each size is a trial of its own, with its own buffers and graphs.
  const sizes = `n=${N}..${N + 256 * (trials - 1)}:256`;
  const runs = kw(
    'compare',
    'chain.kernel.ts',
    '--variant',
    variant,
    '--against',
    'base',
    '--shape',
    sizes,
  ).results;
  const count = (verdict) => `${runs.filter((run) => run.verdict === verdict).length} ${verdict}`;
  const speedups = runs.map(({ speedup }) => speedup.value);
  console.log(
    `${variant} against base: ${['keep', 'revert', 'inconclusive'].map(count).join(', ')}; speed-ups ${Math.min(...speedups)} to ${Math.max(...speedups)}`,
  );
}
