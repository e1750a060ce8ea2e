/** An operator as it was at a git revision, and how its idea of "right" differs from today's. */

import { copyFileSync, mkdirSync, readFileSync, realpathSync, symlinkSync } from 'node:fs';
import { dirname, join, relative, resolve, sep } from 'node:path';
import { lazy, mapValues } from '../core/collections.ts';
import { fail } from '../core/errors.ts';
import type { Operator, Shape } from '../core/operator.ts';
import { isOutput, tensorSpecs } from '../core/tensors.ts';
import { cachedFolder, keyOf } from '../devices/compile/cache.ts';
import { isFile, isFolder, readText, saveFile, sha256 } from '../system/files.ts';
import { git, toldHistory } from '../system/git.ts';
import { isInside } from '../system/paths.ts';
import { runProgram } from '../system/programs.ts';
import { sourceHash } from './dispatch/staleness.ts';
import { loadWith } from './load.ts';
import { limitsOf } from './tensors/tolerance.ts';

/** A header may have any name, so only a file's size tells that it is no source. */
const MAX_SOURCE_BYTES = 8e6;
const TENSOR_FILE = /\.(np[yz]|safetensors)$/;

/** Writes a commit's source files into the cache. It touches neither the index nor the working tree. */
function checkOut(root: string, commit: string): string {
  const folder = cachedFolder('revisions', keyOf([root, commit]), 'index', (work) => {
    const env = { ...process.env, GIT_INDEX_FILE: join(work, 'index') };
    const run = (args: string[], input?: string) => {
      const { status, stdout, stderr } = runProgram('git', ['-C', root, ...args], { env, input });
      return status === 0
        ? stdout
        : fail('not-found', `git cannot read ${commit}: ${stderr.trim()}`, 'Check the repository.');
    };
    run(['read-tree', commit]);
    const files = run(['ls-tree', '-r', '-l', '-z', commit])
      .split('\0')
      .flatMap((entry) => {
        const [, bytes, path] = /^\d+ blob \w+ +(\d+)\t([\s\S]+)/.exec(entry) ?? [];
        return path && (Number(bytes) <= MAX_SOURCE_BYTES || TENSOR_FILE.test(path)) ? path : [];
      });
    mkdirSync(join(work, 'tree'));
    run(
      ['checkout-index', '-z', '--stdin', `--prefix=${join(work, 'tree')}/`],
      files.map((path) => `${path}\0`).join(''),
    );
    if (isFolder(join(root, 'node_modules')))
      symlinkSync(join(root, 'node_modules'), join(work, 'node_modules'), 'junction');
  });
  return join(folder, 'tree');
}

/** A built-in has no declaration, so one is written beside its old definition, with its old headers. */
const builtInDeclaration = (name: string) => `import * as module from './operator.ts';
const old = Object.values(module).find((value) => value?.name === ${JSON.stringify(name)} && value.variants);
const variants = Object.entries(old.variants).map(([key, variant]) => [key, { ...variant, includeDirs: ['../include'] }]);
export default { ...old, variants: Object.fromEntries(variants) };
`;

/** The commit, whether it had a file, and where a path's copy from then lies. A path outside the repository stays as it is. */
export function treeAt(folder: string, revision: string, refuse: (why: string) => never) {
  const told = toldHistory(folder);
  const root =
    told?.root ??
    git(folder, 'rev-parse', '--show-toplevel') ??
    refuse('it is not in a git repository');
  const commit =
    (told
      ? told.revision?.commit
      : git(
          root,
          'rev-parse',
          '--verify',
          '--quiet',
          '--end-of-options',
          `${revision}^{commit}`,
        )) ?? refuse('there is no such git revision');
  const own = (path: string) => relative(realpathSync(root), realpathSync(path));
  const pathThen = (path: string) =>
    isInside(realpathSync(root), realpathSync(path))
      ? join(told?.revision?.tree ?? checkOut(root, commit), own(path))
      : path;
  const names = lazy(
    () =>
      new Set(
        told?.revision?.scripts ??
          git(root, 'ls-tree', '-r', '-z', '--name-only', commit)?.split('\0'),
      ),
  );
  const had = (name: string) => names().has(name.split(sep).join('/'));
  return { root, commit, pathThen, had };
}

export async function operatorAt(
  operator: Operator,
  revision: string,
): Promise<{ operator: Operator; commit: string }> {
  const { root, commit, pathThen, had } = treeAt(operator.directory, revision, (why) =>
    fail(
      'not-found',
      `"${revision}" is not a variant of ${operator.name}, nor a git revision: ${why}.`,
      `Name a commit, or one of: ${Object.keys(operator.variants).join(', ')}.`,
    ),
  );
  const file = operator.file
    ? pathThen(operator.file)
    : join(pathThen(operator.directory), 'revision.kernel.ts');
  if (!isFolder(dirname(file)))
    fail(
      'not-found',
      `${operator.name} does not exist at ${revision}.`,
      'Commit it first, or name a later revision.',
    );
  if (!operator.file) saveFile(file, builtInDeclaration(operator.name));
  // A declaration that is newer than the revision still describes the old kernel.
  else if (!had(relative(realpathSync(root), realpathSync(operator.file))))
    copyFileSync(operator.file, file);
  const overrides = operator.overrides && {
    ...operator.overrides,
    includeDirs: operator.overrides.includeDirs.map(pathThen),
  };
  return { operator: await loadWith(file, overrides), commit };
}

function referenceText({ reference, directory }: Operator, shape: Shape): string {
  if (typeof reference === 'function') return String(reference).replace(/\s+/g, '');
  if ('source' in reference)
    return sourceHash(reference) + String(reference.plan).replace(/\s+/g, '');
  const named =
    'python' in reference
      ? reference.python.replace(/:\w+$/, '')
      : typeof reference.files === 'function'
        ? reference.files(shape)
        : reference.files;
  const files = (typeof named === 'string' ? [named] : Object.values(named)).map((entry) =>
    resolve(directory, typeof entry === 'string' ? entry : entry.file),
  );
  return files.map((path) => (isFile(path) ? sha256(readFileSync(path)) : '')).join();
}

/** What kernels are held to at one shape, each part as a text that changes when it does. */
export function standardOf(operator: Operator, shape: Shape, isBuiltIn = !operator.file) {
  const tensors = Object.entries(tensorSpecs(operator, shape)).filter(
    ([, { role }]) => role !== 'scratch',
  );
  const each = (describe: (spec: (typeof tensors)[number][1]) => unknown) =>
    JSON.stringify(mapValues(Object.fromEntries(tensors), describe));
  return {
    tensors: each(({ role, dtype, shape: dims }) => [role, dtype, dims]),
    'the tolerance': each((spec) => isOutput(spec) && limitsOf(operator, shape, spec)),
    'how inputs are drawn': each(({ init }) => (typeof init === 'function' ? String(init) : init)),
    // A built-in's old reference is transpiled differently, so its text says nothing.
    'the reference': isBuiltIn
      ? operator.deviceReference && sha256(readText(operator.deviceReference.source))
      : referenceText(operator, shape),
  };
}

/** What a change did to the standard that kernels are held to. It refuses different tensors. */
export function changedStandards(now: Operator, then: Operator, shape: Shape): string[] {
  const [a, b] = [standardOf(now, shape), standardOf(then, shape, !now.file)];
  if (a.tensors !== b.tensors)
    fail(
      'not-comparable',
      'The tensors differ between the two revisions.',
      'Benchmark each by itself.',
    );
  return Object.entries(a).flatMap(([what, text]) =>
    text === b[what as 'tensors'] ? [] : `${what} has changed`,
  );
}
