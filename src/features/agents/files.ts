/** Works out what `kw agents init` would write, without writing. docs/agents.md lists who reads each file. */
import { isUtf8 } from 'node:buffer';
import { readFileSync, realpathSync } from 'node:fs';
import { join } from 'node:path';
import * as toml from 'smol-toml';
import { parse as parseYaml } from 'yaml';
import { fail, messageOf } from '../../core/errors.ts';
import { isFile, listFolder, readText } from '../../system/files.ts';
import { packageFile } from '../../system/paths.ts';
import { RELEVANT_VARIABLES } from '../../system/variables.ts';

export interface Change {
  /** From the repository's root. */
  path: string;
  /** `kept`: it differs from what Kernelwright would write, and stays as it is. */
  status: 'created' | 'updated' | 'unchanged' | 'kept';
  content: string;
}

export interface Server {
  command: string;
  args: string[];
}

/** Gives the file's new text, or null to keep the user's. */
type Edit = (old: string) => string | null;

const TEXTS = packageFile('src/features/agents/texts');
const [START, END] = ['<!-- kernelwright:start -->', '<!-- kernelwright:end -->'];
/** Tuning and validation outlast Codex's default limit for a tool call. */
const TOOL_TIMEOUT_SECONDS = 1800;

const textOf = (...parts: string[]) => readText(join(TEXTS, ...parts)).replaceAll('\r\n', '\n');
const inStyleOf = (old: string, text: string) =>
  old.includes('\r\n') ? text.replaceAll('\n', '\r\n') : text;

function appended(old: string, text: string): string {
  const gap = !old || /\n\r?\n$/.test(old) ? '' : old.endsWith('\n') ? '\n' : '\n\n';
  return old + inStyleOf(old, gap + text);
}

function cannotEdit(path: string, why: string): never {
  return fail(
    'bad-file',
    `${path} ${why}, so nothing was written.`,
    'Correct that file, and run the command again.',
  );
}

function parsed(path: string, read: () => unknown): Record<string, unknown> {
  try {
    return read() as Record<string, unknown>;
  } catch (error) {
    return cannotEdit(path, `cannot take the entry (${messageOf(error).split('\n')[0]})`);
  }
}

const isTable = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

function withSection(old: string, force: boolean): string | null {
  const section = `${START}\n${textOf('section.md')}${END}`;
  const [from, to] = [old.indexOf(START), old.indexOf(END)];
  if (from < 0 && to < 0) return appended(old, `${section}\n`);
  if (from < 0 || to < from)
    cannotEdit('AGENTS.md', `has only one of the marks ${START} and ${END}`);
  const fresh = old.slice(0, from) + inStyleOf(old, section) + old.slice(to + END.length);
  return fresh === old || force ? fresh : null;
}

function withJsonEntry(old: string, server: Server): string {
  const config = parsed('.mcp.json', () => JSON.parse(old.trim() || '{}'));
  const servers = isTable(config) ? (config.mcpServers ?? {}) : null;
  if (!isTable(servers)) cannotEdit('.mcp.json', 'has no object of mcpServers');
  if (servers.kernelwright) return old;
  const merged = {
    ...config,
    mcpServers: { ...servers, kernelwright: { type: 'stdio', ...server } },
  };
  return inStyleOf(old, `${JSON.stringify(merged, null, /^[ \t]+/m.exec(old)?.[0] ?? 2)}\n`);
}

/** Appends, so that the file's comments stay. Codex gives a server only the variables that are listed. */
function withTomlEntry(old: string, server: Server): string {
  const read = (text: string) => parsed('.codex/config.toml', () => toml.parse(text.trimStart()));
  const servers = read(old).mcp_servers;
  if (isTable(servers) && servers.kernelwright) return old;
  const entry = {
    mcp_servers: {
      kernelwright: {
        ...server,
        env_vars: RELEVANT_VARIABLES,
        tool_timeout_sec: TOOL_TIMEOUT_SECONDS,
      },
    },
  };
  const result = appended(old, `${toml.stringify(entry).trimEnd()}\n`);
  read(result);
  return result;
}

function partsOf(markdown: string): { name: string; description: string; body: string } {
  const [, front, body] = /^---\n(.*?)\n---\n+(.*)$/s.exec(markdown)!;
  return { ...parseYaml(front!), body };
}

function roleAsToml(markdown: string): string {
  const { name, description, body } = partsOf(markdown);
  return `${toml.stringify({ name, description }).trimEnd()}\ndeveloper_instructions = '''\n${body}'''\n`;
}

const each = (kind: string) =>
  listFolder(join(TEXTS, kind)).map(
    (file) => [file.replace(/\.md$/, ''), textOf(kind, file)] as const,
  );

export const briefs = () => each('briefs').map(([, text]) => partsOf(text));

function ownFiles(): [path: string, content: string][] {
  return [
    ['.codex/rules/kernelwright.rules', textOf('kernelwright.rules')],
    ...each('briefs').flatMap(([name, text]): [string, string][] => [
      [`.agents/briefs/${name}.md`, text],
      [`.claude/commands/${name}.md`, text],
    ]),
    ...each('skills').flatMap(([name, text]) =>
      ['.agents', '.claude'].map((root): [string, string] => [
        `${root}/skills/${name}/SKILL.md`,
        text,
      ]),
    ),
    ...each('roles').flatMap(([name, text]): [string, string][] => [
      [`.codex/agents/${name}.toml`, roleAsToml(text)],
      [`.claude/agents/${name}.md`, text],
    ]),
  ];
}

export function planChanges(root: string, server: Server, force: boolean): Change[] {
  const real = (name: string) => (isFile(join(root, name)) ? realpathSync(join(root, name)) : name);
  // Claude Code reads CLAUDE.md, which can import AGENTS.md unless it is the same file.
  const imports = (old: string) =>
    /(^|\s)@(\.\/)?AGENTS\.md\b/.test(old) || real('CLAUDE.md') === real('AGENTS.md');
  const edits: [string, Edit][] = [
    ['AGENTS.md', (old) => withSection(old, force)],
    ['CLAUDE.md', (old) => (imports(old) ? old : appended(old, '@AGENTS.md\n'))],
    ['.mcp.json', (old) => withJsonEntry(old, server)],
    ['.codex/config.toml', (old) => withTomlEntry(old, server)],
    ...ownFiles().map(([path, text]): [string, Edit] => [
      path,
      (old) => (old === inStyleOf(old, text) ? old : !old || force ? text : null),
    ]),
  ];
  return edits.map(([path, edit]) => {
    const bytes = isFile(join(root, path)) ? readFileSync(join(root, path)) : null;
    if (bytes && (!isUtf8(bytes) || bytes.includes(0))) cannotEdit(path, 'is not UTF-8');
    const old = bytes?.toString() ?? '';
    const content = edit(old);
    if (content === null) return { path, status: 'kept', content: old };
    return {
      path,
      status: !bytes ? 'created' : content === old ? 'unchanged' : 'updated',
      content,
    };
  });
}
