import { execFileSync } from 'node:child_process';
import { mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { folder, git, kw, ROOT } from './support/kw.ts';

const RELEASE = '8b7286447463aab98ea49975c5f9655d9dd2ec01';
const released = (path) => git(ROOT, 'show', `${RELEASE}:${path}`).toString();

test("the first release's exports, programs and declarations work unchanged", async () => {
  const example = (name) => [name, released(`examples/rmsnorm/${name}`)];
  const cwd = folder({
    ...Object.fromEntries(['rmsnorm.cu', 'rmsnorm.kernel.ts', 'rmsnorm.py'].map(example)),
    'package.json': '{ "type": "module" }',
    'exports.ts': released('src/index.ts')
      .replace(/\w+ as /g, '')
      .replace(/from '.*'/g, "from 'kernelwright'"),
    'program.ts': /```ts\n(.*?)```/s.exec(released('README.md'))[1],
  });
  mkdirSync(join(cwd, 'node_modules'));
  symlinkSync(ROOT, join(cwd, 'node_modules/kernelwright'));
  const node = (...args) =>
    execFileSync(process.execPath, args, {
      cwd,
      encoding: 'utf8',
      env: { ...process.env, KW_DEVICE: 'cpu' },
    });
  const types = [
    '--typeRoots',
    join(ROOT, 'node_modules/@types'),
    '--types',
    'node',
    '--lib',
    'esnext',
    '--skipLibCheck',
  ];
  node(
    join(ROOT, 'node_modules/typescript/bin/tsc'),
    '--module',
    'nodenext',
    '--target',
    'es2022',
    '--strict',
    ...types,
    '--outDir',
    'out',
    'exports.ts',
    'program.ts',
    'rmsnorm.kernel.ts',
  );
  node('out/exports.js');
  expect(node('out/program.js')).toMatch(/7, 10, 15, 22/);
  expect(node(join(ROOT, JSON.parse(released('package.json')).bin.kw), '--version')).toMatch(/^\d/);
  expect((await kw('check rmsnorm.kernel.ts --no-probes', { cwd })).status).toBe(0);
});

test('the stored files that the other tests open are those of the first release', () => {
  expect(
    git(
      ROOT,
      'diff',
      '--diff-filter=DM',
      '--name-only',
      RELEASE,
      '--',
      'test/fixtures/formats',
    ).toString(),
  ).toBe('');
});
