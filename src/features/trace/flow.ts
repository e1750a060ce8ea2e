/** The data-flow graph of a comparison, folded to a size that can be read. */

import { z } from 'zod';
import { groupBy } from '../../core/collections.ts';
import { range } from '../../core/numbers.ts';
import { differs, type Port } from './ports.ts';
import type { Row } from './rows.ts';

const port = z.object({ label: z.string(), differs: z.boolean() });
const STATUSES = ['match', 'warning', 'root', 'inherited'] as const;

const launchLayer = z.object({
  kind: z.literal('launch'),
  launch: z.number(),
  /** The run that has it, where the other does not. */
  only: z.enum(['A', 'B']).nullable(),
  kernel: z.string(),
  device: z.string().nullable(),
  stream: z.string().nullable(),
  timeUs: z.number().nullable(),
  location: z.string().nullable(),
  status: z.enum(STATUSES),
  cause: z.enum(['input', 'kernel', 'path']).nullable(),
  inputs: z.array(port),
  outputs: z.array(port),
  /** Ports beyond those listed. */
  more: z.number(),
});

const foldLayer = z.object({
  kind: z.literal('fold'),
  first: z.number(),
  last: z.number(),
  launches: z.number(),
  /** The kernels that repeat `repeats` times; or, where that is null, the commonest. */
  kernels: z.array(z.string()),
  repeats: z.number().nullable(),
  statuses: z.partialRecord(z.enum(STATUSES), z.number()),
});

export const flowSchema = z.array(z.discriminatedUnion('kind', [launchLayer, foldLayer]));
export type Flow = z.infer<typeof flowSchema>;
export type LaunchLayer = z.infer<typeof launchLayer>;
export type FoldLayer = z.infer<typeof foldLayer>;

/** A run of at most this many launches is drawn whole, but for its repeats. */
const SHORT_RUN = 12;
const [MOST_ROOTS, HEIRS_SHOWN, MOST_PORTS, NAMED_KERNELS] = [4, 2, 5, 4];

export const stepOf = (row: Row) => (row.a ?? row.b)!;

function layerOf(row: Row): LaunchLayer {
  const { index, kernel, device, stream, timeUs, location } = stepOf(row);
  const shown = (ports: Port[]) =>
    [...ports.filter(differs), ...ports.filter((one) => !differs(one))]
      .slice(0, MOST_PORTS)
      .map((one) => ({ label: one.label, differs: differs(one) }));
  const [inputs, outputs] = [shown(row.inputs), shown(row.outputs)];
  return {
    kind: 'launch',
    launch: index,
    only: row.a && row.b ? null : row.a ? 'A' : 'B',
    kernel,
    device,
    stream,
    timeUs,
    location,
    status: row.status,
    cause: row.cause ?? null,
    inputs,
    outputs,
    more: row.inputs.length + row.outputs.length - inputs.length - outputs.length,
  };
}

function foldOf(rows: Row[]): FoldLayer {
  const names = rows.map((row) => stepOf(row).kernel);
  const period = range(NAMED_KERNELS)
    .map((i) => i + 1)
    .find(
      (length) =>
        2 * length <= names.length && names.every((name, i) => name === names[i % length]),
    );
  const commonest = () =>
    [...groupBy(names, (name) => name)]
      .sort((a, b) => b[1].length - a[1].length)
      .map(([name]) => name);
  // Numbered as in A, unless only B has these launches.
  const numbered = rows.some(({ a }) => a) ? rows.filter(({ a }) => a) : rows;
  const last = stepOf(numbered.at(-1)!);
  return {
    kind: 'fold',
    first: stepOf(numbered[0]!).index,
    last: last.index + last.span - 1,
    launches: rows.length,
    kernels: period ? names.slice(0, period) : commonest().slice(0, NAMED_KERNELS),
    repeats: period ? Math.floor(names.length / period) : null,
    statuses: Object.fromEntries(
      [...groupBy(rows, ({ status }) => status)].map(([status, group]) => [status, group.length]),
    ),
  };
}

/** The first and last launch, and the first roots with what comes before them and their first heirs. */
function rowsToShow(rows: Row[]): Set<number> {
  const shown = new Set([0, rows.length - 1]);
  const sameAs = (row: Row, other?: Row) =>
    other?.status === row.status && stepOf(other).kernel === stepOf(row).kernel;
  const heirs = groupBy(rows.keys(), (i) => rows[i]!.root);
  const kinds = new Set<string>();
  for (const [i, row] of rows.entries()) {
    if (rows.length <= SHORT_RUN && !sameAs(row, rows[i - 1])) shown.add(i);
    const kind = `${row.cause} ${stepOf(row).kernel}`;
    if (row.status !== 'root' || kinds.has(kind) || kinds.size === MOST_ROOTS) continue;
    kinds.add(kind);
    for (const near of [i - 1, i, ...(heirs.get(i) ?? []).slice(0, HEIRS_SHOWN)]) shown.add(near);
  }
  return shown.add(rows.findIndex(({ status }) => status === 'warning'));
}

export function flowOf(rows: Row[]): Flow {
  const shown = rowsToShow(rows);
  const flow: Flow = [];
  let hidden: Row[] = [];
  for (const [i, row] of rows.entries()) {
    if (!shown.has(i)) {
      hidden.push(row);
      continue;
    }
    if (hidden.length) flow.push(hidden.length > 1 ? foldOf(hidden) : layerOf(hidden[0]!));
    hidden = [];
    flow.push(layerOf(row));
  }
  return flow;
}
