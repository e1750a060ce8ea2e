import { join } from 'node:path';
import { z } from 'zod';
import type { CompareData } from '../bench/comparison.ts';
import { maxBy } from '../core/collections.ts';
import { parseAs, requireKind } from '../formats/documents.ts';
import { recordOf } from '../profile/record.ts';
import { openSession } from '../profile/sessions.ts';
import { markdownTable } from '../render/markdown.ts';
import { ratioText } from '../render/text.ts';
import { requireFile } from '../system/files.ts';
import { commitOf } from '../system/git.ts';
import { appendJsonLine, readJsonLines } from '../system/json-lines.ts';
import { shortPath } from '../system/paths.ts';
import type { Context, Outcome } from './command.ts';
import type { Input } from './definitions.ts';

const words = z.string().nullable();
const figure = z.number().nullable();

const entrySchema = z.object({
  schema: z.string(),
  createdAt: z.string(),
  operator: z.string(),
  device: z.string(),
  commit: words,
  evidence: z
    .object({ session: z.string(), kernel: words, bottleneck: words, finding: words })
    .nullable(),
  note: words,
  verdict: z.string(),
  speedups: z.array(z.object({ value: z.number(), low: figure, high: figure })),
  artifact: words,
});
type Entry = z.infer<typeof entrySchema>;

const pathOf = ({ ledger, outputDir = 'artifacts' }: { ledger?: string; outputDir?: string }) =>
  ledger ?? join(outputDir, 'ledger.jsonl');

/** Finds the evidence before anything runs. Returns what appends the entry, if one is wanted. */
export function prepareEntry(
  input: Input<'compare'>,
): ((data: CompareData, artifact: string | null) => void) | undefined {
  if (!input.evidence && !input.note) return undefined;
  const record = input.evidence
    ? recordOf(openSession(input.evidence, input.outputDir), { limit: 1 })
    : null;
  const launch = maxBy(record?.launches ?? [], ({ durationUs }) => durationUs ?? 0);
  return ({ operator, device, verdict, results }, artifact) =>
    appendJsonLine(pathOf(input), {
      schema: 'kernelwright/ledger-entry@1',
      createdAt: new Date().toISOString(),
      operator,
      device,
      verdict,
      artifact,
      commit: commitOf(process.cwd())?.hash ?? null,
      evidence: record && {
        session: record.session,
        kernel: launch?.kernel ?? null,
        bottleneck: launch?.bottleneck ?? null,
        finding: launch?.findings[0]?.evidence ?? null,
      },
      note: input.note ?? null,
      speedups: results.flatMap(({ speedup }) => speedup ?? []),
    } satisfies Entry);
}

export async function ledger(input: Input<'ledger'>, context: Context): Promise<Outcome> {
  const path = pathOf(input);
  if (input.ledger) requireFile(path);
  const { records, damaged } = readJsonLines(path);
  if (damaged.length)
    context.warn(
      `Line ${damaged.slice(0, 10).join(', ')} of ${shortPath(path)} is damaged, and left out.`,
    );
  const all = records.map((record) => {
    requireKind(record, 'ledger-entry', `An entry of ${shortPath(path)}`);
    return parseAs(entrySchema, record, shortPath(path));
  });
  const entries = all.slice(-(input.limit ?? 50));
  const leftOut = all.length - entries.length;
  const rows = entries.map(
    ({ createdAt, operator, device, evidence, note, verdict, speedups, artifact }) => [
      createdAt.slice(0, 10),
      `${operator} on ${device}`,
      evidence
        ? [evidence.bottleneck ?? 'none claimed', evidence.finding].filter(Boolean).join(': ')
        : '-',
      note ?? '-',
      verdict,
      speedups.map(({ value, low, high }) => ratioText(value, low, high)).join('; ') || '-',
      [evidence && `session ${evidence.session}`, artifact].filter(Boolean).join(', '),
    ],
  );
  const text = () =>
    entries.length
      ? markdownTable(
          ['Date', 'Operator', 'Bottleneck', 'Change', 'Verdict', 'Speed-up', 'Artifacts'],
          rows,
        ) +
        (leftOut
          ? `\n\n${leftOut} earlier entries are left out; \`--limit ${all.length}\` gives all.`
          : '')
      : 'The ledger is empty. `kw compare OP --against HEAD --evidence SESSION --note TEXT` adds an entry.';
  return { data: { entries, leftOut }, text };
}
