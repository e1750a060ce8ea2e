/** Chooses a tiling of the Hopper GEMM for a shape that nobody has tuned. */
import { combinations, lazy, minBy } from '../../core/collections.ts';
import { bytesOf } from '../../core/dtypes.ts';
import { ceilDiv } from '../../core/numbers.ts';
import { type Target, TIERS } from '../../core/tiers.ts';
import { PANEL_ROW_BYTES } from '../tile-pipeline.ts';
import type { GemmShape } from './problem.ts';
import {
  type Facts,
  factsOf,
  scheduleOf,
  TILINGS,
  type Tiling,
  whyUnfit,
} from './wgmma-schedule.ts';

export function estimateUs(facts: Facts, tiling: Tiling, target: Target): number {
  const { BLOCK_M, BLOCK_N, CLUSTER_M, CLUSTER_N, SPLIT_K } = tiling;
  const s = scheduleOf(facts, tiling, target);
  const aRows = Math.min(BLOCK_M, facts.m);
  const active = s.clusters * s.blocks;
  const math = (BLOCK_M / 64) * 4 * Math.max(BLOCK_N / 2, 16 + BLOCK_N / 4);
  const ingest = ((aRows + BLOCK_N) * PANEL_ROW_BYTES) / 56;
  const l2 = ((aRows / CLUSTER_N + BLOCK_N / CLUSTER_M) * PANEL_ROW_BYTES * active) / 3200;
  const block = (math ** 4 + ingest ** 4 + l2 ** 4) ** 0.25;
  const waves = ceilDiv(s.tiles - s.splitTiles, s.slots);
  const area = (aRows * BLOCK_N) / 32768;
  const split = s.splitTiles ? ceilDiv(facts.kBlocks, SPLIT_K) * block + 3000 + 6000 * area : 0;
  const cycles = waves * (facts.kBlocks * block + 300 + 1500 * area) + split + 300 * (s.blocks - 1);
  const bytes = facts.batch * (facts.m + facts.n) * facts.k * bytesOf(facts.dtype);
  const memory = bytes / (0.9 * TIERS[target.tier ?? 'h100']!.peaks.gbPerS * 1e3);
  return ((cycles / 1700) ** 3 + memory ** 3) ** (1 / 3) + 2;
}

const ALL_TILINGS = lazy(() => combinations(TILINGS) as Tiling[]);

export function bestTiling(shape: GemmShape, target: Target): Tiling {
  const facts = factsOf(shape);
  const fitting = ALL_TILINGS().filter((tiling) => !whyUnfit(facts, tiling, target));
  return minBy(fitting, (tiling) => estimateUs(facts, tiling, target))!;
}
