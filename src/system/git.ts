import { isInside } from './paths.ts';
import { runProgram } from './programs.ts';

export interface Commit {
  hash: string;
  /** Whether tracked files differ from the commit. */
  dirty: boolean;
}

/** The command's output; null where git is missing or refuses. */
export function git(folder: string, ...args: string[]): string | null {
  const { status, stdout } = runProgram('git', ['-C', folder, ...args]);
  return status === 0 ? stdout.trim() : null;
}

/** What a far machine is told of the project's repository, which it does not have. */
export interface History {
  root: string;
  head: Commit | null;
  /** The one that is compared against: where its files lie, and which scripts it had. */
  revision: { commit: string; tree: string; scripts: string[] } | null;
}

export function toldHistory(folder: string): History | null {
  const history: History | null = JSON.parse(process.env.KW_HISTORY ?? 'null');
  return history && isInside(history.root, folder) ? history : null;
}

export function commitOf(folder: string): Commit | null {
  const told = toldHistory(folder);
  if (told) return told.head;
  const hash = git(folder, 'rev-parse', 'HEAD');
  if (!hash) return null;
  return { hash, dirty: Boolean(git(folder, 'status', '--porcelain', '--untracked-files=no')) };
}
