/** The parts of each kind of artifact that a report shows. */

import { z } from 'zod';
import { pairs } from '../../formats/pairs.ts';
import { evidenceSchema } from '../profile/schema.ts';
import { diffSchema } from '../trace/divergence.ts';
import { summarySchema } from '../trace/summary.ts';
import { tuneSchema } from '../tune/results.ts';

const [text, figure] = [z.string(), z.number().nullable()];
const device = z.object({ kind: text, name: text });
const faults = z.array(z.object({ kind: text, message: text }));

const benchRow = z.object({
  variant: text,
  knobs: pairs,
  shape: pairs,
  status: text,
  faults: faults.optional(),
  medianUs: figure,
  tflops: figure,
  gbPerS: figure,
  flops: figure,
  bytes: figure,
  roofline: z
    .object({
      bound: text,
      pct: z.number(),
      ceilings: z.object({ gbPerS: z.number(), unit: text, tflops: figure }),
    })
    .nullable(),
  peers: z.array(z.object({ name: text, ratio: figure, ratioLow: figure, ratioHigh: figure })),
});

const workload = z.object({
  operator: text,
  shape: pairs,
  variant: text.nullable(),
  dispatch: text,
  chosenBy: text.nullish(),
  peers: z.array(z.object({ name: text, ratio: figure })).optional(),
  status: text,
  medianUs: figure,
  tflops: figure,
  gbPerS: figure,
  notes: text,
});

export const SCHEMAS = {
  bench: z.object({ operator: text, device, cache: text, results: z.array(benchRow) }),
  check: z.object({
    operator: text,
    device,
    results: z.array(z.object({ variant: text, shape: pairs, status: text, faults })),
  }),
  compare: z.object({
    operator: text,
    device: text,
    results: z.array(z.object({ shape: pairs, verdict: text, reason: text })),
  }),
  suite: z.object({ device, results: z.array(workload) }),
  validate: z.object({
    passed: z.boolean(),
    device: device.nullable(),
    steps: z.array(z.object({ name: text, status: text, summary: text })),
    workloads: z.array(workload),
  }),
  doctor: z.object({
    checks: z.array(z.object({ id: text, status: text, message: text })),
    next: text,
  }),
  profile: evidenceSchema,
  tune: tuneSchema,
  trace: summarySchema,
  diff: diffSchema,
  replay: diffSchema,
};

export type Kind = keyof typeof SCHEMAS;

export type Artifact<K extends Kind = Kind> = {
  [Own in K]: {
    kind: Own;
    path: string;
    createdAt: string;
    commit: string | null;
    data: z.infer<(typeof SCHEMAS)[Own]>;
  };
}[K];

export type StoredBenchRow = z.infer<typeof benchRow>;
export type StoredWorkload = z.infer<typeof workload>;
