import { groupBy } from '../../core/collections.ts';
import { formatPairs } from '../../core/shape.ts';
import { clip, figure, indent, lines, microseconds, table } from '../../formats/text.ts';
import type { TuneData, TuneResult } from './results.ts';
import { idOf } from './space.ts';

const SHOWN = 5;

function renderResult({
  shape,
  gpu,
  incumbent,
  best,
  candidates,
  space,
  ruledOut,
  resumed,
}: TuneResult): string {
  const byStatus = groupBy(candidates, ({ status }) => status);
  const counts = [...byStatus].map(([status, group]) => `${group.length} ${status}`).join(', ');
  const top = (byStatus.get('ok') ?? [])
    .toSorted((a, b) => (a.relative ?? a.medianUs!) - (b.relative ?? b.medianUs!))
    .slice(0, SHOWN);
  const failed = candidates.filter(({ status }) => !['ok', 'slow', 'pruned'].includes(status));
  const kept = best && idOf(best) === idOf(incumbent);
  const outcome = kept
    ? 'the incumbent stays'
    : best?.gain
      ? `${figure(best.gain)}× as fast as ${idOf(incumbent)}`
      : 'the incumbent did not pass';
  return lines(
    `${formatPairs(shape)} on ${gpu}`,
    indent(
      lines(
        best
          ? `best: ${idOf(best)}, ${microseconds(best.medianUs)}; ${outcome}`
          : 'no candidate passed',
        `tried ${candidates.length} of ${Math.max(space, candidates.length)} (${counts})${resumed ? `, ${resumed} resumed` : ''}${ruledOut ? `; ${ruledOut} more ruled out beforehand` : ''}`,
        top.length > 1 &&
          table(
            ['screened', 'µs', 'over incumbent'],
            top.map((trial) => [idOf(trial), trial.medianUs, trial.relative]),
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

export function renderTune({ results, spec, shard }: TuneData): string {
  const last = shard
    ? `shard ${shard.index} of ${shard.count}: join the shards with \`kw tune OP --merge FILE... --out SPEC\``
    : spec
      ? `wrote ${spec}`
      : 'no spec was written: --out names one';
  return [...results.map(renderResult), last].join('\n\n');
}
