// Every standard shape beside its peer, as Markdown rows. Needs a GPU, and PyTorch for all but gemm.
// Run after a build: node benchmarks/peers.mjs [operator...] [-- flags of kw bench]
import { readFileSync } from 'node:fs';
import { groupBy } from '../dist/core/collections.js';
import { kw } from './support.mjs';

const PEERS = {
  gemm: 'cublas',
  'grouped-gemm': 'torch',
  'quantize-fp8': 'torch-compile',
  attention: 'cudnn',
  'attention-packed': 'flash2',
  'attention-backward': 'cudnn',
  'matvec-q4': 'torch',
  logp: 'torch-compile',
  'linear-logp': 'torch-compile',
  'grpo-loss': 'torch-compile',
  sample: 'torch',
  reduce: 'torch',
};
/** PyTorch gives cuDNN a window only as a mask. */
const peerOf = (operator, shape) => (shape.includes('window=') ? 'flash2' : PEERS[operator]);

function cellsOf({ medianUs, burstUs, tflops, gbPerS, roofline, relativeError, peers, faults }) {
  if (faults.length) return [faults[0].message];
  const [peer] = peers;
  return [
    medianUs.toPrecision(4),
    burstUs?.toPrecision(4) ?? '-',
    roofline?.bound === 'compute' ? `${Math.round(tflops)} TFLOP/s` : `${Math.round(gbPerS)} GB/s`,
    peer.ratio?.toFixed(3) ?? peer.unavailable.message,
    peer.relativeError ? (relativeError / peer.relativeError).toFixed(2) : '-',
  ];
}

const words = process.argv.slice(2);
const [operators, flags] = words.includes('--')
  ? [words.slice(0, words.indexOf('--')), words.slice(words.indexOf('--') + 1)]
  : [words, []];
const lines = readFileSync(new URL('standard-shapes.txt', import.meta.url), 'utf8').split('\n');
console.log("| Shape | µs | In a burst | Rate | Ratio | Error over the peer's |");
for (const operator of operators.length ? operators : Object.keys(PEERS)) {
  const all = lines
    .filter((line) => line.startsWith(`${operator} `))
    .map((line) => line.split(' ')[1]);
  for (const [peer, shapes] of groupBy(all, (shape) => peerOf(operator, shape))) {
    const shapeFlags = shapes.flatMap((shape) => ['--shape', shape]);
    const { device, results } = kw('bench', operator, '--peer', peer, ...shapeFlags, ...flags);
    console.log(`${operator} on ${device.name}, beside ${peer} (${results[0].peers[0]?.version})`);
    for (const [i, result] of results.entries())
      console.log(`| \`${shapes[i]}\` | ${cellsOf(result).join(' | ')} |`);
  }
}
