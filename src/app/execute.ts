import { exitStatus, type Problem, toProblem } from '../core/errors.ts';
import { requireOutput } from '../formats/outputs.ts';
import type { Context, Outcome } from '../runtime/command.ts';
import { outputsOf } from '../runtime/parameters.ts';
import {
  type ArtifactOptions,
  outputFolder,
  type Provenance,
  saveArtifact,
  stampedName,
} from '../system/artifacts.ts';
import { COMMANDS, type CommandName } from './commands.ts';

/** What `--json` prints. A failed verdict has both `data` and `error`. */
export interface Envelope {
  schema: string;
  ok: boolean;
  data?: unknown;
  warnings: string[];
  error?: Problem;
  /** Where this document was saved. */
  artifact?: string;
  provenance?: Provenance;
}

export interface Execution {
  envelope: Envelope;
  status: number;
  text(): string;
}

const UNFINISHED: Problem = {
  code: 'cancelled',
  message: 'The command did not finish. These are the results that it had.',
  fix: 'Run it again for the rest.',
};

export const schemaOf = (name: string): string => `kernelwright/${name.replace(' ', '-')}@1`;

export function failure(name: string, error: Problem, warnings: string[] = []): Execution {
  return {
    envelope: { schema: schemaOf(name), ok: false, warnings, error },
    status: exitStatus(error.code),
    text: () => '',
  };
}

/** Runs a command and saves its artifact. It never throws. `argv` is recorded as the command line. */
export async function execute(
  name: CommandName,
  input: Record<string, unknown>,
  front: Context,
  argv: string[],
): Promise<Execution> {
  const warnings: string[] = [];
  const warn = (text: string) => {
    if (warnings.includes(text)) return;
    warnings.push(text);
    front.warn(text);
  };
  let fileName: string | undefined;
  /** Each save replaces the one before. */
  const save = (envelope: Envelope, artifact: ArtifactOptions): Envelope => {
    fileName ??= stampedName(`${name}-${artifact.name}`);
    try {
      return saveArtifact(outputFolder(input), envelope, argv, artifact, fileName);
    } catch (error) {
      // The result is worth more than its copy.
      warn(`The artifact was not saved: ${toProblem(error).message}. Choose another --output-dir.`);
      return envelope;
    }
  };
  let partial: string | undefined;
  const checkpoint = (data: unknown, artifact: ArtifactOptions) => {
    const envelope = { schema: schemaOf(name), ok: false, data, warnings, error: UNFINISHED };
    partial = save(envelope, artifact).artifact;
  };
  let outcome: Outcome;
  try {
    // A result is worth more than its copy, so a bad folder for artifacts only warns.
    for (const { key, path, kind } of outputsOf(COMMANDS[name].parameters, input))
      if (key !== 'outputDir') requireOutput(path, kind);
    const { on, ...rest } = input;
    if (typeof on === 'string') {
      const { runFar } = await import('./far/near.ts');
      const { envelope, text } = await runFar(on, { name, input: rest, argv }, { ...front, warn });
      const status = envelope.error ? exitStatus(envelope.error.code) : 0;
      return { envelope: { ...envelope, warnings }, status, text: () => text };
    }
    outcome = await (await COMMANDS[name].load())(input as never, { ...front, warn, checkpoint });
  } catch (error) {
    if (process.env.KW_DEBUG) console.error(error);
    if (partial) warn(`What was finished is in ${partial}.`);
    return failure(name, toProblem(error), warnings);
  }
  const { data, verdict, artifact, text } = outcome;
  const result: Envelope = {
    schema: schemaOf(name),
    ok: !verdict,
    data,
    warnings,
    ...(verdict && { error: verdict }),
  };
  const envelope = artifact ? save(result, artifact) : result;
  outcome.saved?.(envelope.artifact ?? null);
  return { envelope, status: verdict ? exitStatus(verdict.code) : 0, text };
}
