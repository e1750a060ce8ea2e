// The dispatched GEMM beside cuBLAS on transformer shapes that no spec or cost model was tuned on.
// Needs a GPU. Run after a build: node benchmarks/gemm-sweep.mjs [plot.svg] [seed]
import { writeFileSync } from 'node:fs';
import { kw } from './support.mjs';
import { transformerShapes } from './transformer-shapes.mjs';

function sweep(name, shapes) {
  const flags = shapes.flatMap(({ m, n, k }) => ['--shape', `m=${m},n=${n},k=${k}`]);
  const { device, results } = kw('bench', 'gemm', '--no-default-specs', ...flags);
  const points = results.map(({ peers, knobs, faults }, i) => {
    if (faults.length) throw new Error(faults[0].message);
    return { ...shapes[i], ratio: peers[0].ratio, tiling: Object.values(knobs).join() };
  });
  for (const { m, n, k, label, ratio, tiling } of points)
    console.log(`${ratio.toFixed(3)}  ${m}×${n}×${k}  ${label}  (${tiling})`);
  const ratios = points.map(({ ratio }) => ratio);
  const mean = Math.exp(ratios.reduce((sum, ratio) => sum + Math.log(ratio), 0) / ratios.length);
  const summary = `${points.length} ${name} shapes on ${device.name}: geometric mean ${mean.toFixed(3)}, from ${Math.min(...ratios).toFixed(2)} to ${Math.max(...ratios).toFixed(2)}`;
  console.log(`${summary}\n`);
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

const seed = Number(process.argv[3] ?? 4);
const aligned = sweep('aligned', transformerShapes(40, seed));
if (process.argv[2]) writeFileSync(process.argv[2], plot(aligned));
sweep('unaligned', transformerShapes(8, seed, true));
