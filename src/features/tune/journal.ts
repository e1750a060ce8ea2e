/** Measurements, written as they end, so that a killed run resumes and a repeat times only what changed. */
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { saveFile, sha256 } from '../../system/files.ts';
import { appendJsonLine, readJsonLines } from '../../system/json-lines.ts';
import { trialSchema } from './results.ts';
import { idOf } from './space.ts';

const VERSION = 2;

const screenedSchema = z.object({
  trial: trialSchema,
  fingerprint: z.string(),
  compiler: z.string().nullable(),
  /** Its time at the clock of the journal's first trial, so that scores compare between runs. */
  scoreUs: z.number().nullable(),
});
/** Times by fingerprint. */
const raceSchema = z.object({
  race: z.record(z.string(), z.number()),
  compiler: z.string().nullable(),
});

export type Screened = z.infer<typeof screenedSchema>;
type Race = z.infer<typeof raceSchema>;

export class Journal {
  readonly #running: string;
  readonly #finished: string;
  /** By candidate. `resumed` ones are those of a run that was killed. */
  readonly trials = new Map<string, Screened & { resumed: boolean }>();
  readonly #races: Race[] = [];

  /** `identity` is all that the measurements depend on, beside the candidates themselves. */
  constructor(folder: string, identity: unknown, fresh: boolean) {
    const name = `${sha256(JSON.stringify([VERSION, identity])).slice(0, 20)}.jsonl`;
    this.#running = join(folder, 'tuning', name);
    this.#finished = join(folder, 'tuned', name);
    if (fresh) this.clear();
    for (const path of [this.#finished, this.#running])
      for (const record of readJsonLines(path).records) this.#take(record, path === this.#running);
  }

  #take(record: unknown, resumed: boolean): void {
    const [screened, race] = [
      screenedSchema.safeParse(record).data,
      raceSchema.safeParse(record).data,
    ];
    if (screened) this.trials.set(idOf(screened.trial), { ...screened, resumed });
    if (race) this.#races.push(race);
  }

  add(record: Screened | Race): void {
    appendJsonLine(this.#running, record);
    this.#take(record, false);
  }

  /** The latest race in which all of these ran. */
  raceOf(fingerprints: string[], compiler: string | null): Race['race'] | undefined {
    return this.#races.findLast(
      (own) => own.compiler === compiler && fingerprints.every((key) => key in own.race),
    )?.race;
  }

  finish(): void {
    const records = [...this.trials.values(), ...this.#races];
    if (records.length)
      saveFile(this.#finished, records.map((record) => `${JSON.stringify(record)}\n`).join(''));
    rmSync(this.#running, { force: true });
  }

  clear(): void {
    for (const path of [this.#running, this.#finished]) rmSync(path, { force: true });
    this.trials.clear();
    this.#races.length = 0;
  }
}
