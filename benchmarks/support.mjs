import { spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const ROOT = fileURLToPath(new URL('..', import.meta.url));

/** A working folder that lasts as long as the process. */
export const work = mkdtempSync(join(tmpdir(), 'kw-benchmark-'));
process.on('exit', () => rmSync(work, { recursive: true, force: true }));

export function write(name, content) {
  mkdirSync(dirname(join(work, name)), { recursive: true });
  writeFileSync(join(work, name), content);
}

/** Runs the command line in the working folder. Gives its data, and how long it took. */
export function kw(...args) {
  const start = performance.now();
  const { stdout } = spawnSync(
    process.execPath,
    [join(ROOT, 'dist/app/cli/main.js'), ...args, '--json'],
    { cwd: work, encoding: 'utf8', maxBuffer: 1 << 29 },
  );
  const { data, error } = JSON.parse(stdout);
  if (!data) throw new Error(error.message);
  return { ...data, seconds: Number(((performance.now() - start) / 1000).toFixed(1)) };
}
