/** Which files go to the far machine, and the command as it must be run there. */
import { readdirSync, statSync } from 'node:fs';
import { homedir, hostname } from 'node:os';
import { dirname, isAbsolute, join, relative, resolve, sep } from 'node:path';
import { mapValues } from '../../core/collections.ts';
import { fail } from '../../core/errors.ts';
import { formatBytes, sum } from '../../core/numbers.ts';
import type { Command } from '../../runtime/command.ts';
import { outputsOf } from '../../runtime/parameters.ts';
import { treeAt } from '../../runtime/revision.ts';
import { outputFolder } from '../../system/artifacts.ts';
import { isFile, isFolder, listFolder, sha256 } from '../../system/files.ts';
import { commitOf, git, type History } from '../../system/git.ts';
import { isInside, shortPath } from '../../system/paths.ts';
import { runProgram } from '../../system/programs.ts';
import type { CallRequest } from '../call.ts';
import { COMMANDS } from '../commands.ts';
import { type Request, stampOf } from './protocol.ts';

/** Of files that git does not track, only these go unasked: the rest may be private. */
const SOURCE = /\.(cuh?|[ch](pp|xx|c|h)?|inl|inc|[it]pp|[cm]?[jt]s|py|ya?ml|np[yz]|safetensors)$/i;
const [MOST_FILES, MOST_BYTES, MOST_UNASKED_BYTES] = [20_000, 4e9, 64e6];

export const placeOf = (path: string): string =>
  resolve(path)
    .split(sep)
    .join('/')
    .replace(/^(\w):/, '/$1');

function refuseSize(what: string): never {
  return fail(
    'usage',
    `--on would send ${what}.`,
    "Run it from the project's own folder, and have git ignore its data.",
  );
}

function* filesIn(folder: string, budget = { entries: 10 * MOST_FILES }): Generator<string> {
  for (const entry of readdirSync(folder, { withFileTypes: true })) {
    const path = join(folder, entry.name);
    if (!budget.entries--) refuseSize(`all of ${shortPath(folder)}, which is too large to search`);
    if (
      entry.name.startsWith('.') ||
      entry.name === 'node_modules' ||
      isFile(join(path, 'pyvenv.cfg'))
    )
      continue;
    if (entry.isDirectory()) yield* filesIn(path, budget);
    else yield path;
  }
}

const sourcesIn = (folder: string) => [...filesIn(folder)].filter((path) => SOURCE.test(path));

function listedByGit(root: string, ...flags: string[]): string[] {
  const { stdout } = runProgram('git', [
    '-C',
    root,
    'ls-files',
    '-z',
    '--exclude-standard',
    ...flags,
  ]);
  return stdout
    .split('\0')
    .flatMap((name) => (name && !/(^|\/)\./.test(name) ? join(root, name) : []));
}

/** The far machine has no repository, so it is told the commit, and sent the revision that is compared against. */
function historyOf(root: string, against: unknown): { history: History; files: string[] } {
  const history: History = { root: placeOf(root), head: commitOf(root), revision: null };
  if (
    typeof against !== 'string' ||
    !git(root, 'rev-parse', '--verify', '--quiet', '--end-of-options', `${against}^{commit}`)
  )
    return { history, files: [] };
  const { commit, pathThen, had } = treeAt(root, against, (why) =>
    fail('not-found', why, 'Name a commit.'),
  );
  const tree = pathThen(root);
  const files = [...filesIn(tree)].filter((path) => had(relative(tree, path)));
  const scripts = files
    .filter((path) => /\.[cm]?[jt]s$/.test(path))
    .map((path) => relative(tree, path).split(sep).join('/'));
  return { history: { ...history, revision: { commit, tree: placeOf(tree), scripts } }, files };
}

/** Also gives the near path of each place that is sent. */
export function requestFor({ name, input, argv }: CallRequest): {
  request: Request;
  paths: Map<string, string>;
  outputs: string[];
} {
  const { parameters } = COMMANDS[name] as Command;
  const top = git('.', 'rev-parse', '--show-toplevel');
  const root = resolve(top ?? '.');
  const output = outputFolder(input);
  const outputs = [output, ...outputsOf(parameters, input).map(({ path }) => resolve(path))];
  const named: string[] = [];
  /** A word that names a file here names its copy there. A program's own words do so only within the project. */
  const farWord = (word: unknown, key: string) => {
    if (typeof word !== 'string') return word;
    const isOutput =
      outputs.includes(resolve(word)) && (parameters[key]!.writes || key === 'outputDir');
    const exists = isFile(word) || (isFolder(word) && resolve(word) !== output);
    if (!isOutput && (!exists || (parameters[key]!.afterDashes && !isInside(root, resolve(word)))))
      return word;
    if (exists) named.push(resolve(word));
    return (isAbsolute(word) ? `.${sep}${relative('.', word)}` : word).split(sep).join('/');
  };
  const farInput = mapValues(input, (value, key) =>
    Array.isArray(value) ? value.map((word) => farWord(word, key)) : farWord(value, key),
  );

  const own = top
    ? [
        ...listedByGit(root, '--cached', '--recurse-submodules'),
        ...listedByGit(root, '--others').filter((path) => SOURCE.test(path)),
      ]
    : sourcesIn(root);
  const past = top ? historyOf(root, input.against) : null;
  const sessions = input.evidence ? listFolder(join(output, 'sessions')) : [];
  const withNamed = (path: string) =>
    isFolder(path)
      ? [...filesIn(path)]
      : [
          path,
          ...(/\.(cu|[cm]?[jt]s)$/.test(path) && !isInside(root, path)
            ? sourcesIn(dirname(path))
            : []),
        ];
  const all = [
    ...[...own, ...(past?.files ?? [])].filter(
      (path) => isFile(path) && statSync(path).size <= MOST_UNASKED_BYTES,
    ),
    ...named.flatMap(withNamed),
    ...['ledger.jsonl', '.gitignore'].map((file) => join(output, file)),
    ...sessions.flatMap((id) =>
      ['session.json', 'launches.jsonl'].map((file) => join(output, 'sessions', id, file)),
    ),
  ];
  const paths = new Map(all.filter(isFile).map((path) => [placeOf(path), path]));
  const files = Object.fromEntries(
    [...paths].map(([place, path]) => [place, stampOf(statSync(path))]),
  );
  const bytes = sum(Object.values(files).map(([size]) => size));
  if (paths.size > MOST_FILES || bytes > MOST_BYTES)
    refuseSize(
      `${paths.size} files of ${formatBytes(bytes)}; the limits are ${MOST_FILES} and ${formatBytes(MOST_BYTES)}`,
    );
  const project = sha256(JSON.stringify([hostname(), homedir(), root])).slice(0, 16);
  return {
    request: {
      name,
      input: farInput,
      argv,
      project,
      cwd: placeOf('.'),
      files,
      outputs: outputs.map(placeOf),
      history: past?.history ?? null,
    },
    paths,
    outputs,
  };
}
