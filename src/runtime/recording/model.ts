/** What a recorded run is, whichever source it came from. docs/divergence.md has the stored form. */

import { z } from 'zod';
import { DTYPE_NAMES } from '../../core/dtypes.ts';
import type { LoggedValues } from '../../formats/codepin/log.ts';
import { pairs } from '../../formats/pairs.ts';

const count = z.int().nonnegative();

/** Of the finite elements. An untyped buffer is taken as bytes. */
const statistics = z.object({
  min: z.number().nullable(),
  max: z.number().nullable(),
  mean: z.number().nullable(),
  meanMagnitude: z.number().nullable(),
  nonFinite: count,
});

const content = z.object({
  hash: z.string(),
  /** Where it starts in the contents file; null past the budget. */
  at: count.nullable(),
  statistics: statistics.optional(),
});

const buffer = z.object({
  /** The kernel's parameter. Where that is not known, its place: `arg2`, or `arg2+16` within a struct. */
  name: z.string(),
  /** What the host calls it. */
  variable: z.string().optional(),
  /** The same for as long as it is the same memory. It is never compared between runs. */
  address: z.string().nullable(),
  dtype: z.enum(DTYPE_NAMES).nullable(),
  shape: z.array(count).optional(),
  bytes: count,
  /** Whether what it holds beforehand matters; null where that is not known. */
  read: z.boolean().nullable(),
  /** `scratch` belongs to one plan. `guessed` is a word in a struct that points into an allocation. */
  kind: z.enum(['scratch', 'guessed']).optional(),
  /** The operator's own, where it has one. */
  tolerance: z.object({ rtol: z.number(), scaleTol: z.number(), atol: z.number() }).optional(),
  before: content.nullable(),
  after: content.nullable(),
});

/** An `opaque` value is a struct's bytes in hexadecimal, padding included. */
const scalar = z.object({
  name: z.string(),
  value: z.string(),
  opaque: z.boolean().optional(),
  /** Of a program's scalar. One without it is in hexadecimal. */
  dtype: z.enum(DTYPE_NAMES).optional(),
});

/** The call of one of our operators that a launch is step `step` of. */
const call = z.object({
  id: count,
  step: count,
  operator: z.string(),
  /** The declaration; null for a built-in operator or one that has no file. */
  file: z.string().nullable(),
  shape: pairs,
  variant: z.string(),
  knobs: pairs,
});

export const launchSchema = z.object({
  kernel: z.string(),
  location: z.string().nullable(),
  device: z.string().nullable(),
  stream: z.string().nullable(),
  grid: z.array(count).nullable(),
  block: z.array(count).nullable(),
  sharedBytes: count.nullable(),
  timeUs: z.number().nullable(),
  /** The device's memory in use, by all programs. */
  usedBytes: z.number().nullable(),
  scalars: z.array(scalar),
  buffers: z.array(buffer),
  call: call.optional(),
  /** The path of the PyTorch module that was running. */
  module: z.string().optional(),
  /** The file that defines the kernel. */
  source: z.string().optional(),
  /** What `kw init --from` rebuilds the arguments from: each parameter's bytes, and the pointers in them. */
  raw: z
    .object({
      parameters: z.array(z.string()),
      /** The parameter, the byte in it, the buffer, and the offset in that. */
      pointers: z.array(z.tuple([count, count, count, count])),
    })
    .optional(),
});

/** A PyTorch tensor. Its `shape` is given where it fills its allocation in order. */
export const tensorSchema = buffer.pick({
  variable: true,
  address: true,
  dtype: true,
  shape: true,
});

/** The tensors that an operation made, which its last `launches` launches could not yet name. */
export const resultsSchema = z.object({ launches: count, tensors: z.array(tensorSchema) });

export const headerSchema = z.object({
  source: z.enum(['operator', 'library', 'program', 'codepin']),
  subject: z.string(),
  /** How `kw run` built the program. */
  building: z.object({ includeDirs: z.array(z.string()), defines: pairs }).optional(),
});

export type Statistics = z.infer<typeof statistics>;
export type Content = z.infer<typeof content> & { logged?: LoggedValues };
export type TraceTensor = z.infer<typeof tensorSchema>;
export type TraceResults = z.infer<typeof resultsSchema>;
export type TraceScalar = z.infer<typeof scalar>;
export type TraceCall = z.infer<typeof call>;
export type TraceHeader = z.infer<typeof headerSchema>;

export interface TraceBuffer extends z.infer<typeof buffer> {
  before: Content | null;
  after: Content | null;
}

export interface TraceLaunch extends z.infer<typeof launchSchema> {
  buffers: TraceBuffer[];
}

export interface Trace extends TraceHeader, Disposable {
  path: string;
  launches: TraceLaunch[];
  /** What the recording could not see, with how often. */
  unseen: Map<string, number>;
  /** Set where the run did not end properly. `kernel` was running then. */
  cut: { kernel: string | null } | null;
  /** CodePin's settings, as text. */
  sampling?: string;
  /** Stored bytes, from `at` in the contents file. */
  read(at: number, bytes: number): Uint8Array;
}
