/** Makes findings and text of the cpu device's counts of memory transactions. */
import type { AccessCount } from '../../devices/backend.ts';
import { figure, indent, lines, percent, table } from '../../formats/text.ts';

export interface AccessFinding {
  kind: 'uncoalesced' | 'bank-conflicts' | 'narrow-accesses' | 'divergence';
  kernel: string;
  file: string;
  line: number;
  evidence: string;
  advice: string;
}

/** A line must waste this much of its own, and be this much of its kernel's, to be worth a finding. */
const [WASTEFUL, NOTABLE] = [1.2, 0.05];
const [SECTOR_BYTES, BANK_ROW_BYTES, FEW_LANES_PCT, SHOWN_LINES] = [32, 128, 50, 12];

function globalAdvice({ bytes, strideBytes }: AccessCount): string {
  const stride = Math.abs(strideBytes);
  if (stride > SECTOR_BYTES) {
    return `Neighbouring lanes are ${stride} bytes apart. Let threadIdx.x run along the contiguous axis, or pass the tile through shared memory.`;
  }
  if (stride > bytes)
    return `Lanes take ${bytes} bytes out of every ${stride}. Use one vector access of ${stride} bytes, or a separate array for each field.`;
  return 'Neighbouring lanes are adjacent, but their runs are short or start off a 32-byte sector. Pad rows to a multiple of 32 bytes, or widen the block along x.';
}

function sharedAdvice({ bytes, strideBytes }: AccessCount): string {
  const stride = Math.abs(strideBytes);
  const padding = `${Math.max(bytes, 4)} bytes`;
  if (stride >= BANK_ROW_BYTES / 2) {
    return `Neighbouring lanes are ${stride} bytes apart, so they share banks. Pad each row by ${padding}, or swizzle: XOR the column with the row.`;
  }
  return `Lanes ${stride} bytes apart wrap round the 32 banks. Give neighbouring lanes neighbouring words, use one wider access, or pad each row by ${padding}.`;
}

/** The most costly first. */
export function accessFindings(accesses: AccessCount[]): AccessFinding[] {
  const waste = (access: AccessCount) => access.transactions - access.idealTransactions;
  return accesses
    .toSorted((a, b) => waste(b) - waste(a))
    .flatMap((access): AccessFinding[] => {
      const {
        kernel,
        file,
        line,
        space,
        transactions,
        idealTransactions,
        bytes,
        strideBytes,
        activePct,
      } = access;
      const total = accesses.reduce(
        (sum, other) =>
          sum + (other.kernel === kernel && other.space === space ? other.transactions : 0),
        0,
      );
      const found = (kind: AccessFinding['kind'], evidence: string, advice: string) => [
        { kind, kernel, file, line, evidence: `${evidence} (counted)`, advice },
      ];
      if (transactions < NOTABLE * total) return [];
      if (transactions > WASTEFUL * idealTransactions) {
        const evidence = `${transactions} ${space === 'global' ? 'sectors' : 'wavefronts'} where ${idealTransactions} would do`;
        return space === 'global'
          ? found('uncoalesced', evidence, globalAdvice(access))
          : found('bank-conflicts', evidence, sharedAdvice(access));
      }
      if (space !== 'global' || transactions < 4 * NOTABLE * total) return [];
      if (activePct < FEW_LANES_PCT)
        return found(
          'divergence',
          `${activePct}% of the lanes take part`,
          'Give every lane of a warp an element.',
        );
      return bytes < 4 && strideBytes === bytes
        ? found(
            'narrow-accesses',
            `each lane moves ${bytes} byte(s)`,
            'Move 16 bytes a lane, through a vector type.',
          )
        : [];
    });
}

export function renderAccesses(accesses: AccessCount[], withFindings = true): string {
  const shown = accesses.toSorted((a, b) => b.transactions - a.transactions).slice(0, SHOWN_LINES);
  const rows = shown.map(
    ({ file, line, space, requests, transactions, idealTransactions, activePct }) => [
      `${file}:${line}`,
      space,
      requests,
      transactions,
      idealTransactions,
      figure(transactions / idealTransactions, 3),
      percent(activePct),
    ],
  );
  return lines(
    'memory transactions by line (counted on the cpu device, not timed)',
    indent(
      table(['line', 'space', 'requests', 'transactions', 'ideal', 'ratio', 'active lanes'], rows),
    ),
    ...(withFindings ? accessFindings(accesses) : []).map(
      ({ kind, file, line, evidence, advice }) =>
        `${kind}: ${file}:${line}: ${evidence}. ${advice}`,
    ),
  );
}
