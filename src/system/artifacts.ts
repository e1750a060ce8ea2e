import { randomBytes } from 'node:crypto';
import { join, resolve } from 'node:path';
import { isFolder, saveFile, saveJson, toJson } from './files.ts';
import { type Commit, commitOf } from './git.ts';
import { packageVersion, shortPath } from './paths.ts';

export interface Provenance {
  command: string[];
  createdAt: string;
  /** Of the repository that holds the kernel's source. */
  commit: Commit | null;
  kernelwright: string;
  node: string;
  platform: string;
}

/** Where results go: `--output-dir`, or its default. */
export const outputFolder = ({ outputDir = 'artifacts' }: { outputDir?: string }): string =>
  resolve(outputDir);

/** Makes the output folder ignore itself in git. A folder that was already there is left as it is. */
export function prepareOutput(folder: string): string {
  if (!isFolder(folder)) saveFile(join(folder, '.gitignore'), '*\n');
  return folder;
}

/** A name that is safe in a path, sorts by time, and does not repeat. */
export function stampedName(name: string): string {
  const time = new Date()
    .toISOString()
    .replace(/[-:]|\.\d+Z/g, '')
    .replace('T', '-');
  return `${name.replace(/[^\w-]+/g, '-').slice(0, 60)}-${time}-${randomBytes(2).toString('hex')}`;
}

export interface ArtifactOptions {
  /** Goes into the file's name. */
  name: string;
  /** Gives the commit. */
  folder: string;
  /** Applied to every string in the file. */
  redact?(text: string): string;
}

export function saveArtifact<D extends object>(
  folder: string,
  document: D,
  command: string[],
  { name, folder: sourceFolder, redact }: ArtifactOptions,
  fileName = stampedName(name),
) {
  const path = join(prepareOutput(folder), `${fileName}.json`);
  const provenance: Provenance = {
    command,
    createdAt: new Date().toISOString(),
    commit: commitOf(sourceFolder),
    kernelwright: packageVersion(),
    node: process.version,
    platform: `${process.platform}-${process.arch}`,
  };
  const saved = { ...document, artifact: shortPath(path), provenance };
  const clean = (_: string, value: unknown) => (typeof value === 'string' ? redact!(value) : value);
  saveJson(path, redact ? JSON.parse(toJson(saved), clean) : saved);
  return saved;
}
