/** Sets two traces side by side. */
import { z } from 'zod';
import { fail } from '../../core/errors.ts';
import { shortName } from '../../formats/kernel-names.ts';
import { tally } from '../../runtime/recording/basics.ts';
import type { Trace } from '../../runtime/recording/model.ts';
import { align, type Step } from './align.ts';
import { differenceSchema } from './contents.ts';
import { flowOf, flowSchema, stepOf } from './flow.ts';
import { ArgumentComparer, differs } from './ports.ts';
import { Judge, type Row } from './rows.ts';
import { summaryOf, summarySchema } from './summary.ts';
import type { Strictness } from './tolerances.ts';

const named = z.object({ argument: z.string(), version: z.string(), difference: differenceSchema });

const finding = z.object({
  /** From 0: in A, or in B where only B has it. */
  launch: z.number(),
  launchA: z.number().nullable(),
  launchB: z.number().nullable(),
  kernel: z.string(),
  location: z.string().nullable(),
  /** B's own line, where it is another. */
  locationB: z.string().nullable().optional(),
  /** The PyTorch module that was running. */
  module: z.string().nullable().optional(),
  cause: z.enum(['input', 'kernel', 'path']).nullable(),
  /** The input that was already wrong, or the output that the kernel got wrong. */
  argument: z.string().nullable(),
  version: z.string().nullable(),
  difference: differenceSchema.nullable(),
  /** The launch's outputs that differ. */
  outputs: z.array(named),
  /** How many later launches inherited its error. */
  heirs: z.number(),
  notes: z.array(z.string()),
});

export const diffSchema = z.object({
  a: summarySchema,
  b: summarySchema,
  firstDivergence: finding.nullable(),
  /** The first launches that went wrong by themselves. `counts.root` has them all. */
  roots: z.array(finding),
  /** The first launches with an input that differs and changes no output. */
  harmless: z.array(finding),
  counts: z.object({
    match: z.number(),
    warning: z.number(),
    root: z.number(),
    inherited: z.number(),
  }),
  /** The versions from the last wrong output back to its root. A long chain loses its middle. */
  lineage: z.array(z.string()),
  unseen: z.array(z.object({ what: z.string(), count: z.number() })),
  graph: flowSchema,
});

export type DiffData = z.infer<typeof diffSchema>;
export type Finding = z.infer<typeof finding>;

const [LINEAGE_END, MOST_OUTPUTS, MOST_UNSEEN] = [4, 8, 30];

function notesOf({ a, b, cause, inputs }: Row, traces: [Trace, Trace]): string[] {
  if (!a || !b) {
    const [has, lacks, other, own] = a
      ? (['A', 'B', traces[1], a] as const)
      : (['B', 'A', traces[0], b!] as const);
    const beyond = other.cut && own.index >= other.launches.length;
    return [beyond ? `${lacks} is cut off before this launch` : `only ${has} has this launch`];
  }
  const changed = (what: string, of: (step: Step) => unknown) =>
    String(of(a)) !== String(of(b)) && `${what} is ${of(a)} in A and ${of(b)} in B`;
  return [
    a.kernel !== b.kernel && `B ran ${shortName(b.kernel)} in its place`,
    changed('the variant', ({ call }) => call?.variant),
    a.kernel === b.kernel &&
      !!a.grid &&
      !!b.grid &&
      changed('the grid', ({ grid }) => grid?.join('×')),
    a.kernel === b.kernel &&
      !!a.block &&
      !!b.block &&
      changed('the block', ({ block }) => block?.join('×')),
    cause === 'kernel' &&
      inputs.some(({ state }) => state === 'close') &&
      'its inputs differ too, within the tolerance',
    cause === 'kernel' &&
      (inputs.some(({ state }) => state === 'unknown') ||
        a.buffers.some(({ before }) => !before)) &&
      'some of its inputs could not be compared',
  ].filter((note) => note !== false);
}

function lineageOf(rows: Row[]): string[] {
  let row = rows.findLast(({ status, outputs }) => status === 'inherited' && outputs.some(differs));
  const chain = row ? [row.outputs.find(differs)!.label] : [];
  for (; row; row = rows[row.from ?? -1]) {
    if (row.cause === 'input') chain.push(row.culprit!.label);
    if (row.status === 'root') chain.push(`launch ${stepOf(row).index}`);
  }
  const distinct = chain.filter((label, i) => label !== chain[i - 1]);
  return distinct.length > 2 * LINEAGE_END + 1
    ? [
        ...distinct.slice(0, LINEAGE_END),
        `${distinct.length - 2 * LINEAGE_END} more`,
        ...distinct.slice(-LINEAGE_END),
      ]
    : distinct;
}

function requireComparable(a: Trace, b: Trace): void {
  if (!a.launches.length && !b.launches.length)
    fail(
      'not-comparable',
      'Neither run has a whole launch, so there is nothing to compare.',
      'Record again, and check the filters.',
    );
  if ((a.source === 'codepin') !== (b.source === 'codepin')) {
    const message =
      'A CodePin log holds printed samples and a trace whole buffers, so they do not compare.';
    fail('not-comparable', message, 'Give two CodePin logs, or two traces.');
  }
  if (a.sampling && b.sampling && a.sampling !== b.sampling) {
    const message = `The logs were sampled differently (A: ${a.sampling}; B: ${b.sampling}), so their values do not line up.`;
    fail('not-comparable', message, 'Build both programs with -DCODEPIN_SAMPLING_PERCENT=100.');
  }
}

export interface DiffOptions extends Strictness {
  /** The most roots, and harmless differences, to describe. */
  limit: number;
  /** Only these launches of A. */
  only?: number[];
}

export function diffTraces(
  a: Trace,
  b: Trace,
  options: DiffOptions,
): { data: DiffData; rows: Row[] } {
  requireComparable(a, b);
  const stepsOf = ({ launches }: Trace, only = [...launches.keys()]) =>
    only.map((index): Step => ({ ...launches[index]!, index, span: 1 }));
  const judge = new Judge(new ArgumentComparer([a, b], options));
  for (const aligned of align(stepsOf(a, options.only), stepsOf(b))) judge.add(aligned);
  const [{ rows }, { unseen }] = [judge, judge.comparer];

  const counts = { match: 0, warning: 0, root: 0, inherited: 0 };
  const heirs = new Map<string, number>();
  for (const { status, root } of rows) {
    counts[status]++;
    tally(heirs, String(root));
  }
  const findingOf = (row: Row, index: number): Finding => ({
    launch: stepOf(row).index,
    launchA: row.a?.index ?? null,
    launchB: row.b?.index ?? null,
    kernel: stepOf(row).kernel,
    location: stepOf(row).location,
    locationB: row.a && row.b?.location !== row.a.location ? (row.b?.location ?? null) : null,
    module: stepOf(row).module ?? null,
    cause: row.cause ?? null,
    argument: row.culprit?.name ?? null,
    version: row.culprit?.label ?? null,
    difference: row.culprit?.difference ?? null,
    outputs: row.outputs
      .flatMap(({ name, label, difference }) =>
        difference ? { argument: name, version: label, difference } : [],
      )
      .slice(0, MOST_OUTPUTS),
    heirs: heirs.get(String(index)) ?? 0,
    notes: notesOf(row, [a, b]),
  });
  const findings = (status: Row['status']) =>
    [...rows.keys()]
      .filter((i) => rows[i]!.status === status)
      .slice(0, options.limit)
      .map((i) => findingOf(rows[i]!, i));

  for (const [side, trace] of Object.entries({ A: a, B: b })) {
    if (trace.cut) tally(unseen, `${side}: what came after it was cut off`);
    if (!options.only)
      for (const [what, count] of trace.unseen) tally(unseen, `${side}: ${what}`, count);
  }
  if (a.source === 'codepin' && options.exact)
    tally(unseen, 'digits beyond the six that CodePin prints, so no value is known bit for bit');
  const listed = [...unseen].map(([what, count]) => ({ what, count }));
  if (listed.length > MOST_UNSEEN) {
    const rest = listed.splice(MOST_UNSEEN);
    listed.push({
      what: 'of other kinds',
      count: rest.reduce((total, { count }) => total + count, 0),
    });
  }
  const roots = findings('root');
  const data = {
    a: summaryOf(a),
    b: summaryOf(b),
    firstDivergence: roots[0] ?? null,
    roots,
    harmless: findings('warning'),
    counts,
    lineage: lineageOf(rows),
    unseen: listed,
    graph: flowOf(rows),
  };
  return { data, rows };
}
