import { join } from 'node:path';
import { attention, gemm, openDevice, reduce } from 'kernelwright';
import { DEVICE, folder } from './kw.ts';

/** Traces two matrix products, attention and a sum. `change` may alter any step. */
export function tracePipeline({ device: name = DEVICE, trace = {}, ...change } = {}) {
  const path = join(folder(), 'trace');
  using device = openDevice(name, { trace: { path, ...trace } });
  const x = device.random([32, 64], 'bf16', 1);
  const [first, second] = [2, 3].map((seed) => device.random([64, 64], 'bf16', seed));
  change.weights?.(second);
  const hidden = gemm(x, first, { alpha: 0.125, ...change.first });
  if (change.extra) reduce(hidden);
  const q = gemm(hidden, second, { alpha: 0.125, ...change.second }).reshape([1, 1, 32, 64]);
  reduce(attention(q, q, q, change.attention));
  return path;
}
