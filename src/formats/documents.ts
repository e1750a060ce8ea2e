import type { z } from 'zod';
import { fail, messageOf } from '../core/errors.ts';
import { readText } from '../system/files.ts';
import { shortPath } from '../system/paths.ts';

const MAX_BYTES = 256e6;

export function readJson(
  path: string,
  fix = 'Name a file that Kernelwright saved, whole.',
): unknown {
  const text = readText(path, MAX_BYTES);
  try {
    return JSON.parse(text);
  } catch (error) {
    return fail(
      'bad-file',
      `${shortPath(path)} is not JSON: ${messageOf(error).replace(/\s+/g, ' ').slice(0, 120)}`,
      fix,
    );
  }
}

export function parseAs<T>(schema: z.ZodType<T>, value: unknown, where: string): T {
  const { data, error } = schema.safeParse(value);
  if (!error) return data;
  const [issue] = error.issues;
  return fail(
    'bad-file',
    `${where} is damaged at ${issue!.path.join('.') || 'its top'}: ${issue!.message}.`,
    'Make it again.',
  );
}

/** Checks that a stored document says `kernelwright/<kind>@1`. */
export function requireKind(value: unknown, kind: string, where: string): void {
  const schema = (value as { schema?: unknown } | null)?.schema;
  if (schema === `kernelwright/${kind}@1`) return;
  if (String(schema).startsWith(`kernelwright/${kind}@`))
    fail('bad-file', `${where} is ${schema}, from a newer Kernelwright.`, 'Upgrade Kernelwright.');
  fail(
    'bad-file',
    `${where} is ${typeof schema === 'string' ? schema : 'not from Kernelwright'}, not a saved ${kind} result.`,
    `Name a file that \`kw ${kind}\` saved.`,
  );
}

/** The `data` of a command's saved artifact. */
export function readArtifact<T>(path: string, command: string, schema: z.ZodType<T>): T {
  const value = readJson(path);
  requireKind(value, command, shortPath(path));
  return parseAs(schema, (value as { data?: unknown }).data, shortPath(path));
}
