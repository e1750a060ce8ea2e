// Whether `kw bench` gives the ratio that each side, alone in its own process, gives. Needs a Hopper GPU.
// Run after a build: node benchmarks/ground-truth.mjs [runs] [pair...]
import { execFileSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { kw } from './support.mjs';

/** Work at the power limit needs longer to settle, and to average over the cycles of its clock. */
const SECONDS = { long: [1, 3], short: [0.3, 2] };
/** A tiling that wastes power, since the heuristic's do not. */
const WASTEFUL = { BLOCK_M: 64, BLOCK_N: 128, CLUSTER_M: 1, CLUSTER_N: 1, SPLIT_K: 1 };
const PAIRS = [
  ['m=8192,n=8192,k=8192'],
  ['m=3000,n=5120,k=13824', WASTEFUL],
  ['m=2048,n=2048,k=2048', WASTEFUL],
  ['m=4096,n=4096,k=4096,dtype=f32'],
  ['m=1,n=3071,k=767'],
  ['m=512,n=512,k=512'],
  ['m=64,n=14336,k=4096'],
  ['m=1,n=14336,k=4096'],
  ['m=16,n=4096,k=14336'],
  ['m=8,n=1024,k=1024'],
];

if (process.argv[2] === 'alone') {
  const { calibrated, openShape, sustain } = await import('./lab.mjs');
  const [shape, [warm, seconds], request, chained] = JSON.parse(process.argv[3]);
  const lab = await openShape('gemm', shape);
  const time = await calibrated(
    request ? lab.ours(request, chained) : await lab.peer('cublas'),
    lab.sets,
  );
  await sustain(time, warm);
  console.log(await sustain(time, seconds));
  process.exit(0);
}

const alone = (...what) =>
  Number(
    execFileSync(process.execPath, [fileURLToPath(import.meta.url), 'alone', JSON.stringify(what)]),
  );

const [runs = 5, ...chosen] = process.argv.slice(2).map(Number);
for (const [shape, knobs = {}] of chosen.length ? chosen.map((i) => PAIRS[i]) : PAIRS) {
  const flags = Object.entries(knobs).flatMap((pair) => ['--knob', pair.join('=')]);
  const rows = Array.from(
    { length: runs },
    () => kw('bench', 'gemm', '--shape', shape, ...flags).results[0],
  );
  const [{ variant, knobs: used, timing, medianUs, burstUs, joules }] = rows;
  const seconds = SECONDS[timing.turns];
  const ours = alone(shape, seconds, { variant, knobs: used }, timing.overlap !== 'none');
  const truth = alone(shape, seconds, null) / ours;
  const peers = rows.map((row) => row.peers[0]);
  const worst = Math.max(...peers.map(({ ratio }) => Math.abs(ratio / truth - 1)));
  const overlap =
    Math.max(...peers.map(({ ratioLow }) => ratioLow)) <=
    Math.min(...peers.map(({ ratioHigh }) => ratioHigh));
  console.log(
    `${shape}: alone ${truth.toFixed(3)}; in ${timing.turns} turns ${peers.map(({ ratio, ratioLow, ratioHigh }) => `${ratio} [${ratioLow}, ${ratioHigh}]`).join(' ')}; at most ${(100 * worst).toFixed(1)}% off; intervals ${overlap ? 'overlap' : 'DO NOT overlap'}; ours ${medianUs} us (alone ${ours.toPrecision(4)}, burst ${burstUs}), ${joules} J`,
  );
}
