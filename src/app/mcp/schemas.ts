/** Each tool's input and output schema. */
import { z } from 'zod';
import type { Command, Parameter } from '../../runtime/command.ts';
import type { CommandName } from '../commands.ts';

function schemaOf({ type, choices, min, required, help, value }: Parameter): z.ZodType {
  const word = choices ? z.enum(choices) : z.string();
  const number = (type === 'integer' ? z.int() : z.number()).min(min ?? Number.MIN_SAFE_INTEGER);
  const schema = {
    string: word,
    list: z.array(word).min(1),
    flag: z.boolean(),
    integer: number,
    number,
  }[type];
  const form = value && /[=|/]/.test(value) ? `. Form: ${value}` : '';
  return (required ? schema : schema.optional()).describe(
    help.replace(/repeatable; | \(repeatable\)/, '') + form,
  );
}

export const inputSchema = ({ parameters }: Command) =>
  z.strictObject(
    Object.fromEntries(
      Object.entries(parameters).map(([key, parameter]) => [key, schemaOf(parameter)]),
    ),
  );

const some = z.looseObject;
const [text, figure] = [z.string(), z.number().nullable()];
const pairs = z.record(text, z.unknown());
const list = <S extends z.ZodRawShape>(shape: S) => z.array(some(shape));

/** What `data` holds at least. Commands that are not listed give an object of their own. */
const DATA: Partial<Record<CommandName, z.ZodType>> = {
  check: some({
    results: list({
      variant: text,
      shape: pairs,
      status: z.enum(['pass', 'fail', 'skip']),
      faults: list({ kind: text, message: text }),
    }),
    weaknesses: list({ kind: text, message: text, reproduce: text }).optional(),
    notCovered: z.array(text).optional(),
  }),
  run: some({ faults: list({ kind: text, message: text }) }),
  bench: some({
    results: list({
      variant: text,
      shape: pairs,
      medianUs: figure,
      tflops: figure,
      gbPerS: figure,
      peers: list({ name: text, medianUs: figure, ratio: figure }),
    }),
  }),
  inspect: some({
    kernels: list({
      kernel: text,
      registers: figure,
      spillBytes: figure,
      sharedBytes: figure,
      occupancyPct: figure,
    }),
  }),
  compare: some({
    verdict: z.enum(['keep', 'revert', 'inconclusive']),
    results: list({ reason: text }),
  }),
  profile: some({
    session: text,
    launches: list({
      kernel: text,
      durationUs: figure,
      bottleneck: text.nullable(),
      findings: list({ kind: text }),
      hotLines: list({ file: text, line: z.number(), totalPct: z.number() }),
    }),
  }),
  tune: some({
    results: list({ shape: pairs, best: some({ variant: text, knobs: pairs }).nullable() }),
  }),
  'spec explain': some({
    variant: text,
    knobs: pairs,
    source: z.enum(['user', 'default', 'heuristic']),
  }),
  diff: some({
    firstDivergence: some({
      launch: z.number(),
      kernel: text,
      argument: text.nullable(),
      cause: z.enum(['input', 'kernel', 'path']),
    }).nullable(),
  }),
  doctor: some({
    checks: list({ id: text, status: z.enum(['ok', 'warn', 'fail', 'skip']), message: text }),
    next: text,
  }),
};

export const outputSchema = (name: CommandName) =>
  some({
    ok: z.boolean().describe('false where the command failed, or its verdict went against you'),
    data: (DATA[name] ?? pairs).optional(),
    warnings: z.array(text),
    error: some({ code: text, message: text, fix: text }).optional(),
    artifact: text.optional().describe('The file that has the whole result'),
    leftOut: z
      .record(text, z.number())
      .optional()
      .describe('How many items each list in data has lost'),
  });
