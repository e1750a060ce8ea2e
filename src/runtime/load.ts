import { dirname, resolve } from 'node:path';
import { fail, KernelwrightError, messageOf } from '../core/errors.ts';
import type { Operator } from '../core/operator.ts';
import { BUILT_IN } from '../operators/built-in.ts';
import { adopt } from '../operators/declaration.ts';
import { isFile, requireFile } from '../system/files.ts';
import { cacheDir, packageFile, shortPath } from '../system/paths.ts';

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

/** Loads a built-in operator by name, or a declaration by path. It sees the file as it is now. */
export async function loadOperator(nameOrPath: string): Promise<Operator> {
  if (Object.hasOwn(BUILT_IN, nameOrPath)) return BUILT_IN[nameOrPath]!;
  if (!/[\\/.]/.test(nameOrPath) && !isFile(`${nameOrPath}.kernel.ts`)) {
    const fix = `Use one of ${Object.keys(BUILT_IN).join(', ')}, or the path of a declaration.`;
    fail('not-found', `Unknown operator "${nameOrPath}".`, fix);
  }
  const beside = `${nameOrPath.replace(/\.cu$/, '')}.kernel.ts`;
  const file = resolve(isFile(beside) ? beside : nameOrPath);
  requireFile(file);
  if (!/\.[cm]?[jt]s$/.test(file)) {
    fail(
      'usage',
      `${nameOrPath} is not a declaration (.ts or .js).`,
      `For a CUDA file, \`kw init ${nameOrPath}\` writes one.`,
    );
  }
  return adopt(await importDeclaration(file), dirname(file), file);
}
