/** The command table as an MCP server on stdio. */
import { McpServer } from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import { clip, lines, printable } from '../../formats/text.ts';
import type { Command } from '../../runtime/command.ts';
import { packageVersion } from '../../system/paths.ts';
import { COMMANDS, type CommandName } from '../commands.ts';
import { failure } from '../execute.ts';
import { boundedData, boundedText } from './bounds.ts';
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

function refusal(name: CommandName, key: string): Answer {
  const message = `This server does not run programs, and "${key}" would.`;
  const fix =
    'Run the command in a terminal, or ask the user to start the server as `kw mcp --allow-programs`.';
  return { envelope: failure(name, { code: 'usage', message, fix }).envelope, text: '' };
}

function createServer(allowPrograms: boolean): McpServer {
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
      const forbidden = Object.keys(parameters).find(
        (key) => parameters[key]!.runsPrograms && input[key],
      );
      if (forbidden && !allowPrograms) return resultOf(refusal(name, forbidden));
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

export function serve({ allowPrograms = false }: { allowPrograms?: boolean }): void {
  serveStdio(() => createServer(allowPrograms));
  // Leaving through `exit` lets each running call be stopped.
  for (const signal of ['SIGINT', 'SIGTERM'] as const) process.on(signal, () => process.exit());
  process.stdin.on('close', () => process.exit());
}
