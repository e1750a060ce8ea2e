import { realpathSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { fail } from '../../core/errors.ts';
import { lines } from '../../formats/text.ts';
import type { Context } from '../../runtime/command.ts';
import { isFolder, saveFile } from '../../system/files.ts';
import { packageFile } from '../../system/paths.ts';
import { findProgram } from '../../system/programs.ts';
import type { Input } from './command.ts';
import { planChanges, type Server } from './files.ts';

/** The most portable command that starts this installation. It never fetches a package. */
function serverFor(root: string): Server {
  if (isFolder(join(root, 'node_modules/kernelwright')))
    return { command: 'npx', args: ['--no-install', 'kernelwright', 'mcp'] };
  const [main, onPath] = [packageFile('dist/app/cli/main.js'), findProgram('kernelwright')];
  const global =
    onPath && !onPath.includes('node_modules') && realpathSync(onPath) === realpathSync(main);
  return global
    ? { command: 'kernelwright', args: ['mcp'] }
    : { command: 'node', args: [main, 'mcp'] };
}

export async function init(input: Input<'agents init'>, context: Context) {
  const root = resolve(input.folder ?? '.');
  if (!isFolder(root))
    fail('not-found', `There is no folder ${input.folder}.`, "Name the repository's root.");
  const server = serverFor(root);
  const changes = planChanges(root, server, input.force ?? false);
  const written = changes.filter(({ status }) => status === 'created' || status === 'updated');
  for (const { path, content } of written) saveFile(join(root, path), content);
  if (server.command === 'node' && written.some(({ path }) => path === '.mcp.json'))
    context.warn(
      'The MCP entry names a path on this machine. To share it, install kernelwright in the repository first.',
    );
  const files = changes.map(({ path, status }) => ({ path, status }));
  const text = () =>
    lines(
      ...files
        .filter(({ status }) => status !== 'unchanged')
        .map(({ status, path }) => `${status} ${path}`),
      !written.length && 'nothing was changed',
      files.some(({ status }) => status === 'kept') &&
        "Kept files differ from Kernelwright's own. --force restores them.",
      written.length > 0 &&
        'Restart the agent, and trust the project, so that it loads the MCP server.',
    );
  return { data: { files, server }, text };
}
