/** Inline SVG, coloured by the page's style. Each chart takes one device's results. */
import { groupBy } from '../../../core/collections.ts';
import { range } from '../../../core/numbers.ts';
import { clip, figure } from '../../../formats/text.ts';
import type { Timing } from '../collect.ts';
import { html, type Markup } from './markup.ts';

const WIDTH = 920;

/** Maps [low, high] to [from, to] by the logarithm. */
const logScale = (low: number, high: number, from: number, to: number) => (value: number) =>
  Number((from + ((to - from) * Math.log(value / low)) / Math.log(high / low)).toFixed(1));

export interface Ratio {
  label: string;
  ratio: number;
  low: number | null;
  high: number | null;
}

/** Bars from 1, so that a loss points left and a win right. */
export function ratioChart(ratios: Ratio[], title: string): Markup {
  const [ROW, LABELS] = [22, 470];
  const values = ratios.map(({ ratio }) => ratio);
  const [low, high] = [Math.min(0.8, ...values), Math.max(1.25, ...values)];
  const x = logScale(low, high, LABELS + 10, WIDTH - 70);
  const within = (value: number) => x(Math.min(high, Math.max(low, value)));
  const bottom = ROW * ratios.length + 6;
  const candidates =
    high / low > 30
      ? [0.001, 0.01, 0.1, 1, 10, 100]
      : high / low > 2.5
        ? [0.05, 0.1, 0.25, 0.5, 1, 2, 4, 8, 16]
        : [0.5, 0.8, 0.9, 1, 1.1, 1.25, 1.5, 2];
  const ticks = candidates.filter((tick) => tick >= low && tick <= high);
  return html`<svg class="chart" viewBox="0 0 ${WIDTH} ${bottom + 22}" role="img" aria-label="${title}">
${ticks.map((tick) => html`<path class="${tick === 1 ? 'axis' : 'grid'}" d="M${x(tick)} 0V${bottom}"/><text class="quiet" x="${x(tick)}" y="${bottom + 15}" text-anchor="middle">${tick}×</text>`)}
${ratios.map(({ label, ratio, low: from, high: to }, i) => {
  const y = ROW * i + 6;
  return html`<g><title>${label}</title><text x="0" y="${y + 11}">${clip(label, 74)}</text>
<rect class="${ratio < 1 ? 'loss' : 'win'}" x="${Math.min(x(1), x(ratio))}" y="${y}" width="${Math.max(1, Math.abs(x(ratio) - x(1))).toFixed(1)}" height="14"/>
${from !== null && to !== null && html`<path class="axis" d="M${within(from)} ${y + 7}H${within(to)}"/>`}
<text x="${WIDTH}" y="${y + 11}" text-anchor="end">${figure(ratio, 3)}×</text></g>`;
})}</svg>`;
}

/** Points carry their row's number in the table below. Each unit has its own measured roof. */
export function rooflineChart(timings: Timing[], title: string): Markup | null {
  const points = timings.flatMap(
    ({ flops, bytes, tflops, roofline, status, operator, variant }, i) =>
      status === 'ok' && flops && bytes && tflops && roofline
        ? {
            number: i + 1,
            label: `${operator} ${variant}`,
            intensity: flops / bytes,
            tflops,
            ceilings: roofline.ceilings,
          }
        : [],
  );
  if (!points.length) return null;
  const [HEIGHT, LEFT, BOTTOM] = [380, 64, 336];
  const slope = Math.max(...points.map(({ ceilings }) => ceilings.gbPerS)) / 1000;
  const roofs = [...groupBy(points, ({ ceilings }) => ceilings.unit)].flatMap(([unit, group]) => {
    const peak = Math.max(...group.map(({ ceilings }) => ceilings.tflops ?? 0));
    return peak ? { unit, peak } : [];
  });
  const decades = (values: number[]) => {
    const [low, high] = [
      Math.floor(Math.log10(Math.min(...values) / 1.2)),
      Math.ceil(Math.log10(Math.max(...values) * 1.2)),
    ];
    return range(high - low + 1).map((i) => Number(`1e${low + i}`));
  };
  const xs = decades([
    ...points.map(({ intensity }) => intensity),
    ...roofs.map(({ peak }) => (3 * peak) / slope),
  ]);
  const ys = decades([
    ...points.map(({ tflops }) => tflops),
    ...roofs.map(({ peak }) => peak),
    slope * xs[0]!,
  ]);
  const [x, y] = [
    logScale(xs[0]!, xs.at(-1)!, LEFT, WIDTH - 24),
    logScale(ys[0]!, ys.at(-1)!, BOTTOM, 12),
  ];
  const top = Math.min(
    ys.at(-1)!,
    slope * xs.at(-1)!,
    roofs.length ? Math.max(...roofs.map(({ peak }) => peak)) : Number.POSITIVE_INFINITY,
  );
  // Points that would cover each other share a label.
  const clusters = groupBy(
    points,
    ({ intensity, tflops }) => `${Math.round(x(intensity) / 40)} ${Math.round(y(tflops) / 24)}`,
  );
  return html`<svg class="chart" viewBox="0 0 ${WIDTH} ${HEIGHT}" role="img" aria-label="${title}">
${xs.map((tick) => html`<path class="grid" d="M${x(tick)} 12V${BOTTOM}"/><text class="quiet" x="${x(tick)}" y="${BOTTOM + 16}" text-anchor="middle">${tick}</text>`)}
${ys.map((tick) => html`<path class="grid" d="M${LEFT} ${y(tick)}H${WIDTH - 24}"/><text class="quiet" x="${LEFT - 8}" y="${y(tick) + 4}" text-anchor="end">${tick}</text>`)}
<text class="quiet" x="${WIDTH / 2}" y="${HEIGHT - 6}" text-anchor="middle">FLOP per byte</text>
<text class="quiet" transform="translate(12 174) rotate(-90)" text-anchor="middle">TFLOP/s</text>
<path class="roof" d="M${LEFT} ${y(slope * xs[0]!)}L${x(top / slope)} ${y(top)}"/>
<text x="${LEFT + 8}" y="28">measured roofs; the slope is ${figure(1000 * slope)} GB/s</text>
${roofs.map(({ unit, peak }) => html`<path class="roof" d="M${x(Math.max(xs[0]!, peak / slope))} ${y(peak)}H${WIDTH - 24}"/><text x="${WIDTH - 28}" y="${y(peak) - 4}" text-anchor="end">${unit}: ${figure(peak)}</text>`)}
${points.map(({ number, label, intensity, tflops }) => html`<circle class="win" cx="${x(intensity)}" cy="${y(tflops)}" r="4"><title>${number}: ${label}, ${figure(tflops)} TFLOP/s</title></circle>`)}
${[...clusters.values()].map((group) => html`<text x="${x(group[0]!.intensity)}" y="${Math.max(...group.map(({ tflops }) => y(tflops))) + 17}" text-anchor="middle">${clip(group.map(({ number }) => number).join(','), 10)}</text>`)}
</svg>`;
}
