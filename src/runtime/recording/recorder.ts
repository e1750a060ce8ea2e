/** Writes a trace. Contents go to disk before the line that names them, so a kill loses no whole launch. */
import { createHash } from 'node:crypto';
import { closeSync, mkdirSync, openSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Dtype } from '../../core/dtypes.ts';
import { fail, messageOf } from '../../core/errors.ts';
import { isFile, listFolder, toJson } from '../../system/files.ts';
import { shortPath } from '../../system/paths.ts';
import { CONTENTS_FILE, LAUNCHES_FILE, TRACE_SCHEMA } from './basics.ts';
import type { Content, TraceHeader, TraceLaunch, TraceResults } from './model.ts';
import { Summariser } from './statistics.ts';

export interface TraceOptions {
  /** A new or empty folder. */
  path: string;
  /** How many bytes of contents to store. Later ones keep a hash and statistics. Default: 1 GB. */
  budgetBytes?: number;
  /** Record only kernels whose name matches this regular expression. */
  kernel?: string;
  /** Matching launches to pass over first. */
  skip?: number;
  /** The most launches to record. */
  launches?: number;
}

export const DEFAULT_BUDGET_BYTES = 1e9;

/** Fails on options that no recording could follow, and gives the kernel filter. */
export function checkTraceOptions(options: TraceOptions): RegExp {
  const { path, kernel = '' } = options;
  if (typeof path !== 'string' || !path)
    fail('bad-argument', 'A trace needs a path.', 'Name a new folder.');
  if (isFile(path) || listFolder(path).length) {
    const fix = 'Name a new folder for the trace, or remove that one.';
    fail('usage', `${shortPath(path)} exists and is not an empty folder.`, fix);
  }
  for (const key of ['budgetBytes', 'skip', 'launches'] as const) {
    if (!((options[key] ?? 0) >= 0))
      fail('bad-argument', `A trace's ${key} is ${options[key]}.`, 'Use a number from 0 up.');
  }
  try {
    return new RegExp(kernel);
  } catch (error) {
    return fail('usage', `Bad kernel filter: ${messageOf(error)}.`, 'Escape ( [ and * with \\.');
  }
}

export interface ContentWriter {
  /** Every chunk but the last holds whole elements. */
  add(chunk: Uint8Array): void;
  finish(): Content;
}

export class Recorder {
  readonly #filter: RegExp;
  readonly #lines: number;
  readonly #contents: number;
  readonly #places = new Map<string, number>();
  #storedBytes = 0;
  #matched = 0;
  #begun = false;
  #closed = false;

  constructor(
    readonly options: TraceOptions,
    header: TraceHeader,
  ) {
    this.#filter = checkTraceOptions(options);
    mkdirSync(options.path, { recursive: true });
    this.#lines = openSync(join(options.path, LAUNCHES_FILE), 'ax');
    this.#contents = openSync(join(options.path, CONTENTS_FILE), 'ax');
    this.#line({ schema: TRACE_SCHEMA, ...header });
  }

  #line(record: object): void {
    writeFileSync(this.#lines, `${toJson(record, 0)}\n`);
  }

  unseen(what: string): void {
    this.#line({ unseen: what });
  }

  /** Whether the filters admit this launch. If they do, `launch` must follow. */
  begin(kernel: string): boolean {
    const { skip = 0, launches = Number.POSITIVE_INFINITY } = this.options;
    const place = this.#filter.test(kernel) ? this.#matched++ - skip : -1;
    const admitted = place >= 0 && place < launches;
    this.#begun = true;
    if (admitted) this.#line({ starting: kernel });
    else this.unseen('launches that the filters passed over');
    return admitted;
  }

  content(bytes: number, dtype: Dtype | null): ContentWriter {
    const { budgetBytes = DEFAULT_BUDGET_BYTES } = this.options;
    const hasher = createHash('sha256');
    const summary = this.#storedBytes + bytes > budgetBytes ? new Summariser(dtype) : null;
    const held: Uint8Array[] = [];
    return {
      add(chunk) {
        hasher.update(chunk);
        if (summary) summary.add(chunk);
        else held.push(chunk);
      },
      finish: () => {
        const hash = hasher.digest('hex').slice(0, 32);
        if (!this.#places.has(hash)) {
          if (summary) return { hash, at: null, statistics: summary.finish() };
          for (const chunk of held) writeFileSync(this.#contents, chunk);
          this.#places.set(hash, this.#storedBytes);
          this.#storedBytes += bytes;
        }
        return { hash, at: this.#places.get(hash)! };
      },
    };
  }

  launch(launch: TraceLaunch): void {
    this.#line({ launch });
  }

  results(results: TraceResults): void {
    this.#line({ results });
  }

  /** A trace that is not `whole` opens as cut off. One that failed before any launch leaves its folder free. */
  close(whole: boolean): void {
    if (this.#closed) return;
    this.#closed = true;
    if (whole) this.#line({ end: true });
    closeSync(this.#lines);
    closeSync(this.#contents);
    if (whole || this.#begun) return;
    for (const file of [LAUNCHES_FILE, CONTENTS_FILE])
      rmSync(join(this.options.path, file), { force: true });
  }
}
