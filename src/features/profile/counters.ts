/** The figures that a diagnosis needs, under each name that ncu's pages and versions give them. */
import { mapValues } from '../../core/collections.ts';
import { sum } from '../../core/numbers.ts';
import type { Source } from '../../formats/ncu/report.ts';

const PEAK = 'avg.pct_of_peak_sustained_elapsed';
const ACTIVE = 'avg.pct_of_peak_sustained_active';

const NAMES = {
  durationNs: ['gpu__time_duration.sum', 'Duration'],
  registers: ['launch__registers_per_thread', 'Registers Per Thread'],
  staticShared: ['launch__shared_mem_per_block_static', 'Static Shared Memory Per Block'],
  dynamicShared: ['launch__shared_mem_per_block_dynamic', 'Dynamic Shared Memory Per Block'],
  waves: ['launch__waves_per_multiprocessor', 'Waves Per SM'],
  occupancy: [`sm__warps_active.${ACTIVE}`, 'Achieved Occupancy'],
  possibleOccupancy: ['sm__maximum_warps_per_active_cycle_pct', 'Theoretical Occupancy'],
  limitThreads: ['launch__occupancy_limit_warps', 'Block Limit Warps'],
  limitRegisters: ['launch__occupancy_limit_registers', 'Block Limit Registers'],
  limitShared: ['launch__occupancy_limit_shared_mem', 'Block Limit Shared Mem'],
  limitBlocks: ['launch__occupancy_limit_blocks', 'Block Limit SM'],
  dram: [
    `gpu__dram_throughput.${PEAK}`,
    `dram__throughput.${PEAK}`,
    'DRAM Throughput',
    'SOL DRAM',
    'SOL FB',
  ],
  l2: [`lts__throughput.${PEAK}`, 'L2 Cache Throughput', 'SOL L2 Cache', 'SOL L2'],
  l1: [
    `l1tex__throughput.${PEAK}`,
    `l1tex__throughput.${ACTIVE}`,
    'L1/TEX Cache Throughput',
    'SOL L1/TEX Cache',
    'SOL TEX',
  ],
  memory: [`gpu__compute_memory_throughput.${PEAK}`, 'Memory Throughput', 'Memory [%]'],
  compute: [
    `sm__throughput.${PEAK}`,
    'Compute (SM) Throughput',
    'Compute (SM) [%]',
    'SM [%]',
    'SOL SM',
  ],
  issue: [`sm__issue_active.${PEAK}`, 'Issue Slots Busy'],
  tensor: [
    `sm__pipe_tensor_cycles_active.${PEAK}`,
    `sm__pipe_tensor_cycles_active.${ACTIVE}`,
    `sm__pipe_tensor_op_hmma_cycles_active.${ACTIVE}`,
  ],
  dramRead: ['dram__bytes_read.sum'],
  dramWritten: ['dram__bytes_write.sum'],
  dramRate: ['dram__bytes.sum.per_second', 'Memory Throughput (rate)'],
  sectors: ['memory_l2_theoretical_sectors_global'],
  excessSectors: ['derived__memory_l2_theoretical_sectors_global_excessive'],
  wavefronts: ['memory_l1_wavefronts_shared'],
  excessWavefronts: ['derived__memory_l1_wavefronts_shared_excessive'],
  bankConflicts: ['l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum'],
  localSectors: ['memory_l2_theoretical_sectors_local'],
  localShare: ['advice: local memory share'],
  threadsPerWarp: [
    'smsp__thread_inst_executed_per_inst_executed.ratio',
    'Avg. Active Threads Per Warp',
  ],
  samples: ['smsp__pcsamp_sample_count'],
  cyclesPerIssue: ['smsp__average_warp_latency_per_inst_issued.ratio'],
  loadWaitCycles: ['smsp__average_warps_issue_stalled_long_scoreboard_per_issue_active.ratio'],
  barrierWaitCycles: ['smsp__average_warps_issue_stalled_barrier_per_issue_active.ratio'],
  loadWaitPct: ['advice: long scoreboard share'],
  barrierWaitPct: ['advice: barrier share'],
};

export type Counters = Record<keyof typeof NAMES, number | null> & {
  /** Whether a unit's share of its peak is lower here than in the export. */
  capped: boolean;
};

/** Where a page lacks a figure, another page's may stand in. */
export function countersOf(
  metric: (name: string) => number | null,
  source: Source | null,
): Counters {
  const found = mapValues(
    NAMES,
    (names) => names.map(metric).find((value) => value !== null) ?? null,
  ) as Counters;
  // Passes of one capture run at different speeds, so a share can pass 100. The details page gives
  // L1's share of its own active time; the memory figure bounds its share of the whole.
  const shares = mapValues(
    { dram: 100, l2: 100, compute: 100, tensor: 100, l1: Math.min(100, found.memory ?? 100) },
    (most, unit) => {
      const share = found[unit as keyof typeof NAMES];
      return share === null ? null : Math.min(share, most);
    },
  );
  const total = (of: (instruction: Source['instructions'][number]) => number) =>
    source?.instructions.length ? sum(source.instructions.map(of)) : null;
  const samples = total((instruction) => instruction.samples) ?? found.samples;
  const waitPct = (cycles: number | null, stall: string) => {
    if (cycles !== null && found.cyclesPerIssue) return (100 * cycles) / found.cyclesPerIssue;
    const stalled = total(({ stalls }) => stalls[stall] ?? 0);
    return stalled !== null && samples ? (100 * stalled) / samples : null;
  };
  return {
    ...found,
    samples,
    ...shares,
    capped: Object.entries(shares).some(
      ([unit, share]) => share !== found[unit as keyof typeof NAMES],
    ),
    excessSectors: found.excessSectors ?? total((instruction) => instruction.excessSectors),
    excessWavefronts:
      found.excessWavefronts ?? total((instruction) => instruction.excessWavefronts),
    localSectors: found.localSectors ?? total((instruction) => instruction.localSectors),
    loadWaitPct: waitPct(found.loadWaitCycles, 'long_sb') ?? found.loadWaitPct,
    barrierWaitPct: waitPct(found.barrierWaitCycles, 'barrier') ?? found.barrierWaitPct,
  };
}
