import { cpSync, existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { COMMANDS } from '../dist/app/commands.js';
import { flagOf } from '../dist/runtime/parameters.js';
import { referencePages } from '../scripts/reference.mjs';
import { fixture, git, hasCudaCompiler, kw, lacks, ROOT, write } from './support/kw.ts';
import { scaleDeclaration, scaleProject } from './support/scale.ts';

const pagesIn = (folder) =>
  readdirSync(join(ROOT, folder), { recursive: true })
    .filter((name) => name.endsWith('.md'))
    .map((name) => join(folder, name));
const PAGES = [
  'README.md',
  'CONTRIBUTING.md',
  ...pagesIn('docs'),
  ...pagesIn('src/features/agents/texts'),
];
const textOf = (page) => readFileSync(join(ROOT, page), 'utf8');

const shellLines = (page) =>
  [...textOf(page).matchAll(/```sh\n(.*?)```/gs)]
    .flatMap(([, block]) => block.split('\n'))
    .filter((line) => line.startsWith('kw '));
const wordsOf = (line) =>
  [...line.replace(/ +#.*/, '').matchAll(/"([^"]*)"|\S+/g)]
    .map(([word, quoted]) => quoted ?? word)
    .slice(1);
const runnable = (page) => shellLines(page).filter((line) => !line.includes('# needs a GPU'));

test.skipIf(lacks(hasCudaCompiler)).each(PAGES.filter((page) => runnable(page).length))(
  'the commands of %s run',
  async (page) => {
    const cwd = scaleProject();
    for (const kind of ['raw', 'source'])
      cpSync(fixture(`ncu/six.${kind}.csv`), join(cwd, `${kind}.csv`));
    for (const args of [['init'], ['add', '.'], ['commit', '-m', 'first']]) git(cwd, ...args);
    for (const line of runnable(page)) {
      const words = wordsOf(line);
      // `init` writes a declaration for the reader to fill in. The same kernel may time as slower by chance.
      const more = { init: ['--force'], compare: ['--threshold', '1000'] }[words[0]] ?? [];
      const { status, stderr } = await kw([...words, ...more], { cwd });
      expect([line, status && stderr]).toEqual([line, 0]);
      if (words[0] === 'init') write(cwd, { 'scale.kernel.ts': scaleDeclaration() });
    }
  },
);

test('every command, flag and link that a page or an example names exists', () => {
  const inline = (page) => [...textOf(page).matchAll(/`(kw [a-z][^`]*)`/g)].map(([, line]) => line);
  const examples = Object.values(COMMANDS).flatMap((command) => command.examples);
  for (const line of [...PAGES.flatMap(shellLines), ...PAGES.flatMap(inline), ...examples]) {
    const words = wordsOf(line.split(' -- ')[0]);
    if (/^kw (mcp|session)$/.test(line)) continue;
    const { parameters } =
      COMMANDS[words.slice(0, 2).join(' ')] ?? COMMANDS[words[0]] ?? expect.unreachable(line);
    const unknown = words.filter(
      (word) => /^--\w/.test(word) && !Object.keys(parameters).map(flagOf).includes(word),
    );
    expect([line, unknown]).toEqual([line, []]);
  }
  for (const page of PAGES)
    for (const [, target] of textOf(page).matchAll(/\]\(([^)#]+)/g))
      expect([page, target, existsSync(join(ROOT, dirname(page), target))]).toEqual([
        page,
        target,
        true,
      ]);
});

test('the reference is current: `npm run reference` writes it', () => {
  for (const [page, text] of Object.entries(referencePages())) expect(textOf(page)).toBe(text);
});

test('the architecture names every folder of the source', () => {
  const folders = readdirSync(join(ROOT, 'src')).filter((name) => !name.includes('.'));
  expect(folders.filter((name) => !textOf('docs/architecture.md').includes(`| \`${name}`))).toEqual(
    [],
  );
});
