import { z } from 'zod';
import { pairs } from '../../formats/pairs.ts';
import { callerFields, limitSchema, timelineSchema } from './timeline/schema.ts';

const figure = z.number().nullable();
const words = z.string().nullable();
const dims = z.array(z.number()).nullable();

const hotLine = z.object({
  file: z.string(),
  line: z.number(),
  code: z.string(),
  selfPct: z.number().describe("Share of the samples in the line's own instructions."),
  totalPct: z
    .number()
    .describe('With inlined callees. A wait for a load is charged to the first use of its value.'),
  stall: words,
});

const finding = z.object({
  kind: z.enum([
    'uncoalesced-access',
    'bank-conflicts',
    'local-memory',
    'divergence',
    'short-last-wave',
    'idle-tensor-cores',
    'load-waits',
    'barrier-waits',
    'low-occupancy',
    'extra-traffic',
  ]),
  evidence: z.string(),
  change: z.string(),
  where: words.describe('file:line'),
  mostGainPct: figure.describe(
    "The most of the kernel's time that the change could save. Estimated.",
  ),
});

const launch = z.object({
  index: z.number().describe('Its place in the session, from 0.'),
  kernel: z.string(),
  invocations: z.number().describe('Above 1 for a summary, whose figures are averages.'),
  grid: dims,
  block: dims,
  durationUs: figure,
  registers: figure,
  spillBytes: figure,
  sharedBytes: figure,
  occupancy: z.object({ achievedPct: figure, possiblePct: figure, limiter: words }),
  bytes: z.object({ moved: figure, fewest: figure }).describe('Through DRAM.'),
  roofline: z
    .object({
      dramPct: figure,
      l2Pct: figure,
      l1Pct: figure,
      computePct: figure,
      tensorPct: figure,
    })
    .describe('Each unit against its peak.'),
  samples: figure,
  bottleneck: z.enum(['dram', 'l2', 'l1', 'compute', 'latency']).nullable(),
  findings: z.array(finding).describe('The most promising first.'),
  hotLines: z.array(hotLine).describe('The hottest first.'),
  next: z
    .object({ stop: z.boolean(), change: z.string(), evidence: z.string(), mostGainPct: figure })
    .nullable(),
  limits: z.array(z.string()).describe('What this record cannot say, and why.'),
  basis: z
    .record(z.string(), z.enum(['measured', 'static', 'estimated']))
    .describe('How each figure above was obtained.'),
});

const place = { kernel: z.string(), file: z.string(), line: z.number() };

const accessCount = z.object({
  ...place,
  space: z.enum(['global', 'shared']),
  requests: z.number().describe('One for each instruction of each warp.'),
  transactions: z
    .number()
    .describe('Sectors of 32 bytes in global memory; wavefronts in shared memory.'),
  idealTransactions: z.number(),
  activePct: z.number(),
  writes: z.boolean(),
  bytes: z.number(),
  strideBytes: z.number(),
});

const accessFinding = z.object({
  ...place,
  kind: z.enum(['uncoalesced', 'bank-conflicts', 'narrow-accesses', 'divergence']),
  evidence: z.string(),
  advice: z.string(),
});

export const contextSchema = z.object({
  source: z.enum(['operator', 'program', 'import']),
  subject: z.string().describe('The operator, the command line, or the files.'),
  createdAt: z.string(),
  commit: z.object({ hash: z.string(), dirty: z.boolean() }).nullable(),
  gpu: words,
  tools: z.record(z.string(), z.string()),
  shape: pairs.nullable(),
  variant: words,
  knobs: pairs.nullable(),
  benchmark: z
    .object({
      medianUs: figure,
      tflops: figure,
      gbPerS: figure,
      rooflinePct: figure,
      bound: words,
      onCpu: z.boolean(),
    })
    .nullable()
    .describe('Measured without the profiler, which flushes caches and replays.'),
  limits: z.array(z.string()),
  accesses: z
    .array(accessCount)
    .optional()
    .describe('Counted on the cpu device, never timed. Set where there are no counters.'),
  accessShape: pairs
    .optional()
    .describe('The shape that was counted: a smaller one, if the profiled one is large.'),
  accessFindings: z.array(accessFinding).optional(),
  timeline: timelineSchema.optional().describe("Set for a whole program's times."),
});

export const totalSchema = z.object({
  kernel: z.string(),
  launches: z.number(),
  totalUs: figure,
  pct: figure,
  registers: figure,
  estimated: z.boolean().optional().describe('Its time was worked out from an average, or capped.'),
  ...z.object(callerFields).partial().shape,
});

export const evidenceSchema = contextSchema
  .extend({
    session: z.string(),
    limitedBy: limitSchema.nullable().optional().describe('For a timeline.'),
    kernels: z.array(totalSchema).describe('By total time.'),
    launches: z.array(launch),
    leftOut: z.object({ launches: z.number(), kernels: z.number() }),
  })
  .meta({
    title: 'Kernelwright evidence record',
    description: 'The `data` of kernelwright/profile@1. An unknown figure is null.',
  });

export type HotLine = z.infer<typeof hotLine>;
export type Finding = z.infer<typeof finding>;
export type LaunchEvidence = z.infer<typeof launch>;
export type CaptureContext = z.infer<typeof contextSchema>;
export type KernelShare = z.infer<typeof totalSchema>;
export type Evidence = z.infer<typeof evidenceSchema>;
