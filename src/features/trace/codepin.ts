/** A CodePin log as a trace: each prolog and its epilog make a launch. */
import { remember } from '../../core/collections.ts';
import { type Checkpoint, readCodePinLog, type Variable } from '../../formats/codepin/log.ts';
import { tally } from '../../runtime/recording/basics.ts';
import type { Content, Trace, TraceBuffer, TraceLaunch } from '../../runtime/recording/model.ts';
import { shortPath } from '../../system/paths.ts';

type Pair = { prolog?: Checkpoint; epilog?: Checkpoint };

/** Repeated launches share an ID, so an epilog closes the oldest open prolog of its site. */
function pairUp(checkpoints: Checkpoint[]): Pair[] {
  const pairs: Pair[] = [];
  const open = new Map<string, Pair[]>();
  for (const checkpoint of checkpoints) {
    const waiting = remember(open, checkpoint.site, () => []);
    const opened = checkpoint.phase === 'epilog' && waiting.shift();
    if (opened) opened.epilog = checkpoint;
    else pairs.push({ [checkpoint.phase]: checkpoint });
    if (checkpoint.phase === 'prolog') waiting.push(pairs.at(-1)!);
  }
  return pairs;
}

const contentOf = (variable: Variable | undefined): Content | null =>
  variable ? { hash: variable.hash, at: null, logged: variable.logged } : null;

function buffersOf({ prolog, epilog }: Pair): TraceBuffer[] {
  const afterwards = [...(epilog?.variables ?? [])];
  const bufferOf = (before: Variable | undefined, after: Variable | undefined): TraceBuffer => {
    const { name, address } = (before ?? after)!;
    return {
      name,
      address,
      dtype: null,
      bytes: 0,
      read: null,
      before: contentOf(before),
      after: contentOf(after),
    };
  };
  const given = (prolog?.variables ?? []).map((before) => {
    const index = afterwards.findIndex(({ name }) => name === before.name);
    return bufferOf(before, index < 0 ? undefined : afterwards.splice(index, 1)[0]);
  });
  return [...given, ...afterwards.map((after) => bufferOf(undefined, after))];
}

export function traceOfCodePin(path: string): Trace {
  const { checkpoints, sampling, whole } = readCodePinLog(path);
  const pairs = pairUp(checkpoints);
  const unfinished = !whole && !pairs.at(-1)?.epilog ? pairs.pop() : undefined;
  const unseen = new Map<string, number>();
  const sampled = sampling && Number(sampling.percent) < 100;
  const launches = pairs.map((pair): TraceLaunch => {
    const { kernel, location, device, stream, usedBytes, variables } = (pair.prolog ??
      pair.epilog)!;
    if (!pair.prolog) tally(unseen, 'inputs of launches that have no prolog');
    if (!pair.epilog) tally(unseen, 'outputs of launches that have no epilog');
    for (const { name, incomplete, address } of variables) {
      if (incomplete) tally(unseen, `values of ${name} that CodePin did not write`);
      if (sampled && address)
        tally(
          unseen,
          `buffers sampled at ${sampling.percent}% beyond ${sampling.threshold} elements: a position in the log is not an index`,
        );
    }
    const elapsedMs = pair.epilog?.elapsedMs;
    return {
      kernel,
      location,
      device,
      stream,
      grid: null,
      block: null,
      sharedBytes: null,
      timeUs: elapsedMs ? 1000 * elapsedMs : null,
      usedBytes: Math.max(usedBytes ?? 0, pair.epilog?.usedBytes ?? 0) || null,
      scalars: [],
      buffers: buffersOf(pair),
    };
  });
  return {
    source: 'codepin',
    subject: shortPath(path),
    path,
    launches,
    unseen,
    cut: whole ? null : { kernel: unfinished?.prolog?.kernel ?? null },
    ...(sampling && {
      sampling: sampled
        ? `seed ${sampling.seed}, threshold ${sampling.threshold}, ${sampling.percent}%`
        : 'every element',
    }),
    read: () => new Uint8Array(),
    [Symbol.dispose]() {},
  };
}
