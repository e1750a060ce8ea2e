/** One launch's counters, condensed into a diagnosis. */
import { maxBy, minBy } from '../../core/collections.ts';
import { isLibraryKernel } from '../../formats/kernel-names.ts';
import type { ReportLaunch } from '../../formats/ncu/report.ts';
import { countersOf } from './counters.ts';
import { type Facts, findingsOf, isSymptom, type Known } from './findings.ts';
import { hotLinesOf } from './hot-lines.ts';
import type { Finding, LaunchEvidence } from './schema.ts';

export const FEWEST_SAMPLES = 100;
const SHOWN_LINES = 5;
/** A unit this busy is the bottleneck; this busy again, with no waste, there is little left to gain. */
const [BUSY_PCT, AT_LIMIT_PCT] = [60, 80];
const UNITS = { dram: 'DRAM', l2: 'L2', l1: 'L1 and shared memory', compute: 'the busiest pipe' };

const rounded = (value: number | null, digits = 1) =>
  value === null ? null : Number(value.toFixed(digits));

function bottleneckOf(facts: Facts, findings: Finding[]): LaunchEvidence['bottleneck'] {
  const top = maxBy(['dram', 'l2', 'l1', 'compute'] as const, (unit) => facts[unit] ?? 0)!;
  const peak = facts[top]!;
  // All that DRAM moves passes through L2, so a busy L2 beside a busy DRAM says nothing new.
  if (facts.dram! >= BUSY_PCT && facts.dram! >= 0.85 * peak) return 'dram';
  // The load/store pipe counts as compute, but when it is as busy as L1 and few instructions issue, memory is the cause.
  if (
    top === 'compute' &&
    peak >= BUSY_PCT &&
    (facts.l1 ?? 0) >= 0.95 * peak &&
    (facts.issue ?? peak) < 0.8 * peak &&
    (facts.tensor ?? 0) < 0.8 * peak
  )
    return 'l1';
  if (peak >= BUSY_PCT) return top;
  return top === 'l1' && peak >= 40 && findings[0]?.kind === 'bank-conflicts' ? 'l1' : 'latency';
}

function nextChange(
  facts: Facts,
  bottleneck: LaunchEvidence['bottleneck'],
  [first]: Finding[],
): LaunchEvidence['next'] {
  if (first)
    return {
      stop: false,
      change: `${first.change}${first.where ? ` (${first.where})` : ''}`,
      evidence: first.evidence,
      mostGainPct: first.mostGainPct,
    };
  if (!bottleneck) return null;
  const busy =
    bottleneck === 'latency' ? Math.max(facts.dram!, facts.compute!) : facts[bottleneck]!;
  const evidence =
    bottleneck === 'latency'
      ? `no unit is over ${BUSY_PCT}% busy`
      : `${UNITS[bottleneck]} is at ${Math.round(busy)}% of its peak`;
  const stop = busy >= AT_LIMIT_PCT && (bottleneck === 'dram' || bottleneck === 'compute');
  const change = {
    dram: stop
      ? "Stop: it is at DRAM's limit. Only moving fewer bytes can help"
      : 'Use wider accesses, and keep more of them in flight',
    compute: stop
      ? 'Stop: it is at the arithmetic limit. Only fewer or cheaper operations can help'
      : 'Remove instructions from the hottest lines, or overlap them with the busiest pipe',
    l2: 'Reuse more in shared memory or registers: larger tiles read less from L2',
    l1: 'Reuse more in registers, and read shared memory 16 bytes at a time',
    latency: 'Give it more independent work: more blocks, or more in each thread',
  }[bottleneck];
  return { stop, change, evidence, mostGainPct: Math.round(100 - busy) || null };
}

/** What the caller of a library's kernel can do, who cannot edit it. */
const REPLACE_IT =
  "It is a library's kernel: call it less often or on other sizes, fuse it with its neighbours, or race a replacement";
const CALLERS_CHANGES: Partial<Record<Finding['kind'], string>> = {
  'uncoalesced-access': "It is a library's kernel: give it contiguous, aligned tensors",
  'idle-tensor-cores':
    "It is a library's kernel: call it in bf16, f16 or TF32, with sizes that are multiples of 8",
  'short-last-wave':
    "It is a library's kernel: give it more work in each call, as by a larger batch",
};

export const NOTHING_KNOWN: Known = { spillBytes: null, fewestBytes: null, suitsTensorCores: null };

export function evidenceOf(
  launch: Omit<ReportLaunch, 'values'>,
  index: number,
  metric: (name: string) => number | null,
  known: Known,
  isDeclared: boolean,
): LaunchEvidence {
  const { kernel, source, grid, block, invocations } = launch;
  const counters = countersOf(metric, source);
  const { durationNs, dramRead, dramWritten, dramRate, samples, staticShared, dynamicShared } =
    counters;
  const counted = dramRead !== null && dramWritten !== null;
  const movedBytes = counted
    ? dramRead + dramWritten
    : dramRate !== null && durationNs !== null
      ? Math.round((dramRate * durationNs) / 1e9)
      : null;
  const limits = {
    threads: counters.limitThreads,
    registers: counters.limitRegisters,
    'shared memory': counters.limitShared,
    blocks: counters.limitBlocks,
  };
  const limiter =
    minBy(
      Object.entries(limits).filter(([, blocks]) => blocks !== null),
      ([, blocks]) => blocks!,
    )?.[0] ?? null;
  const facts: Facts = { ...counters, ...known, kernel, movedBytes, limiter, source };

  const hasThroughput = counters.dram !== null && counters.compute !== null;
  const sparse = samples !== null && samples < FEWEST_SAMPLES;
  const all = findingsOf(facts).filter((finding) => !sparse || !finding.kind.endsWith('waits'));
  const bottleneck = hasThroughput && !sparse ? bottleneckOf(facts, all) : null;
  const atLimit =
    (bottleneck === 'dram' || bottleneck === 'compute') && facts[bottleneck]! >= AT_LIMIT_PCT;
  // With its source lines in the capture, the user built it.
  const isForeign = !isDeclared && !source?.lines.length && isLibraryKernel(kernel);
  const findings = all
    .filter((finding) => !atLimit || (!isSymptom(finding) && (finding.mostGainPct ?? 100) >= 15))
    .map((finding) =>
      isForeign ? { ...finding, change: CALLERS_CHANGES[finding.kind] ?? REPLACE_IT } : finding,
    );
  const next = nextChange(facts, bottleneck, findings);
  const hotLines = source && !sparse ? hotLinesOf(source).slice(0, SHOWN_LINES) : [];
  return {
    index,
    kernel,
    invocations,
    grid,
    block,
    durationUs: durationNs && rounded(durationNs / 1e3, 3),
    registers: counters.registers,
    spillBytes: known.spillBytes,
    sharedBytes: staticShared === null ? null : Math.round(staticShared + (dynamicShared ?? 0)),
    occupancy: {
      achievedPct: rounded(counters.occupancy),
      possiblePct: rounded(counters.possibleOccupancy),
      limiter,
    },
    bytes: { moved: movedBytes && Math.round(movedBytes), fewest: known.fewestBytes },
    roofline: {
      dramPct: rounded(facts.dram),
      l2Pct: rounded(facts.l2),
      l1Pct: rounded(facts.l1),
      computePct: rounded(facts.compute),
      tensorPct: rounded(facts.tensor),
    },
    samples,
    bottleneck,
    findings,
    hotLines,
    next:
      next && isForeign && !next.stop && !findings.length ? { ...next, change: REPLACE_IT } : next,
    limits: [
      ...(hasThroughput
        ? []
        : ['no throughput counters, so no bottleneck is claimed: capture with `ncu --set full`']),
      ...(sparse
        ? [
            `only ${samples} samples, so no bottleneck or hot line is claimed: profile a larger problem`,
          ]
        : []),
      ...(hasThroughput && !sparse && !hotLines.length && !isForeign
        ? ['no source lines: compile with -lineinfo, and include the source page']
        : []),
    ],
    basis: {
      durationUs: 'measured',
      registers: 'static',
      spillBytes: 'static',
      sharedBytes: 'static',
      'occupancy.achievedPct': 'measured',
      'occupancy.possiblePct': 'static',
      'bytes.moved': counted ? 'measured' : 'estimated',
      'bytes.fewest': 'static',
      roofline: counters.capped ? 'estimated' : 'measured',
      hotLines: 'measured',
      mostGainPct: 'estimated',
    },
  };
}
