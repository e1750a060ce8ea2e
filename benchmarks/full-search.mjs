// The best of all a GEMM's candidates at one shape, found by timing every one.
import { isDeepStrictEqual } from 'node:util';
import { minBy, Scope, unique } from '../dist/core/collections.js';
import { GPU_SAMPLING, LONG_TURNS, timeInTurns } from '../dist/features/bench/timer.js';
import { sustainedUs } from '../dist/features/bench/timings.js';
import { spaceOf } from '../dist/features/tune/space.js';
import { backend, openShape, precompile } from './lab.mjs';

/** All run briefly. The fastest race in short turns, and the best of those by the full method. */
const [SEMIFINALISTS, FINALISTS] = [32, 4];
/** Short turns cannot see who wastes power, so those that the cost model likes best go on too. */
const [ESTIMATED_SEMIFINALISTS, ESTIMATED_FINALISTS] = [12, 3];

/** The requests' times in one race, by the full method or in short turns. */
async function timesOf(lab, requests, fully) {
  const scope = new Scope();
  const long = { ...LONG_TURNS, fewest: 1, most: 1, details: false };
  const { timings } = await timeInTurns(
    requests.map((request) => lab.ours(request, false, scope)),
    lab.sets,
    fully
      ? { ...GPU_SAMPLING, maxMs: 600, long }
      : { ...GPU_SAMPLING, roundUs: 1000, warmupRounds: 1, rounds: 7, long: null },
    backend,
  );
  scope[Symbol.dispose]();
  return timings.map(sustainedUs);
}

async function briefUs(lab, executable) {
  const scope = new Scope();
  const timeable = lab.inputs.timeable(executable, scope);
  await timeable.prepare(2 * lab.sets);
  const passes = [await timeable.time(), await timeable.time()];
  scope[Symbol.dispose]();
  return Math.min(...passes) / (2 * lab.sets);
}

const lowest = (all, key, count) =>
  all
    .filter((one) => one[key])
    .sort((a, b) => a[key] - b[key])
    .slice(0, count);

/** Every candidate, with its times. Those of the final race have `us`, and `asked` are among them. */
export async function searchFully(text, asked) {
  const lab = await openShape('gemm', text);
  const all = spaceOf(lab.operator, lab.shape, backend.target, undefined, () => ({})).points.map(
    ({ variant, knobs, estimate }) => ({ request: { variant, knobs }, estimate }),
  );
  await precompile(all.map(({ request }) => ['gemm', text, request]));
  const race = async (key, entrants, fully) => {
    const field = unique(entrants);
    const requests = field.map(({ request }) => request);
    for (const [i, us] of (await timesOf(lab, requests, fully)).entries()) field[i][key] = us;
    return field;
  };
  for (const one of all) one.briefUs = await briefUs(lab, lab.load(one.request));
  const semifinalists = await race('shortUs', [
    ...lowest(all, 'briefUs', SEMIFINALISTS),
    ...lowest(all, 'estimate', ESTIMATED_SEMIFINALISTS),
  ]);
  const reach = 1.1 * minBy(semifinalists, ({ shortUs }) => shortUs).shortUs;
  const near = semifinalists.filter(({ shortUs }) => shortUs < reach);
  const given = asked.map((one) => all.find(({ request }) => isDeepStrictEqual(request, one)));
  const finalists = [
    ...lowest(near, 'shortUs', FINALISTS),
    ...lowest(near, 'estimate', ESTIMATED_FINALISTS),
  ];
  await race('us', [...finalists, ...given], true);
  lab.close();
  return { all, given, best: lowest(all, 'us', 1)[0] };
}
