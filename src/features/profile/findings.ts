/** The rules that turn counters into findings. Each gives evidence, a change, and a bound on its gain. */
import type { Instruction, Source } from '../../formats/ncu/report.ts';
import type { Counters } from './counters.ts';
import { worstLine } from './hot-lines.ts';
import type { Finding } from './schema.ts';

/** What a declaration and the compiler say of a launch. Imports have none of it. */
export interface Known {
  spillBytes: number | null;
  fewestBytes: number | null;
  /** Whether it is arithmetic-bound work in a type that tensor cores take. */
  suitsTensorCores: boolean | null;
}

export interface Facts extends Counters, Known {
  kernel: string;
  movedBytes: number | null;
  limiter: string | null;
  source: Source | null;
}

interface Hit {
  kind: Finding['kind'];
  /** The part of the time at stake, from 0 to 1; null where the export does not show it. */
  share: number | null;
  evidence: string;
  change: string;
  at?: (instruction: Instruction) => number;
}

const pct = (share: number) => `${Math.round(100 * share)}%`;
const amount = (count: number) =>
  count >= 1e6 ? `${(count / 1e6).toFixed(1)} million` : String(Math.round(count));
const WORTH_SAYING = 0.15;

/** The wasted share, where the total is known; where not, null for any sizeable waste. */
function waste(excess: number | null, total: number | null): number | null | false {
  if (!excess) return false;
  return total ? excess / total >= WORTH_SAYING && excess / total : excess >= 1000 && null;
}

const RULES: ((facts: Facts) => Hit | false)[] = [
  ({ excessSectors, sectors }) => {
    const share = waste(excessSectors, sectors);
    return (
      share !== false && {
        kind: 'uncoalesced-access',
        share,
        evidence: `${amount(excessSectors!)} global sectors${share ? `, ${pct(share)} of all,` : ''} are beyond what coalesced access needs`,
        change:
          'Have neighbouring threads touch neighbouring addresses, 16 bytes each if possible; stage a transposed access through shared memory',
        at: (instruction) => instruction.excessSectors,
      }
    );
  },
  ({ excessWavefronts, wavefronts, bankConflicts }) => {
    const share = waste(excessWavefronts, wavefronts);
    return (
      share !== false && {
        kind: 'bank-conflicts',
        share,
        evidence: `${amount(bankConflicts || excessWavefronts!)} shared-memory bank conflicts${share ? `, ${pct(share)} of its wavefronts` : ''}`,
        change: 'Pad each row of the shared array by one element, or swizzle its columns',
        at: (instruction) => instruction.excessWavefronts,
      }
    );
  },
  ({ localSectors, sectors, localShare, spillBytes }) => {
    const share = localShare
      ? localShare / 100
      : localSectors && sectors !== null
        ? localSectors / (localSectors + sectors)
        : null;
    const found = share === null ? Boolean(localSectors || spillBytes) : share >= 0.05;
    return (
      found && {
        kind: 'local-memory',
        share,
        evidence: share
          ? `local memory is ${pct(share)} of the memory traffic`
          : localSectors
            ? `${amount(localSectors)} sectors of local memory`
            : `${spillBytes} bytes of registers spill`,
        change: spillBytes
          ? 'Keep fewer values live, or relax __launch_bounds__, until nothing spills'
          : 'Index per-thread arrays with constants only, compute the values instead, or move the array to shared memory',
        at: (instruction) => instruction.localSectors,
      }
    );
  },
  ({ movedBytes, fewestBytes, dram }) =>
    Boolean(movedBytes && fewestBytes && movedBytes > 1.5 * fewestBytes && dram! >= 60) && {
      kind: 'extra-traffic',
      share: 1 - fewestBytes! / movedBytes!,
      evidence: `DRAM moves ${(movedBytes! / fewestBytes!).toFixed(1)} times the fewest bytes needed`,
      change:
        'Reuse data while it is on chip: tile it, fuse passes, or order blocks so that they share lines in L2',
    },
  ({ suitsTensorCores, kernel, tensor }) =>
    tensor !== null &&
    tensor < 5 &&
    (suitsTensorCores ?? /gemm|matmul|conv|attention/i.test(kernel)) && {
      kind: 'idle-tensor-cores',
      share: 0.95,
      evidence: `tensor cores are busy ${tensor.toFixed(1)}% of the time, in a matrix product`,
      change: 'Tile through shared memory and multiply with mma.sync or wgmma',
    },
  ({ threadsPerWarp, tensor }) =>
    threadsPerWarp !== null &&
    threadsPerWarp < 24 &&
    (tensor ?? 0) < 5 && {
      kind: 'divergence',
      share: 1 - threadsPerWarp / 32,
      evidence: `${threadsPerWarp.toFixed(1)} of a warp's 32 threads run each instruction`,
      change: 'Give a warp work that takes the same branches, and a block a multiple of 32 threads',
    },
  ({ waves }) =>
    waves !== null &&
    waves > 0 &&
    1 - waves / Math.ceil(waves) >= 0.2 && {
      kind: 'short-last-wave',
      share: 1 - waves / Math.ceil(waves),
      evidence: `the grid is ${waves} waves, so the last leaves ${pct(Math.ceil(waves) - waves)} of the block slots empty`,
      change: 'Split the work into more, smaller blocks, or size the grid to whole waves',
    },
  ({ loadWaitPct }) =>
    (loadWaitPct ?? 0) >= 35 && {
      kind: 'load-waits',
      share: loadWaitPct! / 100,
      evidence: `warps spend ${pct(loadWaitPct! / 100)} of their time waiting on loads`,
      change:
        'Put more bytes in flight: issue several wide, independent loads before the first use',
      at: ({ stalls }) => stalls.long_sb ?? 0,
    },
  ({ barrierWaitPct }) =>
    (barrierWaitPct ?? 0) >= 25 && {
      kind: 'barrier-waits',
      share: barrierWaitPct! / 100,
      evidence: `warps spend ${pct(barrierWaitPct! / 100)} of their time at barriers`,
      change:
        'Double-buffer to need fewer barriers, balance the work before them, or use smaller blocks',
      at: ({ stalls }) => stalls.barrier ?? 0,
    },
  ({ possibleOccupancy, limiter, tensor, loadWaitPct }) =>
    possibleOccupancy !== null &&
    possibleOccupancy <= 25 &&
    (tensor ?? 0) < 5 &&
    (loadWaitPct ?? 0) >= 20 && {
      kind: 'low-occupancy',
      share: loadWaitPct! / 100,
      evidence: `${limiter ?? 'resources'} allow only ${Math.round(possibleOccupancy)}% occupancy`,
      change: `Use less of an SM's ${limiter ?? 'resources'} in each block`,
    },
];

/** Waits and empty slots are symptoms, and rank below a cause of the same size. */
const SYMPTOMS: Finding['kind'][] = [
  'load-waits',
  'barrier-waits',
  'short-last-wave',
  'low-occupancy',
];
export const isSymptom = ({ kind }: Pick<Finding, 'kind'>): boolean => SYMPTOMS.includes(kind);

/** No DRAM sustains more than about this share of its peak. */
const DRAM_REACH = 92;

export function findingsOf(facts: Facts): Finding[] {
  const busiest = Math.max(facts.dram ?? 0, facts.l2 ?? 0, facts.l1 ?? 0, facts.compute ?? 0) / 100;
  const hits = RULES.flatMap((rule) => rule(facts) || []).map((hit) => {
    // Hiding a wait cannot take a kernel past its busiest unit; no change but fewer bytes takes it past DRAM.
    const lessTraffic = hit.kind === 'local-memory' || hit.kind === 'extra-traffic';
    const room = isSymptom(hit)
      ? 1 - busiest
      : lessTraffic
        ? 1
        : 1 - (facts.dram ?? 0) / DRAM_REACH;
    const gain = hit.share === null ? null : Math.max(0, Math.min(hit.share, room));
    return {
      hit,
      gain,
      rank: (gain ?? 0.5) * (hit.kind === 'load-waits' ? 0.7 : isSymptom(hit) ? 0.5 : 1),
    };
  });
  return hits
    .filter(({ gain }) => gain === null || gain >= 0.05)
    .sort((a, b) => b.rank - a.rank)
    .map(({ hit: { kind, evidence, change, at }, gain }) => ({
      kind,
      evidence,
      change,
      where: at ? worstLine(facts.source, at) : null,
      mostGainPct: gain === null ? null : Math.round(100 * gain),
    }));
}
