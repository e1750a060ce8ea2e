import { type Document, isNode, LineCounter, parseDocument } from 'yaml';
import { type ErrorCode, fail, messageOf } from '../core/errors.ts';
import { readText } from '../system/files.ts';
import { shortPath } from '../system/paths.ts';

export interface YamlFile {
  document: Document;
  value: unknown;
  /** The line of the node at `path`, or of its nearest ancestor that exists. */
  lineOf(path: readonly PropertyKey[]): number;
}

const MAX_BYTES = 16e6;
const MAX_NESTING = 64;

/** Enough for every rule of a large spec to share parts, and far too few for an alias bomb. */
const MOST_ALIASES = 100_000;

export const plainValue = (document: Document) => document.toJS({ maxAliasCount: MOST_ALIASES });

/** Reads YAML or JSON, keeping positions and comments. */
export function readYaml(path: string, code: ErrorCode): YamlFile {
  const text = readText(path, MAX_BYTES);
  const refuse = (line: number, problem: string): never =>
    fail(
      code,
      `${shortPath(path)}:${line}: ${problem}`,
      'Correct the file: it must be YAML or JSON.',
    );
  if (new RegExp(`(?:[[{-]\\s*){${MAX_NESTING}}`).test(text.replace(/#.*/g, '')))
    refuse(1, `nested deeper than ${MAX_NESTING} levels.`);
  const lineCounter = new LineCounter();
  const document = parseDocument(text, {
    lineCounter,
    prettyErrors: false,
    merge: true,
    logLevel: 'silent',
  });
  const [error] = document.errors;
  if (error) refuse(lineCounter.linePos(error.pos[0]).line, `${error.message}.`);
  const lineOf = (keys: readonly PropertyKey[]): number => {
    const node = document.getIn(keys, true);
    if (isNode(node) && node.range) return lineCounter.linePos(node.range[0]).line;
    return keys.length ? lineOf(keys.slice(0, -1)) : 1;
  };
  try {
    return { document, value: plainValue(document), lineOf };
  } catch (cause) {
    return refuse(1, `${messageOf(cause)}.`);
  }
}
