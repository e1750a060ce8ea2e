/** The command table as an MCP server on stdio. */

import { dirname } from 'node:path';
import { McpServer } from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import type { Problem } from '../../core/errors.ts';
import { clip, lines, printable } from '../../formats/text.ts';
import type { Command, InputOf } from '../../runtime/command.ts';
import { outputsOf } from '../../runtime/parameters.ts';
import { destinationOf } from '../../system/files.ts';
import { isInside, packageVersion } from '../../system/paths.ts';
import { COMMANDS, type CommandName } from '../commands.ts';
import { failure } from '../execute.ts';
import { boundedData, boundedText } from './bounds.ts';
import type { MCP_COMMAND } from './command.ts';
import { type Answer, runCall } from './runner.ts';
import { inputSchema, outputSchema } from './schemas.ts';

const INSTRUCTIONS =
  'Tools for CUDA kernels. After each edit: check, then compare against HEAD. Profile before choosing a change. ' +
  "Claim a speed only with its artifact. Paths are relative to the server's working folder.";
const [MOST_WARNINGS, MOST_MESSAGE, PROGRESS_MS] = [10, 2000, 200];

function resultOf({ envelope, text }: Answer) {
  const { schema, ok, artifact } = envelope;
  const { data, leftOut } = boundedData(envelope.data);
  const warnings = envelope.warnings.slice(0, MOST_WARNINGS).map((warning) => clip(warning, 500));
  if (envelope.warnings.length > warnings.length)
    leftOut.warnings = envelope.warnings.length - warnings.length;
  const error = envelope.error && {
    ...envelope.error,
    message: clip(envelope.error.message, MOST_MESSAGE),
  };
  const shown = lines(
    text !== '' && boundedText(text),
    ...warnings.map((warning) => `note: ${warning}`),
    error && `error: ${error.message}\nfix: ${error.fix}`,
    artifact && `saved ${artifact}`,
  );
  return {
    content: [{ type: 'text' as const, text: printable(shown) }],
    structuredContent: {
      schema,
      ok,
      data,
      warnings,
      error,
      artifact,
      ...(Object.keys(leftOut).length > 0 && { leftOut }),
    },
    // A verdict against the kernel is an answer, not a failure of the tool.
    isError: envelope.data === undefined,
  };
}

type Options = InputOf<typeof MCP_COMMAND.parameters>;

/** Why the server will not make this call, if it will not. */
function refusalOf(
  { parameters }: Command,
  input: Record<string, unknown>,
  options: Options,
): Problem | null {
  const refuse = (message: string, flag: string): Problem => ({
    code: 'usage',
    message,
    fix: `Run the command in a terminal, or ask the user to start the server as \`kw mcp ${flag}\`.`,
  });
  const running = Object.keys(parameters).find(
    (key) => parameters[key]!.runsPrograms && input[key],
  );
  if (running && !options.allowPrograms)
    return refuse(`This server does not run programs, and "${running}" would.`, '--allow-programs');
  const roots = ['.', ...(options.allowWrite ?? [])].map((folder) => destinationOf(folder));
  const outside = outputsOf(parameters, input).find(({ path, kind }) => {
    const destination = destinationOf(kind === 'neighbour' ? dirname(path) : path);
    return !roots.some((root) => root === destination || isInside(root, destination));
  });
  return outside
    ? refuse(
        `This server writes only inside ${roots.join(' and ')}, and "${outside.key}" names ${outside.path}.`,
        '--allow-write DIR',
      )
    : null;
}

function createServer(options: Options): McpServer {
  const server = new McpServer(
    { name: 'kernelwright', version: packageVersion() },
    { instructions: INSTRUCTIONS },
  );
  /** Commands that use a device take turns, or they would spoil each other's times. */
  let lastTurn: Promise<unknown> = Promise.resolve();
  for (const [name, command] of Object.entries(COMMANDS) as [CommandName, Command][]) {
    const { summary, parameters, examples } = command;
    const config = {
      description: `${summary}. In a terminal: ${examples[0]}`,
      inputSchema: inputSchema(command),
      outputSchema: outputSchema(name),
    };
    server.registerTool(name.replace(' ', '_'), config, async (input, { mcpReq }) => {
      const refusal = refusalOf(command, input, options);
      if (refusal) return resultOf({ envelope: failure(name, refusal).envelope, text: '' });
      const progressToken = mcpReq._meta?.progressToken;
      let [progress, reportedAt] = [0, Number.NEGATIVE_INFINITY];
      const report = (message: string) => {
        if (progressToken === undefined || performance.now() - reportedAt < PROGRESS_MS) return;
        reportedAt = performance.now();
        const params = { progressToken, progress: ++progress, message: clip(message, 200) };
        mcpReq.notify({ method: 'notifications/progress', params }).catch(() => {});
      };
      const run = () => runCall({ name, input }, mcpReq.signal, report);
      if (!('device' in parameters)) return resultOf(await run());
      const turn = lastTurn.then(run, run);
      lastTurn = turn;
      return resultOf(await turn);
    });
  }
  return server;
}

export function serve(options: Options): void {
  serveStdio(() => createServer(options));
  // Leaving through `exit` lets each running call be stopped.
  for (const signal of ['SIGINT', 'SIGTERM'] as const) process.on(signal, () => process.exit());
  process.stdin.on('close', () => process.exit());
}
