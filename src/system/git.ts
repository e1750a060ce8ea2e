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

export function commitOf(folder: string): Commit | null {
  const hash = git(folder, 'rev-parse', 'HEAD');
  if (!hash) return null;
  return { hash, dirty: Boolean(git(folder, 'status', '--porcelain', '--untracked-files=no')) };
}
