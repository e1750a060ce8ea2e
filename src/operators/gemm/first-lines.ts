/** The host's side of first_lines.cuh. */
import { bytesOf } from '../../core/dtypes.ts';
import { ceilDiv, clamp } from '../../core/numbers.ts';
import type { Argument } from '../../core/plan.ts';
import { divisor, PANEL_ROW_BYTES, type StoredOperand } from '../tile-pipeline.ts';
import { type Facts, isStreaming } from './wgmma-schedule.ts';

const PIECE_BYTES = 64;
/** More than this delays the first k-block, which waits among the rest. */
const bytesAhead = (facts: Facts) => 2 ** (isStreaming(facts) ? 21 : 20);

/** What the first wave of tiles covers, and in how many parts of k. It may overstate m and n. */
interface Wave {
  m: number;
  n: number;
  parts: number;
}

/** The two operands' arguments. `facts` are oriented. */
export function firstLines(
  facts: Facts,
  a: StoredOperand,
  b: StoredOperand,
  wave: Wave,
): Argument[] {
  const { m, n, dtype, kBlocks } = facts;
  const [waveM, waveN] = [Math.min(m, wave.m), Math.min(n, wave.n)];
  const blockK = PANEL_ROW_BYTES / bytesOf(dtype);
  const partBlocks = Math.floor(kBlocks / wave.parts);
  const blockBytes = (waveM + waveN) * wave.parts * PANEL_ROW_BYTES;
  const depth = blockK * clamp(Math.round(bytesAhead(facts) / blockBytes), 1, partBlocks);
  const linesOf = ({ tensor, rows, columns, ld, mn }: StoredOperand, extent: number) => {
    const [down, along] = mn ? [depth, extent] : [extent, depth];
    const perRow = ceilDiv(Math.min(columns, along) * bytesOf(dtype), PIECE_BYTES);
    return {
      data: tensor,
      ld,
      part_stride: partBlocks * blockK * (mn ? ld : 1),
      per_row: divisor(perRow),
      pieces: Math.min(rows, down) * perRow,
    };
  };
  return [linesOf(a, waveM), linesOf(b, waveN)];
}
