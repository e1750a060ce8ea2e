/** The shape of a command. The command line and the MCP server are both made from these. */

import type { Problem } from '../core/errors.ts';
import type { OutputKind } from '../formats/outputs.ts';
import type { ArtifactOptions } from '../system/artifacts.ts';

export interface Parameter {
  /** `list` is repeatable, or takes every remaining word where it is positional. */
  type: 'string' | 'integer' | 'number' | 'flag' | 'list';
  help: string;
  /** The value's name in help. */
  value?: string;
  /** A one-letter form, such as `I` for `-I`. */
  short?: string;
  positional?: boolean;
  /** A list that is the words after `--`. */
  afterDashes?: boolean;
  /** It can make the command run any program, so the MCP server refuses it unless told otherwise. */
  runsPrograms?: boolean;
  /** It names what the command writes. Another kind of file there is refused, as is a path outside the MCP server's folder. */
  writes?: OutputKind | ((input: Record<string, unknown>) => OutputKind);
  /** A list option that takes several words at once. */
  variadic?: boolean;
  required?: boolean;
  choices?: readonly string[];
  /** The least value of a number. */
  min?: number;
}

type ValueOf<P extends Parameter> = P extends { choices: readonly (infer C)[] }
  ? P['type'] extends 'list'
    ? C[]
    : C
  : { string: string; integer: number; number: number; flag: boolean; list: string[] }[P['type']];

export type InputOf<P extends Record<string, Parameter>> = {
  [K in keyof P as P[K]['required'] extends true ? K : never]: ValueOf<P[K]>;
} & { [K in keyof P as P[K]['required'] extends true ? never : K]?: ValueOf<P[K]> };

export interface Context {
  /** One line of progress. It never enters the result. */
  progress(text: string): void;
  /** Something the user must know. It is shown at once, and kept in the result. */
  warn(text: string): void;
  /** Text that the user asked for beside the result. It goes to stdout, unless that must be one JSON document. */
  print(text: string): void;
  /** What a user's program wrote to its standard error. */
  printError?(text: string): void;
  /** Whether a user's program may read standard input. */
  interactive?: boolean;
  /** Saves what is finished so far as the artifact, so that a kill loses nothing. */
  checkpoint?(data: unknown, artifact: ArtifactOptions): void;
  signal?: AbortSignal;
}

export interface Outcome<D = unknown> {
  data: D;
  /** The data for people. */
  text(): string;
  /** Why the verdict went against the user, if it did. */
  verdict?: Problem | null;
  /** Saves the result as an artifact. */
  artifact?: ArtifactOptions;
  /** Called once the artifact is written, with its path. */
  saved?(path: string | null): void;
}

export interface Command {
  summary: string;
  /** By camelCase name: `outputDir` is the flag `--output-dir`. */
  parameters: Record<string, Parameter>;
  examples: readonly string[];
}

export type Handler<C extends Command> = (
  input: InputOf<C['parameters']>,
  context: Context,
) => Promise<Outcome>;

/** Joins each command to its code, which loads on demand so that `kw --help` starts quickly. */
export function entries<
  C extends Record<string, Command>,
  L extends { [N in keyof C]: () => Promise<Handler<C[N]>> },
>(commands: C, loaders: L): { [N in keyof C]: C[N] & { load: L[N] } } {
  const joined = Object.entries(commands).map(([name, own]) => [
    name,
    { ...own, load: loaders[name] },
  ]);
  return Object.fromEntries(joined);
}
