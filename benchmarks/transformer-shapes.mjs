// GEMM shapes of real transformer layers, drawn from a seed.
import { formatPairs } from '../dist/core/shape.js';

/** Hidden size, feed-forward size, fused query/key/value width, vocabulary. */
const MODELS = {
  'Llama 3 8B': [4096, 14336, 6144, 128256],
  'Llama 3 70B': [8192, 28672, 10240, 128256],
  'Llama 3.2 1B': [2048, 8192, 3072, 128256],
  'Llama 2 13B': [5120, 13824, 15360, 32000],
  'Qwen2.5 7B': [3584, 18944, 4608, 152064],
  'Qwen2.5 1.5B': [1536, 8960, 2048, 151936],
  'Gemma 2 2B': [2304, 9216, 4096, 256000],
  'Phi-3 mini': [3072, 8192, 9216, 32064],
  'BERT large': [1024, 4096, 3072, 30528],
  'GPT-2': [768, 3072, 2304, 50304],
};
const MOST_FLOPS = 4e12;

export const textOf = ({ m, n, k }) => formatPairs({ m, n, k });
export const flopsOf = ({ m, n, k }) => 2 * m * n * k;

/** m is log-uniform from 1 to 16384. With `unaligned`, n and k are moved off multiples of 8. */
export function transformerShapes(count, seed, unaligned = false) {
  let state = seed;
  const random = () => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return (Math.imul(state ^ (state >>> 15), 0x85ebca6b) >>> 0) / 2 ** 32;
  };
  const any = (items) => items[Math.floor(random() * items.length)];
  const shapes = new Map();
  while (shapes.size < count) {
    const [model, [hidden, inner, qkv, vocabulary]] = any(Object.entries(MODELS));
    const layers = {
      qkv: [qkv, hidden],
      output: [hidden, hidden],
      up: [inner, hidden],
      down: [hidden, inner],
      head: [vocabulary, hidden],
    };
    const [layer, sizes] = any(Object.entries(layers));
    // Each of `count` equal slices of the range gets one m.
    const raw = 2 ** ((14 * (shapes.size + random())) / count);
    const m = raw < 16 ? Math.round(raw) : 8 * Math.round(raw / 8);
    const [n, k] = sizes.map((size) => (unaligned ? size + any([-3, -1, 1, 3]) : size));
    if (flopsOf({ m, n, k }) <= MOST_FLOPS)
      shapes.set(`${m},${n},${k}`, { m, n, k, label: `${model} ${layer}` });
  }
  return [...shapes.values()];
}
