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

const resultSchema = z.object({
  shape: pairs,
  gpu: z.string(),
  arch: z.string(),
  tier: z.string().nullable(),
  compiler: z.string().nullable(),
  /** What dispatch chose before. */
  incumbent: z.object(candidate),
  /** `gain` is the incumbent's time over the winner's; null where the incumbent is wrong. */
  best: z
    .object({ ...candidate, medianUs: z.number(), gain: z.number().nullable(), source: z.string() })
    .nullable(),
  /** How many candidates could run, and how many combinations were ruled out beforehand. */
  space: z.number(),
  ruledOut: z.number(),
  /** How many trials came from an interrupted run's journal. */
  resumed: z.number(),
  candidates: z.array(trialSchema),
});

export const tuneSchema = z.object({
  operator: z.string(),
  cache: z.enum(['cold', 'hot']),
  shard: z.object({ index: z.number(), count: z.number() }).nullable(),
  /** The spec that the winners went into. */
  spec: z.string().nullable(),
  results: z.array(resultSchema),
});

export type Trial = z.infer<typeof trialSchema>;
export type TuneResult = z.infer<typeof resultSchema>;
export type TuneData = z.infer<typeof tuneSchema>;
