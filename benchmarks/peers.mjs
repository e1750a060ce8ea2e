// Every standard shape beside its peer, as Markdown rows. Needs a GPU, and PyTorch for all but gemm.
// Run after a build: node benchmarks/peers.mjs [operator...]
import { readFileSync } from 'node:fs';
import { kw } from './support.mjs';

const PEERS = {
  gemm: 'cublas',
  'grouped-gemm': 'torch',
  'quantize-fp8': 'torch-compile',
  attention: 'cudnn',
  'matvec-q4': 'torch',
  logp: 'torch-compile',
  'linear-logp': 'torch-compile',
  sample: 'torch',
  reduce: 'torch',
};

const lines = readFileSync(new URL('standard-shapes.txt', import.meta.url), 'utf8').split('\n');
for (const operator of process.argv.length > 2 ? process.argv.slice(2) : Object.keys(PEERS)) {
  const shapes = lines
    .filter((line) => line.startsWith(`${operator} `))
    .map((line) => line.split(' ')[1]);
  const { device, results } = kw(
    'bench',
    operator,
    '--peer',
    PEERS[operator],
    ...shapes.flatMap((shape) => ['--shape', shape]),
  );
  console.log(
    `${operator} on ${device.name}, beside ${PEERS[operator]} (${results[0].peers[0]?.version})`,
  );
  for (const [
    i,
    {
      medianUs,
      tflops,
      gbPerS,
      roofline,
      relativeError,
      peers: [peer],
      faults,
    },
  ] of results.entries()) {
    const rate =
      roofline?.bound === 'compute'
        ? `${Math.round(tflops)} TFLOP/s`
        : `${Math.round(gbPerS)} GB/s`;
    const cells = faults.length
      ? [faults[0].message]
      : [
          medianUs.toPrecision(4),
          rate,
          `${Math.round(roofline.pct)}%`,
          peer.ratio?.toFixed(3) ?? peer.unavailable.message,
          peer.relativeError ? (relativeError / peer.relativeError).toFixed(2) : '-',
        ];
    console.log(`| \`${shapes[i]}\` | ${cells.join(' | ')} |`);
  }
}
