/** The part of a report that was measured on one device. */
import { groupBy } from '../../../core/collections.ts';
import { formatPairs } from '../../../core/shape.ts';
import { clip, figure, microseconds, percent } from '../../../formats/text.ts';
import type { HotLine } from '../../profile/schema.ts';
import { factsOf, heading, KERNEL_HEADER, kernelRow } from '../../profile/text.ts';
import { verdictLines } from '../../profile/timeline/text.ts';
import { idOf } from '../../tune/space.ts';
import { WORKLOAD_HEADER, workloadRow } from '../../validate/text.ts';
import type { Artifact, Kind, StoredWorkload } from '../artifacts.ts';
import type { DeviceResults, Timing } from '../collect.ts';
import { ratioChart, rooflineChart } from './charts.ts';
import { type Content, html, htmlTable } from './markup.ts';
import { history, presentState } from './state.ts';

const [MOST_LAUNCHES, MOST_LINES, MOST_KERNELS] = [8, 60, 15];

export const ofKind = <K extends Kind>(artifacts: Artifact[], kind: K) =>
  artifacts.filter((artifact) => artifact.kind === kind) as Artifact<K>[];

const titled = (title: string, parts: Content[]): Content =>
  parts.length > 0 && html`<h3>${title}</h3>${parts}`;
const leftOut = (count: number, what: string) =>
  count > 0 && html`<p class="quiet">${count} more ${what} are left out.</p>`;

function speed({ name, timings }: DeviceResults): Content {
  if (!timings.length) return null;
  const ratios = timings.flatMap(({ operator, variant, shape, peers, status }, i) =>
    peers.flatMap(({ name: peer, ratio, ratioLow, ratioHigh }) =>
      ratio && status === 'ok'
        ? {
            label: `${i + 1}. ${operator} ${variant} vs ${peer}, ${formatPairs(shape)}`,
            ratio,
            low: ratioLow,
            high: ratioHigh,
          }
        : [],
    ),
  );
  const roofline = rooflineChart(timings, `Roofline on ${name}`);
  const rowOf = (row: Timing, i: number) => [
    i + 1,
    `${row.operator} ${row.variant}`,
    formatPairs(row.shape) + (row.cache === 'hot' ? ' (hot cache)' : ''),
    formatPairs(row.knobs),
    row.status,
    row.medianUs,
    row.tflops,
    row.gbPerS,
    row.roofline ? `${percent(row.roofline.pct)} of ${row.roofline.bound}` : '-',
  ];
  return [
    ratios.length > 0 &&
      html`<h3>Beside the peers</h3><p class="quiet">The peer's time over ours. Above 1, ours is faster.</p>${ratioChart(ratios, `Ratios to peers on ${name}`)}`,
    roofline && html`<h3>Roofline</h3>${roofline}`,
    html`<h3>Timings</h3>`,
    htmlTable(
      ['#', 'Kernel', 'Shape', 'Knobs', 'Status', 'µs', 'TFLOP/s', 'GB/s', 'Roofline'],
      timings.map(rowOf),
    ),
  ];
}

/** The lines that have samples, in the order of their files. */
function source(hotLines: HotLine[]): Content {
  const bar = (pct: number) =>
    html`<span class="cost"><span style="width:${Math.min(100, pct)}%"></span></span> ${pct.toFixed(1)}%`;
  const files = [...groupBy(hotLines.slice(0, MOST_LINES), ({ file }) => file)].map(([file, own]) =>
    htmlTable(
      ['Line', 'With callees', 'Own', file.split(/[\\/]/).slice(-2).join('/'), 'Main stall'],
      own
        .toSorted((a, b) => a.line - b.line)
        .map(({ line, totalPct, selfPct, code, stall }) => [
          line,
          bar(totalPct),
          `${selfPct.toFixed(1)}%`,
          html`<code>${code}</code>`,
          stall ?? '',
        ]),
    ),
  );
  return html`<div class="source">${files}</div>${leftOut(hotLines.length - MOST_LINES, 'lines')}`;
}

function profile({ data }: Artifact<'profile'>): Content {
  const launches = data.launches
    .toSorted((a, b) => (b.durationUs ?? 0) - (a.durationUs ?? 0))
    .slice(0, MOST_LAUNCHES);
  const [title, ...facts] = heading(data);
  return html`<h4>${title}</h4><p class="quiet">${[...facts, ...data.limits].join(' · ')}</p>
${data.timeline && verdictLines(data.timeline).map((line) => html`<p>${line}</p>`)}
${data.kernels.length > 1 && htmlTable(KERNEL_HEADER, data.kernels.slice(0, MOST_KERNELS).map(kernelRow))}
${launches.map(
  (
    launch,
    i,
  ) => html`<details ${i === 0 && 'open'}><summary>launch ${launch.index}: ${clip(launch.kernel, 140)}</summary>
<dl>${factsOf(launch).map(([label, text]) => html`<dt>${label}</dt><dd>${text}</dd>`)}</dl>${source(launch.hotLines)}</details>`,
)}
${leftOut(data.launches.length + data.leftOut.launches - launches.length, 'launches')}
${launches.length > 0 && html`<p class="quiet">[m] measured, [s] counted statically, [e] estimated</p>`}`;
}

function tuning({
  operator,
  shape,
  best,
  candidates,
  finalists,
  incumbent,
}: DeviceResults['tunings'][number]): Content {
  const counts = [...groupBy(candidates, ({ status }) => status)].map(
    ([status, group]) => `${group.length} ${status}`,
  );
  const ratios = finalists.flatMap((one) =>
    one.gain ? { label: idOf(one), ratio: one.gain, low: null, high: null } : [],
  );
  return html`<h4>${operator} ${formatPairs(shape)}</h4>
<p>${best ? html`Best: <code>${idOf(best)}</code>, ${microseconds(best.medianUs)}${best.gain && `, ${figure(best.gain, 3)}× the incumbent`}.` : 'No candidate passed.'} Tried: ${counts.join(', ')}.</p>
${ratios.length > 1 && html`<p class="quiet">Speed over the incumbent, <code>${idOf(incumbent)}</code>, in the final race.</p>${ratioChart(ratios, `Candidates of ${operator}`)}`}`;
}

export const workloadTable = (rows: StoredWorkload[]) =>
  htmlTable(WORKLOAD_HEADER, rows.map(workloadRow));

export function deviceSection(device: DeviceResults): Content {
  const { artifacts, tunings } = device;
  return [
    presentState(device),
    speed(device),
    titled('Profiles', ofKind(artifacts, 'profile').map(profile)),
    titled('Tuning', tunings.map(tuning)),
    titled(
      'Suites',
      ofKind(artifacts, 'suite').map(({ data }) => workloadTable(data.results)),
    ),
    history(artifacts),
  ];
}
