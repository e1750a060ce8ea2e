import { execFile, execFileSync } from 'node:child_process';
import { cpSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { afterAll } from 'vitest';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));
export const MAIN = join(ROOT, 'dist/app/cli/main.js');
/** Other people's files, which are not part of the project. Tests that read them skip where they are absent, except in CI. */
export const PUBLIC_SAMPLES = process.env.KW_TEST_SAMPLES ?? join(ROOT, '../shared/samples/public');
export const DEVICE = process.env.KW_TEST_DEVICE ?? 'cpu';
export const onGpu = DEVICE === 'cuda';

const base = mkdtempSync(join(tmpdir(), 'kw-test-'));
afterAll(() => rmSync(base, { recursive: true, force: true }));

export const fixture = (...parts) => join(ROOT, 'test/fixtures', ...parts);

/** A fresh folder outside the project, with these files, or with a copy of that folder. */
export function folder(files = {}) {
  const path = mkdtempSync(join(base, 'case-'));
  if (typeof files === 'string') cpSync(files, path, { recursive: true });
  else write(path, files);
  return path;
}

export function write(path, files) {
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(path, name)), { recursive: true });
    writeFileSync(join(path, name), content);
  }
}

/** Runs the real command line. With --json, `json` is its parsed output and `data` the data in it. */
export function kw(args, { cwd = base, env = {} } = {}) {
  const words = typeof args === 'string' ? args.split(' ') : args;
  const options = { cwd, env: { ...process.env, KW_DEVICE: DEVICE, ...env }, maxBuffer: 1 << 28 };
  return new Promise((resolve) => {
    execFile(process.execPath, [MAIN, ...words], options, (error, stdout, stderr) => {
      const json = words.includes('--json') ? JSON.parse(stdout) : undefined;
      resolve({ status: error?.code ?? 0, stdout, stderr, json, data: json?.data });
    });
  });
}

export const shapeFlags = (shapes) =>
  shapes.flatMap((shape) => [
    '--shape',
    typeof shape === 'string'
      ? shape
      : Object.entries(shape)
          .map((pair) => pair.join('='))
          .join(','),
  ]);

/** The results that did not pass, in a form that reads well in a failed assertion. */
export const failures = ({ json, data }) =>
  data
    ? data.results
        .filter(({ status }) => status === 'fail')
        .map(({ variant, shape, faults }) => [variant, shape, faults[0].message])
    : [json.error];

export const git = (cwd, ...args) =>
  execFileSync('git', ['-c', 'user.name=test', '-c', 'user.email=test@example.com', ...args], {
    cwd,
    stdio: 'pipe',
  });

/** An environment in which the driver is test/fixtures/fake-driver.c. */
export function fakeDriver() {
  const path = folder();
  for (const name of ['libcuda.so.1', 'libnvidia-ml.so.1']) {
    execFileSync(process.env.CXX ?? 'c++', [
      '-x',
      'c',
      '-w',
      '-shared',
      '-fPIC',
      '-o',
      join(path, name),
      fixture('fake-driver.c'),
    ]);
  }
  return { LD_LIBRARY_PATH: path, KW_DEVICE: '' };
}

/** Listing a build's instructions takes about as long as compiling it. */
export const WITHOUT_SASS = { KW_NVDISASM: '/bin/false' };

export const hasCudaCompiler =
  (await kw('inspect reduce --variant naive --tier a100', { env: WITHOUT_SASS })).status === 0;

/** CI installs every tool, so there a missing one is a failure and not a reason to skip. */
export const lacks = (available) => !available && !process.env.CI;

export function hasTriton() {
  try {
    return !execFileSync(process.env.KW_PYTHON ?? 'python3', ['-c', 'import torch, triton'], {
      stdio: 'ignore',
    });
  } catch {
    return false;
  }
}
