import { type SpawnOptions, spawn, spawnSync } from 'node:child_process';
import { delimiter, join } from 'node:path';
import { fail } from '../core/errors.ts';
import { isFile } from './files.ts';

export interface Finished {
  /** null when the program was killed or did not start. */
  status: number | null;
  signal: string | null;
  stdout: string;
  stderr: string;
}

export const pathList = (variable: string): string[] =>
  (process.env[variable] ?? '').split(delimiter).filter(Boolean);

export const WINDOWS = process.platform === 'win32';

export const programFile = (name: string): string =>
  WINDOWS && !/\.exe$/i.test(name) ? `${name}.exe` : name;

/** Looks on PATH, then in `moreFolders`. A name with a slash is taken as a path. */
export function findProgram(name: string, moreFolders: readonly string[] = []): string | undefined {
  const file = programFile(name);
  if (/[\\/]/.test(name)) return isFile(file) ? file : undefined;
  return [...pathList('PATH'), ...moreFolders].map((folder) => join(folder, file)).find(isFile);
}

/** Windows programs end their lines with CRLF. */
const asText = (output: string | null) => (output ?? '').replaceAll('\r\n', '\n');

export const requireProgram = (name: string): string =>
  findProgram(name) ?? fail('not-found', `The program "${name}" was not found.`, 'Check its path.');

/** Runs a program to its end, without a shell. Failing to start is reported, not thrown. */
export function runProgram(
  program: string,
  args: readonly string[],
  options: { cwd?: string; input?: string; timeout?: number; env?: NodeJS.ProcessEnv } = {},
): Finished {
  const { status, signal, stdout, stderr, error } = spawnSync(program, args, {
    env: { ...process.env, LC_ALL: 'C' },
    encoding: 'utf8',
    maxBuffer: 2 ** 29,
    ...options,
  });
  return {
    status,
    signal,
    stdout: asText(stdout),
    stderr: asText(stderr) + (error?.message ?? ''),
  };
}

const KEPT_CHARACTERS = 1 << 20;

/** Like `runProgram`, without blocking. It keeps the last megabyte of each stream. */
export function runProgramAsync(
  program: string,
  args: readonly string[],
  options: SpawnOptions & { echo?: (text: string, stream: 'stdout' | 'stderr') => void } = {},
): Promise<Finished> {
  return new Promise((resolve) => {
    const child = spawn(program, args, {
      stdio: ['ignore', 'pipe', 'pipe'],
      killSignal: 'SIGKILL',
      ...options,
    });
    const output = { stdout: '', stderr: '' };
    for (const name of ['stdout', 'stderr'] as const) {
      child[name]?.setEncoding('utf8').on('data', (text: string) => {
        output[name] = (output[name] + text).slice(-KEPT_CHARACTERS);
        options.echo?.(text, name);
      });
    }
    child.on('error', (error) =>
      resolve({ ...output, status: null, signal: null, stderr: error.message }),
    );
    child.on('close', (status, signal) => resolve({ ...output, status, signal }));
  });
}

export const lastLines = (text: string, count: number): string =>
  text.trim().split('\n').slice(-count).join('\n');
