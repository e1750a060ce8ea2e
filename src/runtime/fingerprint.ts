/** Tells whether two candidates would run the same code in the same way, mostly without compiling. */
import { readFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { type Candidate, recipeOf } from '../core/candidate.ts';
import { remember, unique } from '../core/collections.ts';
import type { Operator, Shape } from '../core/operator.ts';
import { includePath } from '../devices/compile/build.ts';
import { hasComputedInclude, readSources } from '../devices/compile/sources.ts';
import { listFolder, sha256, toJson } from '../system/files.ts';
import type { Builders } from './worker/builders.ts';
import { runOf } from './worker/protocol.ts';

const hashOf = (texts: string[]) => sha256(texts.join('\0').replaceAll('\r\n', '\n'));

/** What a Python file may import of its own project. */
const pythonFilesBeside = (source: string) =>
  listFolder(dirname(source)).flatMap((name) =>
    name.endsWith('.py') ? resolve(dirname(source), name) : [],
  );

/** It reads each source once, so it does not see later edits. Where files lie makes no difference. */
export class Fingerprints {
  readonly #read = new Map<string, { hash: string; isWhole: boolean }>();

  constructor(readonly builders: Builders) {}

  async of(operator: Operator, shape: Shape, candidate: Candidate): Promise<string> {
    const recipe = recipeOf(operator, candidate, shape, this.builders.target);
    const { source, includeDirs, extraSources = [], ...rest } = recipe;
    const folders = includePath({ ...recipe, entries: [] });
    const roots = unique([
      ...recipe.plan.launches.map((launch) => resolve(dirname(source), launch.source ?? source)),
      ...extraSources,
      ...(recipe.python ? pythonFilesBeside(source) : []),
    ]);
    const { hash, isWhole } = remember(this.#read, toJson([roots, folders]), () => {
      const texts = roots.flatMap((root) => [...readSources(root, folders).values()]);
      const forced = recipe.flags.some((flag) => /^(-include|--pre-include)/.test(flag));
      return { hash: hashOf(texts), isWhole: !forced && !texts.some(hasComputedInclude) };
    });
    // Only the compiler knows which header a macro or a flag names.
    const built = isWhole
      ? []
      : await this.builders.build(runOf(operator, shape, candidate)).catch(() => []);
    const named = unique(built.flatMap(({ sources }) => sources)).map((path) =>
      readFileSync(path, 'utf8'),
    );
    return hashOf([hash, toJson(rest, 0), ...named.sort()]).slice(0, 20);
  }
}
