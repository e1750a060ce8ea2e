// How near `kw tune`'s winners are to the best of a slow, full search. Needs a Hopper GPU.
// Run after a build: node benchmarks/tuned-winners.mjs [shapes|ranges]
import { join } from 'node:path';
import { Scope } from '../dist/core/collections.js';
import { spaceOf } from '../dist/features/tune/space.js';
import { backend, calibrated, openShape, precompile, sustain } from './lab.mjs';
import { kw, work } from './support.mjs';

const SHAPES = [
  'm=16,n=4096,k=14336',
  'm=128,n=4096,k=4096',
  'm=784,n=3072,k=3072',
  'm=1024,n=1024,k=1024',
  'm=1536,n=2560,k=2048',
  'm=3000,n=5120,k=2048',
];
const [RANGE_REST, UNSEEN] = ['n=4096,k=4096', [3, 11, 27, 52, 100, 210, 390, 777, 1500, 3100]];
/** Every candidate runs briefly. The fastest, and those in question, then run long enough to meet the power limit. */
const [BRIEF_SECONDS, FINALISTS, WARM_SECONDS, LONG_SECONDS] = [0.004, 6, 0.3, 0.5];

/** Each request's time over the best that any candidate has. */
async function overBest(text, requests) {
  const lab = await openShape('gemm', text);
  const all = spaceOf(lab.operator, lab.shape, backend.target, undefined, () => ({})).points.map(
    ({ variant, knobs }) => ({ variant, knobs }),
  );
  await precompile(all.map((request) => ['gemm', text, request]));
  const timeOf = async (request, long) => {
    const scope = new Scope();
    const time = await calibrated(lab.ours(request, true, scope), lab.sets, 1e6 * BRIEF_SECONDS);
    if (long) await sustain(time, WARM_SECONDS);
    const us = await (long ? sustain(time, LONG_SECONDS) : time());
    scope[Symbol.dispose]();
    return us;
  };
  const brief = [];
  for (const request of all) brief.push({ request, us: await timeOf(request, false) });
  const finalists = brief.toSorted((a, b) => a.us - b.us).slice(0, FINALISTS);
  const nameOf = ({ variant, knobs }) => JSON.stringify([variant, Object.entries(knobs).sort()]);
  const times = new Map();
  for (const request of [...requests, ...finalists.map((one) => one.request)]) {
    if (!times.has(nameOf(request))) times.set(nameOf(request), await timeOf(request, true));
  }
  lab.close();
  return requests.map((one) => (times.get(nameOf(one)) / Math.min(...times.values())).toFixed(3));
}

const [part] = process.argv.slice(2);
const tune = (shape, ...flags) =>
  kw('tune', 'gemm', '--shape', shape, '--no-default-specs', '--fresh', ...flags).results;

for (const shape of part === 'ranges' ? [] : SHAPES) {
  const winners = [1, 2, 3].map((seed) => {
    const { variant, knobs } = tune(shape, '--seed', `${seed}`, '--out', 'one.yaml')[0].best;
    return { variant, knobs };
  });
  console.log(`${shape}: three winners take ${await overBest(shape, winners)} of the best's time`);
}

if (part !== 'shapes') {
  const spec = join(work, 'ranges.yaml');
  tune(`m=1..4096,${RANGE_REST}`, '--out', spec);
  for (const m of UNSEEN) {
    const shape = `m=${m},${RANGE_REST}`;
    const { variant, knobs } = kw(
      'bench',
      'gemm',
      '--shape',
      shape,
      '--spec',
      spec,
      '--no-default-specs',
      '--peer',
      'none',
      '--repeat',
      '3',
    ).results[0];
    console.log(
      `${shape}: the spec takes ${await overBest(shape, [{ variant, knobs }])} of the best's time`,
    );
  }
}
