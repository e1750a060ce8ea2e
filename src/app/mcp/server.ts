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
import { type Answer, runCall } from '../call-runner.ts';
import { COMMANDS, type CommandName } from '../commands.ts';
import { failure } from '../execute.ts';
import { boundedData, boundedText } from './bounds.ts';
import type { MCP_COMMAND } from './command.ts';
import { registerManual, resourceUri } from './manual.ts';
import { type Next, nextStep, nextText } from './next.ts';
import { inputSchema, outputSchema, SHARED_ARGUMENTS } from './schemas.ts';

const INSTRUCTIONS = `Tools for CUDA kernels, with or without a GPU. Paths are relative to the server's working folder.
A whole program: run. A bare kernel: init, write the reference in the file that it makes, check with strict, bench, tune with out.
After each edit: check, then compare against HEAD. Profile before choosing a change. Claim a speed only with its artifact.
An answer has ok, data, text, and next or error.fix. Read ${resourceUri('docs/declaring.md')} before writing a declaration.
${resourceUri('docs/commands.md')} explains every argument: --output-dir there is outputDir here. These are shared:
${SHARED_ARGUMENTS}`;
const [MOST_WARNINGS, MOST_MESSAGE, MOST_PRINTED, PROGRESS_MS] = [10, 2000, 4000, 200];

/** Some clients show a model only the text, and some only the structured content, so that has the text too. */
function resultOf({ envelope, text: whole }: Answer, next?: Next) {
  const { schema, ok, artifact } = envelope;
  const text = printable(boundedText(whole));
  const { data, leftOut } = boundedData(envelope.data, text.length);
  const warnings = envelope.warnings.slice(0, MOST_WARNINGS).map((warning) => clip(warning, 500));
  if (envelope.warnings.length > warnings.length)
    leftOut.warnings = envelope.warnings.length - warnings.length;
  const error = envelope.error && {
    ...envelope.error,
    message: clip(envelope.error.message, MOST_MESSAGE),
  };
  const shown = lines(
    text !== '' && text,
    ...warnings.map((warning) => `note: ${warning}`),
    error && `error: ${error.message}\nfix: ${error.fix}`,
    artifact && `saved ${artifact}`,
    next && nextText(next),
  );
  return {
    content: [{ type: 'text' as const, text: printable(shown) }],
    structuredContent: {
      schema,
      ok,
      text,
      data,
      next,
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
    const { summary, parameters } = command;
    const config = {
      description: summary,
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
      const run = async () => {
        let printed = '';
        const on = 'on' in parameters ? (input.on ?? options.on) : undefined;
        const answer = await runCall({ name, input: { ...input, on } }, mcpReq.signal, (event) => {
          if ('progress' in event) report(event.progress);
          if ('printed' in event) printed = (printed + event.printed).slice(-MOST_PRINTED);
        });
        return resultOf(
          { ...answer, text: printed + answer.text },
          answer.envelope.ok ? nextStep(name, input, answer.envelope) : undefined,
        );
      };
      if (!('device' in parameters)) return run();
      const turn = lastTurn.then(run, run);
      lastTurn = turn;
      return turn;
    });
  }
  registerManual(server);
  return server;
}

export function serve(options: Options): void {
  serveStdio(() => createServer(options));
  // Leaving through `exit` lets each running call be stopped.
  for (const signal of ['SIGINT', 'SIGTERM'] as const) process.on(signal, () => process.exit());
  process.stdin.on('close', () => process.exit());
}
