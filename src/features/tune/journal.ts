import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { sha256 } from '../../system/files.ts';
import { appendJsonLine, readJsonLines } from '../../system/json-lines.ts';
import { type Trial, trialSchema } from './results.ts';
import { idOf } from './space.ts';

const VERSION = 1;

/** Trials, written as they end, so that a killed run resumes. `identity` is all that they depend on. */
export class Journal {
  readonly #path: string;
  readonly earlier = new Map<string, Trial>();

  constructor(folder: string, identity: unknown) {
    this.#path = join(
      folder,
      'tuning',
      `${sha256(JSON.stringify([VERSION, identity])).slice(0, 20)}.jsonl`,
    );
    for (const record of readJsonLines(this.#path).records) {
      const { data } = trialSchema.safeParse(record);
      if (data) this.earlier.set(idOf(data), data);
    }
  }

  add(trial: Trial): void {
    appendJsonLine(this.#path, trial);
  }

  /** Once the results are saved, the next run should measure afresh. */
  discard(): void {
    rmSync(this.#path, { force: true });
  }
}
