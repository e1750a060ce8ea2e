/** The record of decisions: one JSON line for each verdict that was given a note or evidence. */
import { z } from 'zod';
import { parseAs, requireKind } from '../../formats/documents.ts';
import { readJsonLines } from '../../system/json-lines.ts';
import { shortPath } from '../../system/paths.ts';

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
export type Entry = z.infer<typeof entrySchema>;

export function readLedger(path: string, warn: (text: string) => void): Entry[] {
  const { records, damaged } = readJsonLines(path);
  if (damaged.length)
    warn(`Line ${damaged.slice(0, 10).join(', ')} of ${shortPath(path)} is damaged, and left out.`);
  return records.map((record) => {
    requireKind(record, 'ledger-entry', `An entry of ${shortPath(path)}`);
    return parseAs(entrySchema, record, shortPath(path));
  });
}
