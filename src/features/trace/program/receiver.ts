/** The other end of devices/tracing/wire.h, which describes the messages. */
import type { Socket } from 'node:net';
import { fail } from '../../../core/errors.ts';
import { bareName, isLibraryKernel } from '../../../formats/kernel-names.ts';
import { chunksOf } from '../../../runtime/recording/basics.ts';
import type {
  Content,
  TraceLaunch,
  TraceResults,
  TraceTensor,
} from '../../../runtime/recording/model.ts';
import type { Recorder } from '../../../runtime/recording/recorder.ts';
import { shortPath } from '../../../system/paths.ts';
import { adoptTensor } from '../tensors.ts';
import { type Callee, describeArguments, type RawArguments } from './arguments.ts';
import type { Announcement, Origin, Sources } from './sources.ts';

type Entry = RawArguments &
  Pick<TraceLaunch, 'device' | 'grid' | 'block' | 'sharedBytes' | 'usedBytes'> & { stream: number };

/** A launch's first message, or one that stands alone. */
interface Message extends Partial<Announcement> {
  /** From kw_pytorch.py. */
  python?: { file?: string; line?: number; module?: string; tensors: TraceTensor[] };
  results?: TraceResults;
  /** A graph's kernels, each with the number of its parameters. */
  nodes?: [kernel: string, parameters: number][];
  cuptiStatus?: number;
}

/** Thrown where the program ends in the middle of a message. */
class Ended extends Error {}

class Inbox {
  readonly #chunks: AsyncIterator<Buffer>;
  #rest: Buffer = Buffer.alloc(0);

  constructor(socket: Socket) {
    this.#chunks = socket[Symbol.asyncIterator]();
  }

  /** `endIn` gives where the wanted bytes end in a piece, or -1 if they go on. */
  async #take(endIn: (piece: Buffer, taken: number) => number): Promise<Buffer> {
    const pieces: Buffer[] = [];
    for (let taken = 0; ; ) {
      const end = endIn(this.#rest, taken);
      if (end >= 0) {
        pieces.push(this.#rest.subarray(0, end));
        this.#rest = this.#rest.subarray(end);
        return Buffer.concat(pieces);
      }
      pieces.push(this.#rest);
      taken += this.#rest.length;
      const next = await this.#chunks.next().catch(() => undefined);
      if (!next || next.done) throw new Ended();
      this.#rest = next.value;
    }
  }

  bytes(count: number): Promise<Buffer> {
    return this.#take((piece, taken) => (taken + piece.length >= count ? count - taken : -1));
  }

  async message<T>(): Promise<T> {
    return JSON.parse(String(await this.#take((piece) => piece.indexOf('\n') + 1 || -1)));
  }
}

async function calleesOf(
  nodes: NonNullable<Message['nodes']>,
  sources: Sources,
): Promise<Callee[]> {
  const met = new Map<string, number>();
  const callees: Callee[] = [];
  for (const [demangled, parameters] of nodes) {
    const name = bareName(demangled);
    const earlier = met.get(name) ?? 0;
    met.set(name, earlier + 1);
    const naming = await sources.originOf({ kernel: demangled });
    callees.push({
      demangled,
      naming,
      parameters,
      prefix: `${name}${earlier ? `#${earlier}` : ''}.`,
    });
  }
  return callees;
}

/** Returns false where the kernel crashed, after which the program's context is dead. */
async function receiveLaunch(
  inbox: Inbox,
  recorder: Recorder,
  { kernel, python, sycl }: Message,
  origin: Origin,
  graph: Callee[] | undefined,
  streams: number[],
): Promise<boolean> {
  const entry = await inbox.message<Entry>();
  const { scalars, buffers, unseen } = describeArguments(
    graph ?? [
      { demangled: kernel!, naming: origin, parameters: entry.parameters.length, prefix: '' },
    ],
    entry,
  );
  for (const buffer of buffers) adoptTensor(buffer, python?.tensors ?? []);
  // SYCL has no default queue.
  if (sycl && streams[0] === 0) streams[0] = entry.stream;
  const snapshot = async () => {
    const contents: (Content | null)[] = [];
    for (const { bytes, dtype } of buffers) {
      const content = recorder.content(bytes, dtype);
      for (const [, length] of chunksOf(bytes)) content.add(await inbox.bytes(length));
      const [readable] = await inbox.bytes(1);
      if (!readable) unseen.push('allocations that could not be read');
      contents.push(readable ? content.finish() : null);
    }
    return contents;
  };
  const before = await snapshot();
  const exit = await inbox.message<{ refusal: number; status: number; timeNs: number }>();
  if (exit.status !== 0) return false;
  const after = await snapshot();
  if (exit.refusal) scalars.push({ name: 'launch error', value: String(exit.refusal) });
  if (!streams.includes(entry.stream)) streams.push(entry.stream);
  if (sycl && !origin.location)
    unseen.push('launches with no source line (build with -g, or give --source)');
  for (const what of new Set(unseen)) recorder.unseen(what);
  const { device, grid, block, sharedBytes, usedBytes } = entry;
  recorder.launch({
    kernel: origin.kernel,
    location: python?.file ? `${shortPath(python.file)}:${python.line}` : origin.location,
    module: python?.module,
    source: origin.source,
    ...(!sycl &&
      !graph &&
      !entry.maps?.length &&
      !isLibraryKernel(origin.kernel) && {
        raw: { parameters: entry.parameters, pointers: entry.pointers },
      }),
    device,
    stream: String(streams.indexOf(entry.stream)),
    grid,
    block,
    sharedBytes,
    timeUs: exit.timeNs / 1000 || null,
    usedBytes: usedBytes || null,
    scalars,
    buffers: buffers.map((buffer, i) => ({ ...buffer, before: before[i]!, after: after[i]! })),
  });
  return true;
}

/** Records one process until it ends, or one of its kernels crashes. */
export async function receive(socket: Socket, recorder: Recorder, sources: Sources): Promise<void> {
  const inbox = new Inbox(socket);
  // Streams are numbered as they appear, the default one first: their handles are addresses.
  const streams = [0];
  // Whether each launch was recorded.
  const recorded: boolean[] = [];
  try {
    for (;;) {
      const message = await inbox.message<Message>();
      const { kernel, cuptiStatus, results, nodes } = message;
      if (cuptiStatus) {
        const fix =
          'Stop any other profiler, and use a CUPTI no newer than the driver (KW_CUDA_HOME).';
        fail('no-tool', `CUPTI did not start in the program (status ${cuptiStatus}).`, fix);
      }
      if (results) {
        const launches = recorded.splice(0).slice(-results.launches).filter(Boolean).length;
        if (launches) recorder.results({ ...results, launches });
      } else if (kernel === undefined) recorder.unseen('graph launches');
      else {
        const names = nodes && [...new Set(nodes.map(([name]) => bareName(name)))];
        const origin = await sources.originOf({
          ...message,
          kernel: names ? `${kernel}<${names.join(', ')}>` : kernel,
        });
        const wanted = recorder.begin(origin.kernel);
        recorded.push(wanted);
        socket.write(Uint8Array.of(Number(wanted)));
        if (!wanted) continue;
        const graph = nodes && (await calleesOf(nodes, sources));
        if (!(await receiveLaunch(inbox, recorder, message, origin, graph, streams))) return;
      }
    }
  } catch (error) {
    if (!(error instanceof Ended)) throw error;
  } finally {
    socket.destroy();
  }
}
