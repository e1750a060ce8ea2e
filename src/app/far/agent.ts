/** The far end of `--on`: it keeps a copy of the project, runs one command there, and ends with its connection. */
import { mkdirSync, readdirSync, rmSync, statSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { isFile, isFolder, readText, saveFile, statOf } from '../../system/files.ts';
import { cacheDir } from '../../system/paths.ts';
import { runCall } from '../call-runner.ts';
import { Inbox } from './inbox.ts';
import {
  type FarMessage,
  isSame,
  isUnder,
  messagesOf,
  type NearMessage,
  type Request,
  type Stamp,
  send,
  sendFile,
  stampOf,
} from './protocol.ts';

/** A tuner's journals stay here, where a repeat or a resumed run needs them. */
const STAYS = /\/(tuning|tuned)\/[\da-f]{20}\.jsonl$|\/\.kw-[\da-f-]{36}$/;

class Copy {
  readonly root: string;
  /** The near files' stamps when they were last sent. */
  readonly #record: string;

  constructor(readonly request: Request) {
    this.root = cacheDir('far', 'projects', request.project);
    this.#record = `${this.root}.json`;
  }

  pathOf = (place: string): string => join(this.root, place);
  #isOutput = (place: string) => this.request.outputs.some((output) => isUnder(output, place));
  #stampOf(place: string): Stamp | undefined {
    const found = statOf(this.pathOf(place));
    return found && stampOf(found);
  }

  /** Removes what the near side no longer has, and gives what it must send. A result that never arrived is kept. */
  wanted(): string[] {
    const sent: Record<string, Stamp> = isFile(this.#record)
      ? JSON.parse(readText(this.#record))
      : {};
    const { files } = this.request;
    for (const place of Object.keys(sent))
      if (!files[place] && isSame(sent[place], this.#stampOf(place))) rmSync(this.pathOf(place));
    return Object.keys(files).filter((place) => {
      const here = this.#stampOf(place);
      const isUndelivered = here && this.#isOutput(place) && isSame(sent[place], files[place]);
      return !isSame(here, files[place]) && !isUndelivered;
    });
  }

  recordSent = (): void => saveFile(this.#record, JSON.stringify(this.request.files));

  results(): string[] {
    const within = (place: string): string[] =>
      isFolder(this.pathOf(place))
        ? readdirSync(this.pathOf(place)).flatMap((name) => within(`${place}/${name}`))
        : [place];
    return [...new Set(this.request.outputs.flatMap(within))].filter(
      (place) =>
        isFile(this.pathOf(place)) &&
        !STAYS.test(place) &&
        !isSame(this.#stampOf(place), this.request.files[place]),
    );
  }
}

const cancellation = new AbortController();
process.stdout.on('error', () => cancellation.abort());

async function run(copy: Copy): Promise<string[]> {
  const { name, input, argv, cwd, history } = copy.request;
  // Results name the near machine's paths, not the copy's.
  const escaped = JSON.stringify(copy.root).slice(1, -1);
  const say = (message: FarMessage) =>
    send(process.stdout, JSON.parse(JSON.stringify(message).replaceAll(escaped, '')));
  mkdirSync(copy.pathOf(cwd), { recursive: true });
  process.chdir(copy.pathOf(cwd));
  if (history) {
    const revision = history.revision && {
      ...history.revision,
      tree: copy.pathOf(history.revision.tree),
    };
    process.env.KW_HISTORY = JSON.stringify({
      ...history,
      root: copy.pathOf(history.root),
      revision,
    });
  }
  const answer = await runCall({ name, input, argv }, cancellation.signal, say);
  const results = copy.results();
  for (const place of results)
    await sendFile(process.stdout, place, copy.pathOf(place), statSync(copy.pathOf(place)).mode);
  await say(answer);
  return results;
}

{
  using inbox = new Inbox();
  let copy!: Copy;
  let running = Promise.resolve<string[]>([]);
  for await (const message of messagesOf<NearMessage>(process.stdin)) {
    if ('request' in message) {
      copy = new Copy(message.request);
      await send(process.stdout, { wanted: copy.wanted() });
    } else if ('piece' in message) {
      const { place } = message.piece;
      const seconds = copy.request.files[place]![1] / 1000;
      if (inbox.take(message.piece, copy.pathOf(place)))
        utimesSync(copy.pathOf(place), seconds, seconds);
    } else if ('run' in message) {
      copy.recordSent();
      running = run(copy);
    } else for (const place of await running) rmSync(copy.pathOf(place));
  }
  cancellation.abort();
  await running;
}
process.exit(0);
