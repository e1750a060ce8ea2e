import { z } from 'zod';
import { pairs } from '../../formats/pairs.ts';

const candidate = { variant: z.string(), knobs: pairs };

export const trialSchema = z.object({
  ...candidate,
  /** `slow` was dropped after its first rounds. `pruned` never ran. */
  status: z.enum(['ok', 'slow', 'wrong', 'crash', 'timeout', 'compile-error', 'pruned']),
  medianUs: z.number().nullable(),
  /** The time over the incumbent's, from rounds in which the two were interleaved. */
  relative: z.number().nullable(),
  note: z.string().nullable(),
});

/** One entrant of the final race. `gain` is the incumbent's time over its own; null where the incumbent is wrong. */
const finalistSchema = z.object({
  ...candidate,
  medianUs: z.number(),
  gain: z.number().nullable(),
});

const hardware = { gpu: z.string(), arch: z.string(), tier: z.string().nullable() };

/** Knobs for the sizes between tuned ones. Omitted knobs follow the heuristic. */
const rangeSchema = z.object({
  ...candidate,
  ...hardware,
  /** The other keys. */
  shape: pairs,
  key: z.string(),
  min: z.number(),
  max: z.number(),
  checkedAt: z.array(z.number()),
  source: z.string(),
});

const resultSchema = z.object({
  shape: pairs,
  ...hardware,
  compiler: z.string().nullable(),
  /** What dispatch chose before. */
  incumbent: z.object(candidate),
  best: finalistSchema.extend({ source: z.string() }).nullable(),
  /** Fastest first. */
  finalists: z.array(finalistSchema).default([]),
  /** The finalists that the race could not tell from the best. */
  tied: z.array(z.string()).default([]),
  /** How many candidates could run, and how many combinations were ruled out beforehand. */
  space: z.number(),
  ruledOut: z.number(),
  /** How many trials came from an interrupted run's journal. */
  resumed: z.number(),
  /** How many came from a finished run, since nothing that they depend on has changed. */
  reused: z.number().default(0),
  candidates: z.array(trialSchema),
});

export const tuneSchema = z.object({
  operator: z.string(),
  cache: z.enum(['cold', 'hot']),
  shard: z.object({ index: z.number(), count: z.number() }).nullable(),
  /** The spec that the winners went into. */
  spec: z.string().nullable(),
  results: z.array(resultSchema),
  ranges: z.array(rangeSchema).default([]),
});

export type Trial = z.infer<typeof trialSchema>;
export type TunedRange = z.infer<typeof rangeSchema>;
export type TuneResult = z.infer<typeof resultSchema>;
export type TuneData = z.infer<typeof tuneSchema>;
