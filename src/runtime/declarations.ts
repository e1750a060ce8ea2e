import { join } from 'node:path';
import { isFolder, listFolder } from '../system/files.ts';

const DECLARATION = /\.kernel\.[cm]?[jt]s$/;
const MOST_DEPTH = 12;

/** The paths of the declarations in a folder, and in those within it. */
export function declarationsIn(folder: string, depth = MOST_DEPTH): string[] {
  return listFolder(folder).flatMap((name) => {
    const path = join(folder, name);
    if (name.startsWith('.') || name === 'node_modules') return [];
    if (isFolder(path)) return depth ? declarationsIn(path, depth - 1) : [];
    return DECLARATION.test(name) ? path : [];
  });
}
