import { whyUnsupported } from '../../core/candidate.ts';
import type { Operator, Shape, Variant } from '../../core/operator.ts';
import { briefShape, resolveShape } from '../../core/shape.ts';
import { CPU_TARGET, type Peaks, type Target, TIERS } from '../../core/tiers.ts';
import { shortPath } from '../../system/paths.ts';

export interface OperatorSummary {
  name: string;
  /** Of a declaration in the current folder. */
  path?: string;
  summary: string;
  shapes: Shape[];
  /** Keys that shapes may add, with their defaults. */
  optional: Partial<Shape>;
  variants: {
    name: string;
    summary: string;
    source: string;
    baseline: boolean;
    knobs: NonNullable<Variant['knobs']>;
    /** The tiers, and `cpu`, on which it runs at least one of the declared shapes. */
    runsOn: string[];
  }[];
  peers: string[];
}

export interface ListData {
  operators: OperatorSummary[];
  tiers: { name: string; target: Target; peaks: Peaks }[];
}

export function describeOperator(operator: Operator): OperatorSummary {
  const resolve = (shapes: readonly Partial<Shape>[] = []) =>
    shapes.map((shape) => resolveShape(operator, shape));
  const all = resolve([
    ...operator.shapes,
    ...(operator.cpuShapes ?? []),
    ...(operator.checkShapes ?? []),
  ]);
  const targets = [...Object.values(TIERS).map(({ target }) => target), CPU_TARGET];
  return {
    name: operator.name,
    summary: operator.summary ?? '',
    shapes: resolve(operator.shapes).map((shape) => briefShape(operator, shape)),
    optional: operator.optional ?? {},
    variants: Object.entries(operator.variants).map(([name, variant]) => ({
      name,
      summary: variant.summary ?? '',
      source: shortPath(variant.source),
      baseline: variant.baseline ?? false,
      knobs: variant.knobs ?? {},
      runsOn: targets
        .filter((target) => all.some((shape) => !whyUnsupported(operator, name, shape, target)))
        .map(({ tier }) => tier ?? 'cpu'),
    })),
    peers: Object.keys(operator.peers ?? {}),
  };
}
