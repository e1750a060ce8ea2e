/** What an operator would save on the model whose trace gave the shapes. It is an estimate. */
import { capabilitiesOf } from '../../core/capabilities.ts';
import { minBy } from '../../core/collections.ts';
import { sum } from '../../core/numbers.ts';
import type { Operator, Shape } from '../../core/operator.ts';
import { briefShape, formatPairs } from '../../core/shape.ts';
import type { DeviceInfo } from '../../devices/backend.ts';
import { lines, microseconds, percent, table } from '../../formats/text.ts';
import type { Traced } from '../../runtime/traced-shapes.ts';
import type { BenchRow } from './rows.ts';
import { round } from './statistics.ts';

export interface Savings {
  /** All the trace's kernels. */
  kernelsUs: number;
  /** With ours on the shapes where it is faster. null where nothing here compares with the trace. */
  savedUs: number | null;
  shapes: {
    shape: Shape;
    calls: number;
    tracedUs: number;
    /** Negative where ours is slower. */
    savedUs: number | null;
    /** A peer's name, whose ratio scales the traced time; or `trace`, whose time is set against ours. */
    against: string | null;
  }[];
}

export function savingsOf(
  { gpu, kernelsUs, shapes: traced }: Traced,
  operator: Operator,
  device: DeviceInfo,
  results: BenchRow[],
): Savings {
  const shapes = traced.map(({ shape: whole, calls, us }) => {
    const shape = briefShape(operator, whole);
    const rows = results.filter(
      (row) => row.status === 'ok' && formatPairs(row.shape) === formatPairs(shape),
    );
    const ours = capabilitiesOf(device).gpuTimes ? minBy(rows, (row) => row.medianUs!) : undefined;
    // A kernel within a model meets other caches and clocks than in a benchmark, so a ratio carries over best.
    const peer = minBy(ours?.peers.filter(({ ratio }) => ratio) ?? [], ({ ratio }) => ratio!);
    const against = peer?.name ?? (ours && gpu === device.name ? 'trace' : null);
    const oursUs = against && (peer ? us / peer.ratio! : calls * ours!.medianUs!);
    return {
      shape,
      calls,
      tracedUs: round(us),
      savedUs: oursUs ? round(us - oursUs) : null,
      against,
    };
  });
  const known = shapes.flatMap(({ savedUs }) => (savedUs === null ? [] : Math.max(0, savedUs)));
  return { kernelsUs: round(kernelsUs), savedUs: known.length ? round(sum(known)) : null, shapes };
}

export const renderSavings = ({ kernelsUs, savedUs, shapes }: Savings): string =>
  lines(
    table(
      ['in the trace', 'calls', 'µs', 'saved µs', 'against'],
      shapes.map((one) => [
        formatPairs(one.shape),
        one.calls,
        one.tracedUs,
        one.savedUs,
        one.against ?? '',
      ]),
    ),
    savedUs === null
      ? "no saving is estimated: that needs a GPU, and either a peer or the trace's model of GPU"
      : `estimated: ours, where it is faster, saves ${microseconds(savedUs)}, ${percent((100 * savedUs) / kernelsUs)} of the trace's kernel time`,
  );
