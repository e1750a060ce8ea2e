// How near `kw tune`'s winners are to the best of a slow, full search. Needs a Hopper GPU.
// Run after a build: node benchmarks/tuned-winners.mjs [shapes|ranges] [budget]
import { join } from 'node:path';
import { searchFully } from './full-search.mjs';
import { kw, work } from './support.mjs';

const SHAPES = [
  'm=16,n=4096,k=14336',
  'm=512,n=512,k=512',
  'm=48,n=1024,k=4096',
  'm=64,n=14336,k=4096',
  'm=1024,n=1024,k=1024',
  'm=3000,n=5120,k=13824',
];
const [RANGE_REST, UNSEEN] = ['n=4096,k=4096', [3, 11, 27, 52, 100, 210, 390, 777, 1500, 3100]];

const [part, budget = '64'] = process.argv.slice(2);
const spec = join(work, 'tuned.yaml');
const requestOf = ({ variant, knobs }) => ({ variant, knobs });
const nameOf = ({ variant, knobs }) => `${variant} ${Object.values(knobs)}`;
const tune = (...flags) =>
  kw('tune', 'gemm', '--no-default-specs', '--budget', budget, ...flags).results;

async function report(shape, choices) {
  const { all, given, best } = await searchFully(shape, choices.map(requestOf));
  const shares = given.map(
    ({ request, us }) => `${(us / best.us).toFixed(3)} (${nameOf(request)})`,
  );
  console.log(
    `${shape}: ${shares.join(', ')} of the best of ${all.length} (${nameOf(best.request)}, ${best.us.toPrecision(4)} us)`,
  );
}

if (part !== 'ranges') {
  const flags = SHAPES.flatMap((shape) => ['--shape', shape]);
  const runs = [1, 2, 3].map((seed) => tune(...flags, '--fresh', '--seed', `${seed}`));
  for (const [i, shape] of SHAPES.entries()) {
    const winners = runs.map((results) => results[i].best);
    await report(shape, winners);
  }
}

if (part !== 'shapes') {
  tune('--shape', `m=1..4096,${RANGE_REST}`, '--out', spec);
  for (const shape of UNSEEN.map((m) => `m=${m},${RANGE_REST}`)) {
    const flags = ['--shape', shape, '--spec', spec, '--no-default-specs'];
    await report(shape, [kw('spec', 'explain', 'gemm', ...flags)]);
  }
}
