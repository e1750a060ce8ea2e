import { dirname, resolve } from 'node:path';
import { mapValues } from '../core/collections.ts';
import { fail, KernelwrightError, messageOf } from '../core/errors.ts';
import type { Operator, Overrides } from '../core/operator.ts';
import { BUILT_IN } from '../operators/built-in.ts';
import { adopt } from '../operators/declaration.ts';
import { isFile, isFolder, requireFile } from '../system/files.ts';
import { cacheDir, packageFile, shortPath } from '../system/paths.ts';
import type { InputOf } from './command.ts';
import type { BUILDING } from './parameters.ts';

async function importDeclaration(file: string): Promise<unknown> {
  const { createJiti } = await import('jiti');
  // The alias lets a declaration import the package from any folder, with no install there.
  const jiti = createJiti(import.meta.url, {
    moduleCache: false,
    fsCache: cacheDir('declarations'),
    alias: { kernelwright: packageFile('dist/index.js') },
  });
  try {
    return await jiti.import(file, { default: true });
  } catch (error) {
    if (error instanceof KernelwrightError) throw error;
    const trace = error instanceof Error ? `${error.message}\n${error.stack}` : '';
    const line = /^:(\d+)/.exec(trace.slice(trace.indexOf(`${file}:`) + file.length))?.[1];
    const message = `${shortPath(file)}${line ? `:${line}` : ''} does not load: ${messageOf(error).split('\n')[0]!.trim()}`;
    return fail(
      'bad-declaration',
      message,
      'Correct the declaration. It must `export default defineOperator({...})`.',
    );
  }
}

const loadProblem = async (file: string, reference?: string) =>
  (await import('./python/kernelbench.ts')).kernelBenchOperator(file, reference);

/** Loads an operator, with what `-I` and `-D` add to it. */
export async function loadWith(
  nameOrPath: string,
  overrides: Overrides | undefined,
): Promise<Operator> {
  if (overrides?.reference && !nameOrPath.endsWith('.py'))
    fail(
      'usage',
      "--reference is for a .py file in KernelBench's convention.",
      'A declaration names its own reference.',
    );
  const operator = overrides?.reference
    ? await loadProblem(resolve(nameOrPath), overrides.reference)
    : await loadOperator(nameOrPath);
  if (!overrides || !(overrides.includeDirs.length || Object.keys(overrides.defines).length))
    return operator;
  const variants = mapValues(operator.variants, (own) => ({
    ...own,
    includeDirs: [...(own.includeDirs ?? []), ...overrides.includeDirs],
  }));
  return { ...operator, variants, overrides };
}

/** Checks `-I` and `-D`. */
export function overridesOf({
  include = [],
  define = [],
  reference,
}: InputOf<typeof BUILDING> & { reference?: string }): Overrides {
  const absent = include.find((folder) => !isFolder(folder));
  if (absent !== undefined)
    fail('not-found', `There is no folder ${absent}.`, 'Check the path after -I.');
  const defines = define.map((text) => {
    const [, name, value = '1'] =
      /^([A-Za-z_]\w*)(?:=(.*))?$/.exec(text) ??
      fail('usage', `"${text}" is no macro definition.`, 'Write -D NAME or -D NAME=VALUE.');
    return [name, value];
  });
  return {
    includeDirs: include.map((folder) => resolve(folder)),
    defines: Object.fromEntries(defines),
    ...(reference && { reference: resolve(reference) }),
  };
}

/** Loads a built-in operator by name, or a declaration by path. It sees the file as it is now. */
export async function loadOperator(nameOrPath: string): Promise<Operator> {
  if (Object.hasOwn(BUILT_IN, nameOrPath)) return BUILT_IN[nameOrPath]!;
  if (!/[\\/.]/.test(nameOrPath) && !isFile(`${nameOrPath}.kernel.ts`)) {
    const fix = `Use one of ${Object.keys(BUILT_IN).join(', ')}, or the path of a declaration.`;
    fail('not-found', `Unknown operator "${nameOrPath}".`, fix);
  }
  const beside = `${nameOrPath.replace(/\.(cu|py)$/, '')}.kernel.ts`;
  const file = resolve(isFile(beside) ? beside : nameOrPath);
  requireFile(file);
  if (file.endsWith('.py')) return loadProblem(file);
  if (!/\.[cm]?[jt]s$/.test(file)) {
    fail(
      'usage',
      `${nameOrPath} is not a declaration (.ts or .js).`,
      `For a CUDA file, \`kw init ${nameOrPath}\` writes one.`,
    );
  }
  return adopt(await importDeclaration(file), dirname(file), file);
}
