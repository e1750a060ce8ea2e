import { z } from 'zod';
import { pairs } from '../../../formats/pairs.ts';

const figure = z.number().nullable();
const words = z.string().nullable();

export const limitSchema = z.enum(['launches', 'host', 'copies', 'kernels']);

export const callerFields = {
  operator: z.string(),
  pass: z.enum(['forward', 'backward', 'optimizer']),
  shapes: z.array(z.array(z.number())).nullable(),
  dtype: words,
};

const step = z.object({
  name: z.string(),
  wallUs: z.number(),
  busyUs: z.number(),
  idleUs: z.number(),
  kernelsUs: z.number().describe('While any kernel runs.'),
  copiesUs: z.number().describe('While copies run, and no kernel.'),
  launches: z.number(),
});

const gap = z.object({
  atUs: z.number().describe('From the start of the first step.'),
  us: z.number(),
  cause: z.enum(['launches', 'synchronisation', 'host']),
  host: words.describe('What the host was doing.'),
  before: words.describe('The kernel or copy that ended it.'),
});

const use = z.object({
  ...callerFields,
  calls: z.number(),
  totalUs: z.number(),
  tflops: figure,
  rooflinePct: figure.describe("Of the datasheet's peak of arithmetic or memory, whichever binds."),
  mostGainUs: figure.describe('Estimated.'),
  builtIn: z.object({ operator: z.string(), shape: pairs }).nullable(),
});

const cure = z.object({
  kind: z.enum(['graph', 'synchronisation', 'host-work', 'copies', 'fusion', 'product', 'kernel']),
  evidence: z.string(),
  change: z.string(),
  mostGainUs: z.number().describe('Estimated.'),
  command: z
    .array(z.string())
    .nullable()
    .describe('The arguments of a kw command that goes on from here.'),
});

export const timelineSchema = z.object({
  limitedBy: limitSchema.nullable(),
  basis: z.enum(['measured', 'estimated']).describe('Estimated where the file has only totals.'),
  evidence: z.string(),
  whole: step.nullable().describe('All steps together.'),
  stepCount: z.number().describe('0 where none are marked, and no launches repeat.'),
  steps: z.array(step).describe('The first 200.'),
  gaps: z.array(gap).describe('The longest first.'),
  operators: z.array(use).describe("PyTorch's, by time; the first 100."),
  cures: z.array(cure).describe('The most promising first.'),
});

export type Limit = z.infer<typeof limitSchema>;
export type Step = z.infer<typeof step>;
export type Gap = z.infer<typeof gap>;
export type RatedUse = z.infer<typeof use>;
export type Cure = z.infer<typeof cure>;
export type TimelineEvidence = z.infer<typeof timelineSchema>;
