import { groupBy } from '../../core/collections.ts';
import { formatPairs } from '../../core/shape.ts';
import { clip, figure, indent, lines, microseconds, percent, table } from '../../formats/text.ts';
import type { TuneData, TuneResult } from './results.ts';
import { idOf } from './space.ts';

const SHOWN = 5;

function outcomeOf({ best, incumbent, finalists, tied }: TuneResult): string {
  const ties = tied.length ? `; too close to tell from it: ${tied.join('; ')}` : '';
  if (idOf(best!) !== idOf(incumbent))
    return best!.gain
      ? `${figure(best!.gain)}× as fast as ${idOf(incumbent)}${ties}`
      : `the incumbent did not pass${ties}`;
  const next = finalists.find((finalist) => idOf(finalist) !== idOf(incumbent));
  return `the incumbent stays${ties || (next ? `, ${percent(100 * (1 / next.gain! - 1))} ahead of the next` : '')}`;
}

function renderResult(result: TuneResult): string {
  const { shape, gpu, best, finalists, candidates, space, ruledOut, resumed, reused } = result;
  const byStatus = groupBy(candidates, ({ status }) => status);
  const counts = [...byStatus].map(([status, group]) => `${group.length} ${status}`).join(', ');
  const failed = candidates.filter(({ status }) => !['ok', 'slow', 'pruned'].includes(status));
  return lines(
    `${formatPairs(shape)} on ${gpu}`,
    indent(
      lines(
        best
          ? `best: ${idOf(best)}, ${microseconds(best.medianUs)}; ${outcomeOf(result)}`
          : 'no candidate passed',
        `tried ${candidates.length} of ${Math.max(space, candidates.length)} (${counts})${resumed ? `, ${resumed} resumed` : ''}${reused ? `, ${reused} unchanged since they were timed (--fresh times them again)` : ''}${ruledOut ? `; ${ruledOut} more ruled out beforehand` : ''}`,
        finalists.length > 1 &&
          table(
            ['final race', 'µs', 'gain'],
            finalists.map((finalist) => [idOf(finalist), finalist.medianUs, finalist.gain]),
          ),
        ...failed
          .slice(0, SHOWN)
          .map(
            (trial) =>
              `${trial.status}: ${idOf(trial)}: ${clip((trial.note ?? '').replace(/\s+/g, ' '), 160)}`,
          ),
        failed.length > SHOWN && `${failed.length - SHOWN} more failures are in the artifact`,
      ),
    ),
  );
}

export function renderTune({ results, ranges, spec, shard }: TuneData): string {
  const last = shard
    ? `shard ${shard.index} of ${shard.count}: once all have run, --merge joins their files`
    : spec
      ? `wrote ${spec}`
      : 'no spec was written: --out names one';
  const between = table(
    ['between them', 'runs', 'checked at'],
    ranges.map((range) => [
      formatPairs({ [range.key]: `${range.min}..${range.max}`, ...range.shape }),
      idOf(range),
      range.checkedAt.join(', '),
    ]),
  );
  return [...results.map(renderResult), ...(ranges.length ? [between] : []), last].join('\n\n');
}
