import { z } from 'zod';

export const SPEC_VERSION = 1;

const value = z.union(
  [z.number(), z.string(), z.boolean()],
  'must be a number, a word, true or false',
);

const bounds = z.strictObject({
  min: z.number().optional(),
  max: z.number().optional(),
  multipleOf: z.number().positive().optional(),
});

const condition = z.union(
  [value, z.array(value).min(1), bounds],
  'must be a value, a list of values, or { min, max, multipleOf }',
);

const tuned = z
  .looseObject({
    gpu: z.string().optional(),
    compiler: z.string().optional(),
    source: z.string().optional().describe("A hash of the variant's source and headers."),
    medianUs: z.number().optional(),
    gain: z.number().optional().describe("The previous choice's time over this one's."),
    unlisted: z
      .boolean()
      .optional()
      .describe('The tuner checked a value that the declaration does not list.'),
    checkedAt: z
      .array(z.number())
      .optional()
      .describe('For a range: the sizes in it that were checked and timed.'),
  })
  .describe('What the tuner measured. A rule is stale once the source, GPU or compiler differs.');

const rule = z.strictObject({
  name: z.string().optional(),
  match: z
    .record(z.string(), condition)
    .default({})
    .describe(
      'Conditions on operator, arch, tier, gpu and the keys of the shape. An omitted key matches anything.',
    ),
  exact: z
    .boolean()
    .optional()
    .describe("The operator's optional keys, where omitted, match only their defaults."),
  variant: z.string(),
  knobs: z.record(z.string(), value).default({}).describe('Omitted knobs follow the heuristic.'),
  tuned: tuned.optional(),
});

export const specSchema = z
  .strictObject({
    $schema: z.string().optional(),
    version: z.literal(
      SPEC_VERSION,
      `must be ${SPEC_VERSION}; a higher one needs a newer Kernelwright`,
    ),
    rules: z.array(rule).describe('The first rule that matches and can run the shape wins.'),
  })
  .meta({ title: 'Kernelwright tuning spec' });

export type Condition = z.infer<typeof condition>;
export type RuleText = z.infer<typeof rule>;
