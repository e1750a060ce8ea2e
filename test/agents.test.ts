import { readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join, relative } from 'node:path';
import * as toml from 'smol-toml';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { folder, kw, write } from './support/kw.ts';
import { SCALE_CU } from './support/scale.ts';

const contentsOf = (cwd) =>
  Object.fromEntries(
    readdirSync(cwd, { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map(({ parentPath, name }) => [
        relative(cwd, join(parentPath, name)),
        readFileSync(join(parentPath, name), 'utf8'),
      ]),
  );
const init = (cwd, flags = '') => kw(`agents init --json ${flags}`.trim(), { cwd });

test('each agent gets its files, and a second run changes nothing', async () => {
  const cwd = folder({ 'node_modules/kernelwright/package.json': '{}' });
  await init(cwd);
  const files = contentsOf(cwd);
  const named = (pattern) => Object.keys(files).filter((path) => pattern.test(path));
  expect(
    [/^\.agents\/skills/, /^\.claude\/skills/, /^\.codex\/agents/, /^\.claude\/agents/].map(
      (pattern) => named(pattern).length,
    ),
  ).toEqual([8, 8, 4, 4]);
  for (const path of named(/^\.(agents|claude)\//))
    expect(parse(files[path].split('---')[1])).toEqual({
      name: /([\w-]+)(\/SKILL)?\.md$/.exec(path)[1],
      description: expect.any(String),
    });
  expect(toml.parse(files['.codex/agents/perf-analyst.toml'])).toMatchObject({
    name: 'perf-analyst',
    developer_instructions: expect.stringMatching(/^You measure/),
  });
  const server = { command: 'npx', args: ['--no-install', 'kernelwright', 'mcp'] };
  expect(JSON.parse(files['.mcp.json']).mcpServers.kernelwright).toMatchObject(server);
  expect(toml.parse(files['.codex/config.toml']).mcp_servers.kernelwright).toMatchObject(server);
  expect([files['CLAUDE.md'], files['AGENTS.md']]).toEqual([
    '@AGENTS.md\n',
    expect.stringMatching(/No claim without an artifact/),
  ]);
  expect(new Set((await init(cwd)).data.files.map(({ status }) => status))).toEqual(
    new Set(['unchanged']),
  );
  expect(contentsOf(cwd)).toEqual(files);
});

test("what is there stays, and --force restores only Kernelwright's own", async () => {
  const own = {
    'AGENTS.md': '\ufeff# Ours\r\nBe kind.',
    'CLAUDE.md': 'Notes\n',
    '.codex/config.toml': '# a comment\nmodel = "x"\n[mcp_servers.other]\ncommand = "y"\n',
    '.claude/agents/perf-analyst.md': 'my own analyst',
  };
  const cwd = folder({
    ...own,
    '.mcp.json': '\ufeff{"mcpServers": {"other": {"command": "y"}}, "more": 1}',
  });
  await init(cwd);
  const files = contentsOf(cwd);
  for (const [path, text] of Object.entries(own))
    expect(files[path].slice(0, text.length)).toBe(text);
  expect(files['AGENTS.md']).not.toMatch(/[^\r]\n/);
  expect(JSON.parse(files['.mcp.json'])).toMatchObject({
    more: 1,
    mcpServers: { other: { command: 'y' }, kernelwright: {} },
  });

  write(cwd, { 'AGENTS.md': `${files['AGENTS.md'].replace('On a machine', 'Edited')}After.` });
  const kept = (await init(cwd)).data.files.filter(({ status }) => status === 'kept');
  expect(kept.map(({ path }) => path)).toEqual(['AGENTS.md', '.claude/agents/perf-analyst.md']);
  await init(cwd, '--force');
  expect(contentsOf(cwd)['AGENTS.md']).toBe(`${files['AGENTS.md']}After.`);
});

test('a CLAUDE.md that is a link to AGENTS.md does not import itself', async () => {
  const cwd = folder({ 'AGENTS.md': 'Ours\n' });
  symlinkSync('AGENTS.md', join(cwd, 'CLAUDE.md'));
  await init(cwd);
  expect(readFileSync(join(cwd, 'CLAUDE.md'), 'utf8')).toMatch(
    /^Ours\n\n<!-- kernelwright:start -->[^@]*$/,
  );
});

test.each([
  { '.mcp.json': '{"mcpServers": ' },
  { '.mcp.json': '[]' },
  { '.codex/config.toml': 'mcp_servers = { other = { command = "y" } }' },
  { 'AGENTS.md': '<!-- kernelwright:start -->' },
])('a file that cannot be edited stops it before anything is written: %o', async (files) => {
  const cwd = folder(files);
  const { status, json } = await init(cwd);
  expect([status, json.error.message, contentsOf(cwd)]).toEqual([
    2,
    expect.stringContaining(Object.keys(files)[0]),
    files,
  ]);
});

test("Codex gets command rules, both get briefs, and the section's declaration is listed", async () => {
  const cwd = folder({ 'kernels/scale.cu': SCALE_CU, 'broken.kernel.ts': 'export default {' });
  await init(cwd);
  const files = contentsOf(cwd);
  expect(files['.codex/rules/kernelwright.rules']).toMatch(/prefix_rule\(/);
  expect(files['.claude/commands/kw-declare.md']).toBe(files['.agents/briefs/kw-declare.md']);
  write(cwd, { 'kernels/scale.kernel.ts': /```ts\n(.*?)```/s.exec(files['AGENTS.md'])[1] });
  const { data, json } = await kw('list --json', { cwd });
  expect([data.operators.at(-1), json.warnings]).toMatchObject([
    { name: 'scale', path: 'kernels/scale.kernel.ts' },
    [expect.stringMatching(/broken.kernel.ts does not load/)],
  ]);
  expect((await kw('check kernels/scale.kernel.ts', { cwd })).status).toBe(0);
});
