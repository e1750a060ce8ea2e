/** The traces of PyTorch's profiler, and the JSON that `nsys stats` writes. */
import { forEachItem, type Item } from './json-items.ts';
import { type Reading, reportReader } from './reports.ts';
import { Table } from './table.ts';
import { type HostWork, Timeline, Totals } from './timeline.ts';

/** By category, under the names of old and new releases. */
const ON_HOST = new Map<string, HostWork['kind']>([
  ['cuda_runtime', 'call'],
  ['cuda_driver', 'call'],
  ['runtime', 'call'],
  ['cpu_op', 'operator'],
  ['operator', 'operator'],
  ['user_annotation', 'range'],
  ['python_function', 'python'],
]);
const COPY = /^(gpu_)?mem(cpy|set)$/;
/** Shorter Python functions explain no gap worth naming, and are most of a trace with stacks. */
const SHORTEST_PYTHON_US = 100;

/** What PyTorch records of an operator's arguments, each a list with one item for each. */
export interface Inputs {
  dims: unknown[];
  types: string[];
  strides?: unknown[];
  values?: string[];
}

function inputsOf(args: Item): string | null {
  const [dims, types] = [args['Input Dims'] ?? args['Input dims'], args['Input type']];
  if (!Array.isArray(dims) || !Array.isArray(types)) return null;
  const list = (value: unknown) => (Array.isArray(value) ? value : undefined);
  const [strides, values] = [list(args['Input Strides']), list(args['Concrete Inputs'])];
  const flags = values?.map((value) => (/^(True|False|0\.\d*)$/.test(value) ? value : ''));
  return JSON.stringify({
    dims,
    types: types.map(String),
    strides,
    values: flags,
  } satisfies Inputs);
}

function readDevices(text: string, { gpus }: Timeline): void {
  const list = /"(?:device|compute)Properties"\s*:\s*\[([^\]]*)/.exec(text)?.[1] ?? '';
  for (const [place, [device]] of [...list.matchAll(/\{[^{}]*\}/g)].entries()) {
    const field = (key: string) => new RegExp(`"${key}"\\s*:\\s*"?([^",}]+)`).exec(device)?.[1];
    const name = field('name');
    if (name)
      gpus.set(Number(field('id') ?? place), { name, smCount: Number(field('numSms')) || null });
  }
}

/** Times are microseconds, whatever `displayTimeUnit` says. It returns whether the file is whole. */
export async function readChromeTrace(path: string, reading: Reading): Promise<boolean> {
  const { doubts, timelines } = reading;
  const [timeline, counted] = [new Timeline('trace', doubts), new Totals()];
  let readRow: ((cells: string[]) => void) | undefined;
  let titles: string[] | undefined;
  const takeRow = (item: Item) => {
    titles ??= Object.keys(item);
    readRow ??= reportReader(Table.of(titles), '', reading);
    readRow(titles.map((title) => String(item[title] ?? '')));
  };
  const { around, whole } = await forEachItem(path, doubts, (event) => {
    const { cat, name, ts, dur, ph } = event;
    if (cat === undefined && ph === undefined) return takeRow(event);
    if (typeof cat !== 'string' || typeof name !== 'string' || (ph && ph !== 'X')) return;
    const [category, args] = [cat.toLowerCase(), (event.args ?? {}) as Item];
    const number = (value: unknown) => (typeof value === 'object' ? Number.NaN : Number(value));
    const [start, us, correlation] = [number(ts), number(dur), number(args.correlation) || 0];
    const kind = ON_HOST.get(category);
    if (kind && (kind !== 'python' || us >= SHORTEST_PYTHON_US)) {
      const inputs = kind === 'operator' ? inputsOf(args) : null;
      const thread = `${number(event.pid)} ${number(event.tid)}`;
      timeline.addHost({ name, start, us, kind, thread, correlation, inputs });
    } else if (category === 'kernel' || COPY.test(category)) {
      const [device, stream] = [number(args.device) || 0, number(args.stream ?? event.tid)];
      timeline.addWork(
        { name, start, us, isCopy: category !== 'kernel', device, stream, correlation },
        number(args['registers per thread']) || null,
      );
    } else if (category === 'cuda_profiler_range') counted.add({ name, count: 1, us: null });
  });
  if (!timeline.kernels.size) {
    for (const total of counted.values()) timeline.kernels.add(total);
    doubts.add(
      '# launches with counters alone, whose durations are not kernel times',
      counted.count,
    );
  }
  readDevices(around, timeline);
  timelines.push(timeline);
  return whole;
}
