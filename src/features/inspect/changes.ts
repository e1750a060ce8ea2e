/** What the compiler makes of each kernel now, beside what it made at a revision. */
import { unique } from '../../core/collections.ts';
import type { KernelFacts } from './facts.ts';

export interface KernelChange {
  kernel: string;
  variant: string;
  status: 'changed' | 'same' | 'new' | 'gone';
  /** Only those that differ: resources first, then opcodes by the size of their change. */
  figures: { name: string; before: number; after: number }[];
}

const resourcesOf = (facts: KernelFacts): Record<string, number> => ({
  registers: facts.registers,
  'spilled bytes': facts.spillBytes,
  'stack bytes': facts.stackBytes,
  'shared bytes': facts.sharedBytes,
  'occupancy %': facts.occupancyPct,
  instructions: facts.instructions?.total ?? 0,
});

const differences = (before: Record<string, number> = {}, after: Record<string, number> = {}) =>
  unique([...Object.keys(before), ...Object.keys(after)])
    .map((name) => ({ name, before: before[name] ?? 0, after: after[name] ?? 0 }))
    .filter((figure) => figure.before !== figure.after);

export function changesOf(before: KernelFacts[], after: KernelFacts[]): KernelChange[] {
  const left = new Set(before);
  const changes = after.map((now): KernelChange => {
    const { kernel, variant } = now;
    const alike = [...left].filter((own) => own.kernel === kernel);
    const old = alike.find((own) => own.variant === variant) ?? alike[0];
    if (!old) return { kernel, variant, status: 'new', figures: [] };
    left.delete(old);
    const figures = [
      ...differences(resourcesOf(old), resourcesOf(now)),
      ...differences(old.instructions?.opcodes, now.instructions?.opcodes).sort(
        (a, b) => Math.abs(b.after - b.before) - Math.abs(a.after - a.before),
      ),
    ];
    return { kernel, variant, status: figures.length ? 'changed' : 'same', figures };
  });
  return [
    ...changes,
    ...[...left].map(
      ({ kernel, variant }): KernelChange => ({ kernel, variant, status: 'gone', figures: [] }),
    ),
  ];
}
