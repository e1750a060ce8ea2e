/** The traces of PyTorch's profiler, and the JSON that `nsys stats` writes. */
import { remember } from '../../core/collections.ts';
import { forEachItem, type Item } from './json-items.ts';
import { type Inputs, isProduct } from './products.ts';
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
/** Python's functions, and operators that never launch, are most of a trace. Only long ones explain a gap. */
const LAUNCHES_NOTHING =
  /^(aten::(view|_unsafe_view|as_strided|empty\w*|t|transpose|expand|slice|select|permute|detach|(un)?squeeze|resize_|narrow|alias|result_type)|detach)$/;
/** These leave the launching to operators within them, whose inputs are the ones that count. */
const WRAPPER = /^aten::(linear|matmul|to|_to_copy|contiguous|clone|reshape)$|Backward\d$/;
const SHORTEST_US = 100;

function inputsOf(operator: string, args: Item): string | null {
  const [dims, types] = [args['Input Dims'] ?? args['Input dims'], args['Input type']];
  if (!Array.isArray(dims) || !Array.isArray(types)) return null;
  if (!isProduct(operator)) return JSON.stringify({ dims, types });
  const list = (value: unknown) => (Array.isArray(value) ? value : undefined);
  const [strides, values] = [list(args['Input Strides']), list(args['Concrete Inputs'])];
  return JSON.stringify({ dims, types, strides, values: values?.map(String) } satisfies Inputs);
}

const number = (value: unknown) => (typeof value === 'object' ? Number.NaN : Number(value));

function readDevices(text: string, { gpus }: Timeline): void {
  const list = /"(?:device|compute)Properties"\s*:\s*\[([^\]]*)/.exec(text)?.[1] ?? '';
  for (const [place, [device]] of [...list.matchAll(/\{[^{}]*\}/g)].entries()) {
    const field = (key: string) => new RegExp(`"${key}"\\s*:\\s*"?([^",}]+)`).exec(device)?.[1];
    const name = field('name');
    if (name)
      gpus.set(Number(field('id') ?? place), {
        name,
        smCount: Number(field('numSms')) || undefined,
        memoryBytes: Number(field('totalGlobalMem')),
      });
  }
}

/** Times are microseconds, whatever `displayTimeUnit` says. It returns whether the file is whole. */
export async function readChromeTrace(path: string, reading: Reading): Promise<boolean> {
  const { doubts, timelines } = reading;
  const [timeline, counted] = [new Timeline('trace', doubts), new Totals()];
  let readRow: ((cells: string[]) => void) | undefined;
  const [categories, threads] = [new Map<string, string>(), new Map<unknown, string>()];
  let titles: string[] | undefined;
  const takeRow = (item: Item) => {
    titles ??= Object.keys(item);
    readRow ??= reportReader(Table.of(titles), '', reading);
    readRow(titles.map((title) => String(item[title] ?? '')));
  };
  const { around, whole } = await forEachItem(path, doubts, (event) => {
    const { cat, name, ts, dur, ph } = event;
    if (cat === undefined && ph === undefined) return takeRow(event);
    if (typeof cat !== 'string' || (ph && ph !== 'X' && ph !== 'x')) return;
    if (typeof name !== 'string' || !name)
      return doubts.add('# event(s) with no name, which were left out');
    const [category, args] = [
      remember(categories, cat, () => cat.normalize('NFKC').trim().toLowerCase()),
      (event.args ?? {}) as Item,
    ];
    const [start, us, correlation] = [number(ts), number(dur), number(args.correlation) || 0];
    const kind = ON_HOST.get(category);
    if (kind) {
      if (us < SHORTEST_US && (kind === 'python' || LAUNCHES_NOTHING.test(name))) return;
      const inputs = kind === 'operator' && !WRAPPER.test(name) ? inputsOf(name, args) : null;
      const thread = remember(threads, event.tid, () => String(threads.size));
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
