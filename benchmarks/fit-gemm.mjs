// Fits the Hopper GEMM's cost model to what time-tilings.mjs measured, and rewrites its constants.
// Every fourth shape is kept out of the fit, to test it. Needs no GPU.
// Run after a build: node benchmarks/fit-gemm.mjs times.json...
import { readFileSync, writeFileSync } from 'node:fs';
import { mapValues, minBy } from '../dist/core/collections.js';
import { sum } from '../dist/core/numbers.js';
import { burstNs, sustainedNs } from '../dist/operators/gemm/wgmma-cost.js';
import { FITTED } from '../dist/operators/gemm/wgmma-fitted.js';
import { factsOf } from '../dist/operators/gemm/wgmma-schedule.js';
import { workOf } from '../dist/operators/gemm/wgmma-work.js';

/** Constants that the times say little about stay near their present values. */
const INERTIA = 1e-4;
/** Tilings whose estimates are this close count as about equally likely to be picked. */
const DOUBT = 0.015;
/** Few shapes have sustained times, and they alone say what a card at its power limit prefers. */
const SUSTAINED_WEIGHT = 12;

const files = process.argv.slice(2).map((file) => JSON.parse(readFileSync(file, 'utf8')));

/** The tilings that have one kind of time, and how far each is behind the fastest. */
function rowsOf({ shape, tilings }, target, key) {
  const timed = tilings.filter((tiling) => tiling[key]);
  const least = Math.min(...timed.map((tiling) => tiling[key]));
  return timed.map((tiling) => ({
    work: workOf(factsOf(shape), tiling.knobs, target),
    log: Math.log(1000 * tiling[key]),
    loss: Math.log(tiling[key] / least),
  }));
}

const shapes = files.flatMap(({ target, results }) =>
  results.map((result) => ({
    // These stay near or under the power limit, so their bursts also judge the final choice.
    fewRows: result.shape.m <= 512,
    bursts: rowsOf(result, target, 'burstUs'),
    sustained: rowsOf(result, target, 'sustainedUs'),
  })),
);
const fitted = shapes.filter((_, i) => i % 4 !== 2);
const keptOut = shapes.filter((_, i) => i % 4 === 2);

/** The clock differs from shape to shape, so an error that all tilings share counts for little. */
function errorOf(errors, weights) {
  const mean = (values) => sum(values.map((value, i) => value * weights[i])) / sum(weights);
  const shared = mean(errors);
  return mean(errors.map((error) => (error - shared) ** 2)) + 0.1 * shared ** 2;
}

/** The model's error, and what a pick by `chooser` would lose. */
function lossOf(rows, costs, model, chooser = model) {
  if (!rows.length) return 0;
  const logs = rows.map(({ work }) => Math.log(model(work, costs)));
  const scores = chooser === model ? logs : rows.map(({ work }) => Math.log(chooser(work, costs)));
  const least = Math.min(...scores);
  const chances = scores.map((score) => Math.exp((least - score) / DOUBT));
  const regret = sum(rows.map(({ loss }, i) => loss * chances[i])) / sum(chances);
  const error = errorOf(
    rows.map(({ log }, i) => logs[i] - log),
    rows.map(({ loss }) => Math.exp(-4 * loss)),
  );
  return error + 0.1 * regret;
}

const objective = (costs) =>
  sum(
    fitted.map(
      ({ bursts, sustained, fewRows }) =>
        lossOf(bursts, costs, burstNs, fewRows ? sustainedNs : burstNs) +
        SUSTAINED_WEIGHT * lossOf(sustained, costs, sustainedNs),
    ),
  ) /
    fitted.length +
  INERTIA * sum(Object.keys(costs).map((name) => Math.log(costs[name] / FITTED[name]) ** 2));

/** A pattern search: each constant has a stride, which grows while it helps and else turns round. */
function fit() {
  let [costs, best] = [FITTED, objective(FITTED)];
  const strides = mapValues(FITTED, () => 0.2);
  for (let sweep = 0; sweep < 250; sweep++) {
    for (const [name, stride] of Object.entries(strides)) {
      const tried = { ...costs, [name]: costs[name] * Math.exp(stride) };
      const value = objective(tried);
      const helps = value < best;
      if (helps) [costs, best] = [tried, value];
      strides[name] = sweep % 50 === 49 ? 0.2 : stride * (helps ? 1.5 : -0.7);
    }
  }
  return mapValues(costs, (value) => Number(value.toPrecision(3)));
}

function report(name, set, costs) {
  const losses = set.map(
    ({ bursts, sustained }) =>
      minBy(sustained.length ? sustained : bursts, ({ work }) => sustainedNs(work, costs)).loss,
  );
  const percent = (loss) => `${(100 * Math.expm1(loss)).toFixed(1)}%`;
  console.log(
    `${set.length} shapes ${name}: the pick is ${percent(sum(losses) / set.length)} slower than the best measured on average, and ${percent(Math.max(...losses))} at worst`,
  );
}

const costs = fit();
report('fitted', fitted, costs);
report('kept out', keptOut, costs);
const devices = [...new Set(files.map(({ device }) => device))].join(' and an ');
writeFileSync(
  new URL('../src/operators/gemm/wgmma-fitted.ts', import.meta.url),
  `/** Written by benchmarks/fit-gemm.mjs, from times on an ${devices}. See wgmma-cost.ts. */
export const FITTED = {
${Object.entries(costs)
  .map(([name, value]) => `  ${name}: ${value},\n`)
  .join('')}};
`,
);
