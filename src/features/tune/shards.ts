import { groupBy, maxBy, minBy, unique } from '../../core/collections.ts';
import { fail } from '../../core/errors.ts';
import { range, sum } from '../../core/numbers.ts';
import { formatPairs } from '../../core/shape.ts';
import type { TuneData, TuneResult } from './results.ts';
import { idOf } from './space.ts';

export function parseShard(text: string): NonNullable<TuneData['shard']> {
  const [index = 0, count = 0] = /^(\d+)\/(\d+)$/.exec(text)?.slice(1).map(Number) ?? [];
  if (index < 1 || index > count)
    fail(
      'usage',
      `Cannot read the shard "${text}".`,
      'Write I/N, with I from 1 to N: for example 2/4.',
    );
  return { index, count };
}

/** Every shard raced its finalists against the same incumbent, so gains compare where times would not. */
function mergeResults(parts: TuneResult[]): TuneResult {
  const winners = parts.flatMap(({ best }) => best ?? []);
  const sameIncumbent = unique(parts.map(({ incumbent }) => idOf(incumbent))).length === 1;
  const byGain = sameIncumbent && winners.every(({ gain }) => gain !== null);
  const best = byGain
    ? maxBy(winners, ({ gain }) => gain!)
    : minBy(winners, ({ medianUs }) => medianUs);
  return {
    ...(parts.find((part) => part.best === best) ?? parts[0]!),
    reused: sum(parts.map(({ reused }) => reused)),
    resumed: sum(parts.map(({ resumed }) => resumed)),
    candidates: [
      ...new Map(
        parts.flatMap(({ candidates }) => candidates).map((trial) => [idOf(trial), trial]),
      ).values(),
    ],
  };
}

/** Joins shards' results. Each model of GPU keeps a result, and a winner, of its own. */
export function mergeShards(
  operator: string,
  shards: TuneData[],
  warn: (text: string) => void,
): Omit<TuneData, 'spec'> {
  const foreign = shards.find(
    (shard) => shard.operator !== operator || shard.cache !== shards[0]!.cache,
  );
  if (foreign) {
    fail(
      'not-comparable',
      `One result is of ${foreign.operator} with a ${foreign.cache} cache, not ${operator} with a ${shards[0]!.cache} one.`,
      'Merge the shards of one tuning run.',
    );
  }
  const parts = shards.flatMap(({ shard, results }) =>
    results.map((result) => ({ shard, result })),
  );
  const results = [
    ...groupBy(parts, ({ result }) => `${formatPairs(result.shape)} on ${result.gpu}`),
  ].map(([what, group]) => {
    const count = group[0]!.shard?.count ?? 0;
    const missing = range(count)
      .map((i) => i + 1)
      .filter((index) => !group.some(({ shard }) => shard?.index === index));
    if (missing.length)
      warn(
        `For ${what}, shard ${missing.join(', ')} of ${count} is missing: its candidates did not compete.`,
      );
    return mergeResults(group.map(({ result }) => result));
  });
  return { operator, cache: shards[0]!.cache, shard: null, results, ranges: [] };
}
