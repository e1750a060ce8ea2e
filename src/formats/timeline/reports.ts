/** The tables of `nsys stats`, nvprof and PyTorch's `key_averages`. Only a kernel is read as a kernel. */
import { DAMAGED_ROWS, type Doubts } from '../doubts.ts';
import { baseUnit, type NumberReader } from '../locale-numbers.ts';
import { startsAsNumber, type Table } from './table.ts';
import { isCopy, Timeline } from './timeline.ts';

/** A line that says which report follows. */
export const BANNER =
  /Executing '\w+' stats report|^\s*\*\* |^Processing \[|Statistics\b[^,]*$|^==\d+== .*(result|calls):/;
const ABOUT_OTHER_THINGS =
  /nvtx(?!.*kern)|mpi|openmp|openacc|opengl|vulkan|dx1[12]|osrt|os runtime|operating system|syscall/i;
const CALL = /^(cuda|cu|hip)[A-Z]\w*$/;
const CUT_SHORT = /(…|\.\.\.)$/;
const WITH_UNIT = /^([\d.,]+(?:e[-+]?\d+)?) ?([nuµμm]?s)$/;
/** What PyTorch itself marks on the GPU's track. */
const TORCH_RANGE =
  /^(ProfilerStep|Optimizer\.|aten::|autograd::|nccl:|## |Torch-Compiled|CompiledF|DistributedDataParallel|FSDP|FullyShard|Command Buffer|Activity Buffer)/;

type Role = 'kernels' | 'copies' | 'calls' | null;

export interface Reading {
  timelines: Timeline[];
  numbers: NumberReader;
  doubts: Doubts;
}

/** One table's rows, by column. */
class Rows {
  cells: string[] = [];

  constructor(
    readonly table: Table,
    readonly numbers: NumberReader,
  ) {}

  text = (...titles: string[]): string | undefined => this.cells[this.table.column(...titles)];
  count = (...titles: string[]): number | null => this.numbers.read(this.text(...titles), true);

  /** A unit may be in the cell, or in the header. With none, it is nanoseconds. */
  us(...titles: string[]): number | null {
    const i = this.table.column(...titles);
    const [, digits, own] = WITH_UNIT.exec(this.cells[i] ?? '') ?? [];
    const { scale } = baseUnit(own ?? this.table.units[i] ?? 'ns');
    // A tool that picks a unit for each cell prints no thousands.
    const scaled = own && own !== 'ns' && /^\d*[.,]?\d*$/.test(digits!);
    const value = scaled
      ? Number(digits!.replace(',', '.'))
      : this.numbers.read(digits ?? this.cells[i], scale === 1);
    return value === null || !(value >= 0) ? null : (value * scale) / 1e3;
  }
}

/** Takes a row whose name is given. It returns false for one that lacks its figures. */
type RowReader = (name: string) => boolean;

function roleOfSummary({ has }: Table, banner: string): Role {
  if (ABOUT_OTHER_THINGS.test(banner) || has('source')) return null;
  if (has('total size')) return 'copies';
  if (has('num calls') || /API (calls|Stat|Summ)/.test(banner)) return 'calls';
  if (has('instances', 'kern inst', 'kavg', 'launches')) return 'kernels';
  // nvprof counts calls of both; nsys before 2020.3 those of the host alone.
  if (has('calls')) return has('total time') ? 'calls' : 'kernels';
  return has('operation', 'operations') ? null : 'kernels';
}

function addTotal(
  timeline: Timeline,
  role: Role,
  total: { name: string; count: number; us: number; derived?: boolean },
) {
  if (!role || (role === 'calls' && !CALL.test(total.name))) return;
  const totals = timeline[role];
  const isAnother = role === 'kernels' && CUT_SHORT.test(total.name) && totals.has(total.name);
  if (isAnother) timeline.doubts.add('# kernel(s) whose names are cut to the same text as another');
  totals.add(total, isAnother ? `${total.name} ${totals.size}` : total.name);
}

function summaryReader(rows: Rows, timeline: Timeline, banner: string): RowReader {
  const { has } = rows.table;
  const derived = !has('total time', 'time');
  let role = roleOfSummary(rows.table, banner);
  let repeats = false;
  if (has('nvtx range'))
    timeline.doubts.add('# table(s) by NVTX range, where nested ranges count a launch twice');
  return (name) => {
    const type = rows.text('category', 'type');
    repeats ||= /^Range/i.test(type ?? '');
    if (type)
      role = /kernel|GPU activ/i.test(type) ? 'kernels' : /API/i.test(type) ? 'calls' : null;
    if (repeats || /NVTX result/.test(banner)) return true;
    const count = rows.count(
      'kern inst',
      'instances',
      'num calls',
      'calls',
      'launches',
      'count',
      'operations',
    );
    const time = derived ? rows.us('kavg', 'avg', 'average') : rows.us('total time', 'time');
    if (time === null || (count === null && derived)) return false;
    if (count === null && role === 'kernels')
      timeline.doubts.add('# row(s) with no count of launches, taken as one');
    const us = derived ? time * count! : time;
    // The oldest nvprof, or a table cut from its surroundings, says nothing else of a row.
    const isCall = has('calls') && !has('type') && CALL.test(name);
    addTotal(timeline, isCopy(name) ? 'copies' : isCall ? 'calls' : role, {
      name,
      count: count ?? 1,
      us,
      derived,
    });
    if (has('aavg'))
      addTotal(timeline, 'calls', {
        name: rows.text('api name') ?? '',
        count: count!,
        us: count! * (rows.us('aavg') ?? 0),
      });
    return true;
  };
}

/** One row for each launch, copy or call. */
function traceReader(rows: Rows, timeline: Timeline, banner: string): RowReader {
  const { has } = rows.table;
  const onGpu = has('grdx', 'grid x', 'grid size', 'gridxyz', 'strm', 'stream');
  const onHost = !onGpu && (has('result', 'tid') || ABOUT_OTHER_THINGS.test(banner));
  const onTheHost = (
    name: string,
    start: number | null,
    us: number | null,
    correlation: number,
  ) => {
    if (start === null || us === null || !CALL.test(name)) return;
    const thread = timeline.intern(rows.text('tid') ?? '');
    timeline.addHost({ name, start, us, kind: 'call', thread, correlation, inputs: null });
  };
  return (printed) => {
    const [start, us] = [rows.us('kernel start', 'start'), rows.us('kernel dur', 'duration')];
    if (us === null) return /^\[|^Marker/.test(printed);
    const [, name = printed, id] = /^(.*\S) \[(\d+)\]$/.exec(printed) ?? [];
    const correlation = Number(id ?? rows.count('corrid', 'correlation id') ?? 0);
    const grid = rows.text('grdx', 'grid x', 'grid size');
    const gridless = grid === '' || grid === '-' || (!onGpu && CALL.test(name));
    if (onHost || (gridless && !isCopy(name))) {
      onTheHost(name, start, us, correlation);
      return true;
    }
    onTheHost(
      rows.text('api function') ?? '',
      rows.us('api start'),
      rows.us('api dur'),
      correlation,
    );
    const [, gpu, index] = /^(.*?[a-z].*?)(?: \((\d+)\))?$/i.exec(rows.text('device') ?? '') ?? [];
    const device = Number(index ?? rows.count('devid', 'device') ?? 0);
    if (gpu && !timeline.gpus.has(device))
      timeline.gpus.set(device, { name: timeline.intern(gpu) });
    if (CUT_SHORT.test(name) && !timeline.kernels.has(name))
      timeline.doubts.add('# name(s) cut short, each of which may stand for several kernels');
    const stream = rows.count('strm', 'stream') ?? Number.NaN;
    const pageable = isCopy(name) && /pageable/i.test(rows.cells.join());
    timeline.addWork(
      {
        name: pageable ? `${name} (pageable)` : name,
        start: start ?? Number.NaN,
        us,
        isCopy: isCopy(name),
        device,
        stream,
        correlation,
      },
      rows.count('reg/trd', 'regs', 'registers per thread'),
    );
    return true;
  };
}

/** A kernel has time on the GPU and none on the host. So has a range, but its host row owns no kernel. */
function averagesReader(rows: Rows, timeline: Timeline): RowReader {
  const ranges = new Set<string>();
  return (name) => {
    const [host, count] = [
      rows.us('cpu total', 'self cpu'),
      rows.count('# of calls', 'number of calls'),
    ];
    const us = rows.us('self cuda', 'self gpu', 'self device') ?? 0;
    if (host === null || count === null) return false;
    if (host > 0) {
      addTotal(timeline, 'calls', { name, count, us: host });
      if (!us) timeline.kernels.delete(name);
      if (!us) ranges.add(name);
    } else if (us && !ranges.has(name) && !TORCH_RANGE.test(name))
      addTotal(timeline, isCopy(name) ? 'copies' : 'kernels', { name, count, us });
    return true;
  };
}

/** Gives what takes the table's rows. A table of anything but kernels, copies and CUDA calls adds nothing. */
export function reportReader(
  table: Table,
  banner: string,
  { timelines, numbers, doubts }: Reading,
): (cells: string[]) => void {
  const isTrace = table.has('duration', 'kernel dur');
  const timed = isTrace || table.has('total time', 'time', 'kavg', 'avg', 'self cpu');
  if (table.name < 0 || !timed || table.has('total', 'range', 'metric name')) return () => {};
  const report = table.titles.join();
  // A trace whose header is repeated goes on.
  const continued =
    isTrace && !banner ? timelines.findLast((one) => one.report === report) : undefined;
  const timeline = continued ?? new Timeline(report, doubts);
  if (!continued) timelines.push(timeline);
  const rows = new Rows(table, numbers);
  const read = table.has('self cpu')
    ? averagesReader(rows, timeline)
    : (isTrace ? traceReader : summaryReader)(rows, timeline, banner);
  return (cells) => {
    const figures = cells.filter(startsAsNumber).length;
    const name = cells[table.name];
    if (!figures && !name)
      for (const [i, unit] of cells.entries()) if (/^[nuµμm]?s$/.test(unit)) table.units[i] = unit;
    const isWhole = cells.length >= table.titles.length;
    const isSum = /^(grand |sub)?(totals?|sum):?$/i.test(name ?? '') || (isWhole && !name);
    // Other text has few figures.
    if (isSum || figures < Math.max(1, (table.titles.length - 1) / 4)) return;
    rows.cells = cells;
    // These show the decimal mark, where the times alone would not.
    for (const title of ['share', 'avg', 'throughput']) rows.count(title);
    const hasName = isWhole && !/^[\d.,]+(\s|,|$)/.test(name!);
    if (!hasName || !read(name!)) doubts.add(DAMAGED_ROWS);
  };
}
