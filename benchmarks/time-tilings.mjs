// Times many tilings of the Hopper GEMM, for fit-gemm.mjs. Needs a Hopper GPU, and about three minutes.
// Run after a build: node benchmarks/time-tilings.mjs times.json [seed]
// It draws from the seed and from seed + 1. Run gemm-sweep.mjs with neither.
import { writeFileSync } from 'node:fs';
import { combinations, groupBy, unique } from '../dist/core/collections.js';
import { formatPairs, parsePairs, resolveShape } from '../dist/core/shape.js';
import { gemm } from '../dist/operators/gemm/operator.js';
import { estimateUs } from '../dist/operators/gemm/wgmma-cost.js';
import { factsOf, TILINGS, whyUnfit } from '../dist/operators/gemm/wgmma-schedule.js';
import { backend, calibrated, openShape, precompile, sustain } from './lab.mjs';
import { flopsOf, textOf, transformerShapes } from './transformer-shapes.mjs';

const [LIKELY, FAMILIES, OTHERS, ROUNDS] = [12, 14, 6, 5];
const [SUSTAINED_SHAPES, SUSTAINED_TILINGS] = [12, 5];
/** Long enough for a memory-bound product to pass through the whole rotation of inputs. */
const ROUND_US = 1200;
const [POWER_HUNGRY_FLOPS, MOST_FLOPS] = [2e10, 8e11];

const [file, seed = 1001] = process.argv.slice(2);

/** With few rows the tilings differ most, so more of those are drawn. */
const layers = [
  ...transformerShapes(96, Number(seed)),
  ...transformerShapes(260, Number(seed) + 1).filter(({ m }) => m <= 512),
].filter((layer) => layer.m > 8 && flopsOf(layer) < MOST_FLOPS);
const kinds = ['layout=nn', 'dtype=e4m3', 'dtype=e4m3,scaling=block', 'out=f32'];
const shapes = [
  ...unique(layers.map(textOf)),
  ...[768, 1280, 1792, 2560, 5120].map((size) => `m=${size},n=${size},k=${size}`),
  ...kinds.flatMap((kind) =>
    ['m=96,n=6144,k=4096', 'm=640,n=4096,k=2048', 'm=3072,n=5120,k=6144'].map(
      (size) => `${size},${kind}`,
    ),
  ),
];

/** So many of the items, at even steps. */
const spread = (items, count) =>
  items.filter(
    (_, i) => Math.floor((i * count) / items.length) > Math.floor(((i - 1) * count) / items.length),
  );

/** The shapes whose best tilings also run alone for a whole period of the power controller. */
const sustained = spread(
  layers.filter((layer) => layer.m > 512 && flopsOf(layer) > POWER_HUNGRY_FLOPS),
  SUSTAINED_SHAPES,
).map(textOf);

/** The first of each kind. */
const leaders = (items, kindOf) => [...groupBy(items, kindOf).values()].map(([first]) => first);

/**
 * Those that the present model likes best, the best of each family that differs only in width, and a
 * spread of all that it finds at most 70% slower.
 */
function tilingsOf(text) {
  const facts = factsOf(resolveShape(gemm, parsePairs(text)));
  const ranked = combinations(TILINGS)
    .filter((knobs) => !whyUnfit(facts, knobs, backend.target))
    .map((knobs) => ({ knobs, us: estimateUs(facts, knobs, backend.target) }))
    .sort((a, b) => a.us - b.us);
  const others = ranked.slice(LIKELY).filter(({ us }) => us < 1.7 * ranked[0].us);
  const families = leaders(ranked, ({ knobs }) => formatPairs({ ...knobs, BLOCK_N: 0 }));
  return unique([
    ...ranked.slice(0, LIKELY),
    ...families.slice(0, FAMILIES),
    ...spread(others, OTHERS),
  ]).map(({ knobs }) => knobs);
}

const request = (knobs) => ({ variant: 'wgmma', knobs });
const plans = shapes.map((text) => ({ text, tilings: tilingsOf(text) }));
await precompile(
  plans.flatMap(({ text, tilings }) => tilings.map((knobs) => ['gemm', text, request(knobs)])),
);

const results = [];
for (const { text, tilings } of plans) {
  const lab = await openShape('gemm', text);
  const rows = [];
  for (const knobs of [null, ...tilings]) {
    const timeable = knobs ? lab.ours(request(knobs)) : await lab.peer('cublas');
    rows.push({ knobs, time: await calibrated(timeable, lab.sets, ROUND_US), samples: [] });
  }
  // Short turns share one clock, so these times compare cycles and not energy.
  for (let round = 0; round < ROUNDS; round++) {
    for (const { time, samples } of rows) samples.push(await time());
  }
  for (const row of rows) row.burstUs = row.samples.sort((a, b) => a - b)[ROUNDS >> 1];
  const [peer, ...ours] = rows;
  if (sustained.includes(text)) {
    // A tile's height and its cluster decide most of its energy.
    const kinds = leaders(
      ours,
      ({ knobs }) => `${knobs.BLOCK_M},${knobs.CLUSTER_M * knobs.CLUSTER_N}`,
    );
    await sustain(ours[0].time, 0.6);
    for (const row of kinds.slice(0, SUSTAINED_TILINGS))
      row.sustainedUs = await sustain(row.time, 1);
  }
  ours.sort((a, b) => a.burstUs - b.burstUs);
  results.push({
    shape: lab.shape,
    cublasUs: peer.burstUs,
    tilings: ours.map(({ knobs, burstUs, sustainedUs }) => ({ knobs, burstUs, sustainedUs })),
  });
  lab.close();
  const { target, info } = backend;
  writeFileSync(file, JSON.stringify({ device: info.name, target, results }));
}
process.exit(0);
