import { resolve } from 'node:path';
import { z } from 'zod';
import { CPP_NAME } from '../core/candidate.ts';
import { mapValues } from '../core/collections.ts';
import type {
  LauncherVariant,
  Operator,
  OperatorDefinition,
  Shape,
  TensorSpecs,
  Variant,
} from '../core/operator.ts';
import { badDeclaration } from '../core/tensors.ts';
import { isFile } from '../system/files.ts';
import { shortPath } from '../system/paths.ts';

const callback = z.custom((value) => typeof value === 'function', 'must be a function');
const text = z.string('must be a string');
const flag = z.boolean('must be true or false').optional();
const value = z.union(
  [z.number(), z.string(), z.boolean()],
  'must be a number, a string or a boolean',
);
const identifier = z.string().regex(/^[A-Za-z_]\w*$/, 'must be named like a C identifier');
const shape = z.record(identifier, value, 'must be a flat object such as { n: 1024 }');
const list = <T extends z.ZodType>(item: T) => z.array(item, 'must be a list');
const python = text.regex(/\.py:\w+$/, 'must look like "./file.py:function"');
const kernelReference = z.strictObject({
  source: text,
  plan: callback,
  defines: callback.optional(),
  precision: z.literal('f64').optional(),
});

const variant = z
  .strictObject(
    {
      source: text.optional(),
      python: python.optional(),
      summary: text.optional(),
      knobs: z.record(identifier, list(value).min(1, 'must list at least one value')).optional(),
      supports: callback.optional(),
      preferred: callback.optional(),
      constraint: callback.optional(),
      suggest: callback.optional(),
      estimate: callback.optional(),
      defines: callback.optional(),
      plan: callback.optional(),
      launcher: text.regex(CPP_NAME, 'must be the name of a host function').optional(),
      args: callback.optional(),
      undefine: list(identifier).optional(),
      baseline: flag,
      deterministic: flag,
      includeDirs: list(text).optional(),
      extraSources: list(text).optional(),
      flags: list(text).optional(),
    },
    'must be an object with a source and a plan',
  )
  .refine(({ source, python: named }) => source || named, {
    path: ['source'],
    error: 'must be a string, unless there is python',
  })
  .refine(({ plan, launcher, python: named }) => plan || launcher || named, {
    path: ['plan'],
    error: 'must be a function, unless there is a launcher',
  })
  .refine(({ launcher, args, plan }) => (launcher ? args || plan : !args), {
    path: ['args'],
    error: 'goes with launcher, and launcher with it',
  });

const REFERENCES = {
  source: kernelReference,
  files: z.strictObject({ files: z.union([text, callback, z.record(text, z.unknown())]) }),
  python: z.strictObject({ python }),
};

function schemaFor(reference: unknown) {
  const form = Object.keys(REFERENCES).find(
    (key) => reference && typeof reference === 'object' && key in reference,
  );
  const anyOther = z.custom(
    (given) => typeof given === 'function',
    'must be a function, { source, plan }, { files } or { python }',
  );
  return z.strictObject({
    name: text.min(1, 'must not be empty'),
    summary: text.optional(),
    shapes: list(shape).min(1, 'must list at least one shape, such as { n: 1024 }'),
    cpuShapes: list(shape).min(1).optional(),
    checkShapes: list(shape).optional(),
    optional: shape.optional(),
    derive: callback.optional(),
    validate: callback.optional(),
    tensors: callback,
    reference: form ? REFERENCES[form as keyof typeof REFERENCES] : anyOther,
    deviceReference: kernelReference.optional(),
    tolerance: z
      .union(
        [callback, z.record(text, z.number())],
        'must be { rtol, scaleTol, atol } or a function',
      )
      .optional(),
    cost: callback.optional(),
    strict: flag,
    variants: z
      .record(text, variant, 'must be an object of variants by name')
      .refine((variants) => Object.keys(variants).length > 0, 'must have at least one variant')
      .refine((variants) => !('all' in variants), 'may not have one called "all"'),
    peers: z
      .record(
        text,
        z.union(
          [z.strictObject({ cublas: callback }), z.strictObject({ python })],
          'must be { cublas } or { python: "./file.py:function" }',
        ),
      )
      .optional(),
    backward: z.union([text, callback], "must be a declaration's path or a function").optional(),
    overrides: z.unknown().optional(),
    directory: text.optional(),
    file: text.nullable().optional(),
  });
}

/** A launcher is a plan of one call, so that whatever runs plans runs it too. */
const asPlan = ({ launcher, args }: LauncherVariant): Pick<Variant, 'plan'> => ({
  plan: (...problem) => [{ kernel: launcher, grid: [1], block: [1], args: args(...problem) }],
});

function asPythonCall(python: string): Pick<Variant, 'source' | 'plan'> {
  const split = python.lastIndexOf(':');
  return {
    source: python.slice(0, split),
    plan: () => [{ kernel: python.slice(split + 1), grid: [1], block: [1], args: [] }],
  };
}

/** Makes a definition's paths absolute. It is trusted to be well-formed. */
export function locate<S extends Shape, T extends TensorSpecs>(
  typed: OperatorDefinition<S, T>,
  directory: string,
  file: string | null = null,
): Operator {
  const definition = typed as unknown as OperatorDefinition;
  const absolute = (path: string) => resolve(directory, path);
  const placed = <R extends object>(part: R): R => {
    if ('source' in part) return { ...part, source: absolute(part.source as string) };
    return 'python' in part ? { ...part, python: absolute(part.python as string) } : part;
  };
  return {
    ...definition,
    directory,
    file,
    reference: placed(definition.reference),
    ...(typeof definition.backward === 'string' && { backward: absolute(definition.backward) }),
    deviceReference: definition.deviceReference && placed(definition.deviceReference),
    variants: mapValues(definition.variants, (own) => ({
      ...placed(own),
      ...('args' in own && asPlan(own as unknown as LauncherVariant)),
      ...(own.python && asPythonCall(absolute(own.python))),
      includeDirs: own.includeDirs?.map(absolute),
      extraSources: own.extraSources?.map(absolute),
    })),
    peers: mapValues(definition.peers ?? {}, placed),
  };
}

/** Checks a user's declaration field by field, and makes its paths absolute. */
export function adopt(declared: unknown, directory: string, file: string | null): Operator {
  const given = (declared ?? {}) as Partial<OperatorDefinition>;
  const named = { name: file ? shortPath(file) : (given.name ?? 'the operator') };
  const [issue] = schemaFor(given.reference).safeParse(given).error?.issues ?? [];
  if (issue) {
    const unknown = issue.code === 'unrecognized_keys';
    const path = [...issue.path, ...(unknown ? [issue.keys[0]!] : [])];
    const field = path
      .map((key) => (typeof key === 'number' ? `[${key}]` : `.${String(key)}`))
      .join('');
    const message = issue.code === 'invalid_key' ? issue.issues[0]!.message : issue.message;
    badDeclaration(
      named,
      field.slice(1) || 'the default export',
      unknown ? 'is not a known field' : message,
    );
  }
  const operator = locate(given as OperatorDefinition, directory, file);
  for (const [name, { source }] of Object.entries(operator.variants)) {
    if (!isFile(source))
      badDeclaration(
        named,
        `variants.${name}.source`,
        `names ${shortPath(source)}, which does not exist`,
      );
  }
  return operator;
}
