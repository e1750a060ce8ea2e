// Writes docs/commands.md and docs/api.md from the built package: npm run reference
import { readFileSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { COMMANDS } from '../dist/app/commands.js';
import { MCP_COMMAND } from '../dist/app/mcp/command.js';
import { flagOf } from '../dist/runtime/parameters.js';

const NOTICE = '<!-- Written by scripts/reference.mjs. -->';
const typesOf = (path) =>
  readFileSync(new URL(`../dist/${path.replace(/\.[jt]s$/, '.d.ts')}`, import.meta.url), 'utf8');

function rowOf([
  key,
  { type, help, positional, afterDashes, short, choices, value = choices?.join('|') ?? key },
]) {
  const flag = `${short ? `-${short}, ` : ''}${flagOf(key)}${type === 'flag' ? '' : ` <${value}>`}`;
  const form = afterDashes
    ? `-- ${key}...`
    : positional
      ? `<${value}>${type === 'list' ? '...' : ''}`
      : flag;
  return `| ${[`\`${form}\``, help].map((cell) => cell.replaceAll('|', '\\|')).join(' | ')} |`;
}

const commandSection = ([name, { summary, parameters }]) =>
  [
    `## kw ${name}\n\n${summary}.\n`,
    '| Argument | Meaning |',
    '| --- | --- |',
    ...Object.entries(parameters).map(rowOf),
  ].join('\n');

/** A file's top-level declarations, each with its comment. */
const declarationsOf = (path) =>
  [
    ...typesOf(path).matchAll(
      /^(\/\*\*(?:(?!\*\/)[\s\S])*\*\/\n)?export (?:declare )?((?:\w+) (\w+).*(?:\n[ }].*)*)/gm,
    ),
  ].map(([, comment = '', text, name]) => ({
    name,
    text: comment + text.replace(/\n +#private;/, ''),
  }));

function apiSections() {
  return [
    ...typesOf('index.ts').matchAll(/export (?:type )?(?:\{([^}]*)\}|\*) from '\.\/(.*)'/g),
  ].map(([, list, path]) => {
    const names = list?.split(',').map((item) => item.replace('type ', '').trim().split(' as '));
    const shown = declarationsOf(path).flatMap(({ name, text }) => {
      // Inferred types run to pages. A command's options are in commands.md.
      const brief = text.replace(/^(const \w+): [\s\S]*/m, '$1');
      const exported = names?.find(([own]) => own === name);
      return names && !exported ? [] : brief.replace(name, exported?.[1] ?? name);
    });
    return `## ${path.replace(/\.[jt]s$/, '')}\n\n\`\`\`ts\n${shown.join('\n')}\n\`\`\``;
  });
}

const page = (...parts) => `${[NOTICE, ...parts].join('\n\n')}\n`;

export const referencePages = () => ({
  'docs/commands.md': page(
    '# Commands',
    'Each also takes `--json` and `--help`.',
    ...Object.entries({ ...COMMANDS, mcp: MCP_COMMAND }).map(commandSection),
  ),
  'docs/api.md': page(
    '# API',
    "What `kernelwright` exports. A command's function takes its [flags](commands.md), in camelCase.",
    ...apiSections(),
  ),
});

if (process.argv[1] === fileURLToPath(import.meta.url))
  for (const [path, text] of Object.entries(referencePages())) writeFileSync(path, text);
