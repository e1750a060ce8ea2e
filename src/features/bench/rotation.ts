/** How many sets of a task's tensors keep L2 cold. docs/timing.md gives the reasons. */
import { clamp, roundUp, sum } from '../../core/numbers.ts';
import { isInput, sizeOf, type Work } from '../../core/tensors.ts';
import type { Task } from '../../runtime/reference.ts';

export const ALIGNMENT = 1024;
/** Twice L2 evicts ordinary lines. Among evict-first ones they stay, so all of L2 must be too little to matter. */
const [EVICTING_L2S, OUTWEIGHING_L2S] = [2, 64];
const MOST_OF_FREE = 0.25;
/** Beyond so many operations for each byte, memory is seldom what a card waits for. */
const MOST_FLOPS_PER_BYTE = 512;

export const mayWaitForMemory = ({ flops, bytes }: Work): boolean =>
  (flops ?? 0) < MOST_FLOPS_PER_BYTE * bytes;

export interface Room {
  l2Bytes: number;
  /** What may be spent on repeats. */
  freeBytes: number;
  mostSets: number;
}

export interface Rotation {
  setBytes: number;
  /** Sets with different contents. */
  distinct: number;
  /** How often those are laid out, each time at other addresses. */
  repeats: number;
  evicts: boolean;
}

export function rotationOf(tensors: Task['tensors'], work: Work, room: Room): Rotation {
  const { l2Bytes, freeBytes, mostSets } = room;
  const specs = Object.values(tensors);
  const setBytes = sum(specs.map((spec) => roundUp(sizeOf(spec), ALIGNMENT)));
  // Where outputs dwarf inputs, writing them is what evicts.
  const evicting = Math.max(sum(specs.filter(isInput).map(sizeOf)), setBytes / 4);
  const needed = Math.floor((EVICTING_L2S * l2Bytes) / evicting) + 1;
  const distinct = clamp(needed, 1, mostSets);
  const bytes = Math.max(1, distinct * setBytes);
  const wanted = mayWaitForMemory(work) ? Math.ceil((OUTWEIGHING_L2S * l2Bytes) / bytes) : 1;
  const most = Math.floor(Math.min(mostSets / distinct, (MOST_OF_FREE * freeBytes) / bytes));
  return {
    setBytes,
    distinct,
    repeats: Math.max(1, Math.min(wanted, most)),
    evicts: distinct >= needed,
  };
}
