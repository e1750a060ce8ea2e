// The dispatched GEMM beside cuBLAS on transformer shapes that no spec or cost model was tuned on.
// Needs a GPU. Run after a build: node benchmarks/gemm-sweep.mjs [plot.svg] [seed] [unaligned]
import { writeFileSync } from 'node:fs';
import { ratioOf, sustainedUs } from '../dist/features/bench/timings.js';
import { FULL_RACE } from '../dist/features/tune/race.js';
import { backend, measureDispatched, precompile } from './lab.mjs';
import { textOf, transformerShapes } from './transformer-shapes.mjs';

/** Checked, and timed as the tuner's final is: with one long turn a side, and no bursts. */
async function bench(shape) {
  const { m, n, k, label } = shape;
  const options = { peers: ['cublas'], sampling: FULL_RACE };
  const { choice, candidates, peers } = await measureDispatched('gemm', textOf(shape), options);
  const [[ours], [peer]] = [candidates, peers];
  const problem = ours.faults[0] ?? peer.unavailable;
  if (problem) throw new Error(`${m}×${n}×${k}: ${problem.message}`);
  const ratio = Number(ratioOf(peer.timings, ours.timings).value.toFixed(3));
  const us = sustainedUs(ours.timings).toPrecision(4);
  console.log(
    `${ratio.toFixed(3)}  ${m}×${n}×${k}  ${label}  (${choice.variant} ${Object.values(choice.knobs)}, ${us} us)`,
  );
  return { ...shape, ratio, error: ours.relativeError / peer.relativeError };
}

async function sweep(name, shapes) {
  await precompile(shapes.map((shape) => ['gemm', textOf(shape), {}]));
  const points = [];
  for (const shape of shapes) points.push(await bench(shape));
  const ratios = points.map(({ ratio }) => ratio);
  const mean = Math.exp(ratios.reduce((sum, ratio) => sum + Math.log(ratio), 0) / ratios.length);
  const summary = `${points.length} ${name} shapes on ${backend.info.name}: geometric mean ${mean.toFixed(3)}, from ${Math.min(...ratios).toFixed(2)} to ${Math.max(...ratios).toFixed(2)}`;
  const error = Math.max(...points.map(({ error }) => error));
  console.log(`${summary}. The error is at most ${error.toFixed(2)} times cuBLAS's.`);
  return { points, summary };
}

function plot({ points, summary }) {
  const [low, high] = [
    0.8,
    Math.max(1.3, ...points.map(({ ratio }) => Math.ceil(10 * ratio) / 10)),
  ];
  const x = (m) => (60 + (Math.log2(m) / 14) * 630).toFixed(1);
  const y = (ratio) => (290 - ((Math.max(ratio, low) - low) / (high - low)) * 250).toFixed(1);
  const levels = Array.from(
    { length: Math.round(10 * (high - low)) + 1 },
    (_, i) => Math.round(10 * low + i) / 10,
  );
  return [
    '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 720 340" font-family="sans-serif" font-size="12">',
    `<title>${summary}</title><rect width="720" height="340" fill="white"/><text x="60" y="22">cuBLAS's time over ours. ${summary}</text>`,
    ...levels.map(
      (level) =>
        `<path d="M50 ${y(level)}H700" stroke="${level === 1 ? 'black' : '#ddd'}"/><text x="22" y="${y(level)}" dy="4">${level.toFixed(1)}</text>`,
    ),
    ...[1, 4, 16, 64, 256, 1024, 4096, 16384].map(
      (m) => `<text x="${x(m)}" y="310" text-anchor="middle">${m}</text>`,
    ),
    '<text x="375" y="330" text-anchor="middle">m (rows of activations)</text>',
    ...points.map(
      ({ m, n, k, label, ratio }) =>
        `<circle cx="${x(m)}" cy="${y(ratio)}" r="4" fill="${ratio < 1 ? '#c2410c' : '#1d4ed8'}"><title>${m}×${n}×${k}, ${label}: ${ratio}</title></circle>`,
    ),
    '</svg>\n',
  ].join('\n');
}

const [file, seed = 2026, unaligned] = process.argv.slice(2);
const shapes = transformerShapes(100, Number(seed), Boolean(unaligned));
const result = await sweep(unaligned ? 'unaligned' : 'aligned', shapes);
if (file) writeFileSync(file, plot(result));
