/** The manual as resources, and the task briefs as prompts. */
import type { McpServer } from '@modelcontextprotocol/server';
import { z } from 'zod';
import { briefs } from '../../features/agents/files.ts';
import { listFolder, readText } from '../../system/files.ts';
import { packageFile } from '../../system/paths.ts';

export const resourceUri = (path: string): string => `kernelwright://${path}`;

const EXAMPLES = ['examples/rmsnorm/rmsnorm.kernel.ts', 'examples/rmsnorm/rmsnorm.cu'];

export function registerManual(server: McpServer): void {
  const pages = listFolder(packageFile('docs')).flatMap((name) =>
    name.endsWith('.md') ? `docs/${name}` : [],
  );
  for (const path of ['README.md', ...pages, ...EXAMPLES]) {
    const text = readText(packageFile(path));
    const isPage = path.endsWith('.md');
    const mimeType = isPage ? 'text/markdown' : 'text/plain';
    const description = isPage ? /^# (.*)/m.exec(text)?.[1] : 'A whole example, with a knob';
    server.registerResource(path, resourceUri(path), { description, mimeType }, ({ href }) => ({
      contents: [{ uri: href, mimeType, text }],
    }));
  }
  for (const { name, description, body } of briefs()) {
    const argsSchema = z.object({
      subject: z.string().optional().describe('The file, operator or program'),
    });
    server.registerPrompt(
      name,
      { description, argsSchema },
      ({ subject = 'ask the user which' }) => ({
        messages: [
          {
            role: 'user',
            content: { type: 'text', text: body.replace('$ARGUMENTS', () => subject) },
          },
        ],
      }),
    );
  }
}
