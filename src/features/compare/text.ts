import { faultLines } from '../../core/faults.ts';
import { formatPairs } from '../../core/shape.ts';
import { indent, lines, percent, ratioText, table } from '../../formats/text.ts';
import type { CompareData, ComparedRow } from './comparison.ts';

function renderRow({ shape, verdict, reason, speedup, candidate, baseline }: ComparedRow): string {
  const sides = [baseline, candidate];
  const resources = sides.some(({ registers }) => registers !== null);
  const shares = sides.some(({ rooflinePct }) => rooflinePct);
  return lines(
    `${formatPairs(shape)}: ${verdict}, ${reason}`,
    indent(
      lines(
        table(
          [
            '',
            'variant',
            'median µs',
            ...(shares ? ['of roofline'] : []),
            ...(resources ? ['registers', 'shared B', 'spill B'] : []),
          ],
          sides.map((side) => [
            side.label,
            `${side.variant} ${formatPairs(side.knobs)}`.trim(),
            side.medianUs,
            ...(shares ? [percent(side.rooflinePct)] : []),
            ...(resources ? [side.registers, side.sharedBytes, side.spillBytes] : []),
          ]),
        ),
        speedup && `speed-up ${ratioText(speedup.value, speedup.low, speedup.high)}`,
        ...sides.flatMap(({ label, faults }) =>
          faultLines(faults).map((line) => `${label}: ${line}`),
        ),
      ),
    ),
  );
}

export function renderComparison({
  operator,
  device,
  verdict,
  flags,
  results,
}: CompareData): string {
  return lines(
    `${operator} on ${device}`,
    ...results.map(renderRow),
    ...flags.map((flag) => `flag: ${flag}`),
    `verdict: ${verdict}`,
  );
}
