import { join } from 'node:path';
import { maxBy } from '../../core/collections.ts';
import { markdownTable } from '../../formats/markdown.ts';
import { requireOutput } from '../../formats/outputs.ts';
import type { Context } from '../../runtime/command.ts';
import { outputFolder } from '../../system/artifacts.ts';
import { requireFile } from '../../system/files.ts';
import { commitOf } from '../../system/git.ts';
import { appendJsonLine } from '../../system/json-lines.ts';
import { recordOf } from '../profile/record.ts';
import { openSession } from '../profile/sessions.ts';
import type { Input } from './command.ts';
import type { CompareData } from './comparison.ts';
import { type Entry, readLedger } from './ledger-file.ts';
import { LEDGER_HEADER, ledgerRows } from './ledger-text.ts';

const pathOf = ({ ledger, outputDir }: { ledger?: string; outputDir?: string }) =>
  ledger ?? join(outputFolder({ outputDir }), 'ledger.jsonl');

/** Finds the evidence before anything runs. Returns what appends the entry, if one is wanted. */
export function prepareEntry(
  input: Input<'compare'>,
): ((data: CompareData, artifact: string | null) => void) | undefined {
  if (!input.evidence && !input.note) return undefined;
  requireOutput(pathOf(input), 'ledger');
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

export async function ledger(input: Input<'ledger'>, context: Context) {
  const path = pathOf(input);
  if (input.ledger) requireFile(path);
  const all = readLedger(path, context.warn);
  const entries = all.slice(-(input.limit ?? 50));
  const leftOut = all.length - entries.length;
  const text = () =>
    entries.length
      ? markdownTable(LEDGER_HEADER, ledgerRows(entries)) +
        (leftOut
          ? `\n\n${leftOut} earlier entries are left out; \`--limit ${all.length}\` gives all.`
          : '')
      : 'The ledger is empty. A comparison with --note or --evidence adds an entry.';
  return { data: { entries, leftOut }, text };
}
