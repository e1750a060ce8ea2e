/** What any of Nsight Compute's exports is read into. */
import { remember } from '../../core/collections.ts';
import { detached, interner } from '../lines.ts';
import { baseUnit, type NumberReader } from '../locale-numbers.ts';

export interface Instruction {
  address: string;
  sass: string;
  samples: number;
  /** Samples by stall reason. */
  stalls: Record<string, number>;
  /** Global sectors, and shared wavefronts, beyond the ideal; and local-memory sectors. */
  excessSectors: number;
  excessWavefronts: number;
  localSectors: number;
  /** Indexes of the lines it is listed under: its own, and those that inlined it. */
  lines: number[];
}

export interface Source {
  lines: { file: string; line: number; code: string }[];
  instructions: Instruction[];
}

export interface ReportLaunch {
  /** null where the export has no ids: a summary, or the source page. */
  id: number | null;
  kernel: string;
  grid: number[] | null;
  block: number[] | null;
  gpu: string | null;
  capability: string | null;
  /** How many launches a summary row stands for. Its metrics are their averages. */
  invocations: number;
  /** By index into the report's metrics, in base units. NaN or absent where unknown. */
  values: number[];
  source: Source | null;
}

const COUNT_UNITS =
  /^(|ns|byte|cycle|sectors?|inst|block|thread|warp|request|hz|register\/thread|byte\/block)$/;

export const parseDims = (text: string | undefined): number[] | null => {
  const dims = text?.match(/\d+/g)?.map(Number);
  return dims?.length === 3 ? dims : null;
};

/** Figures that the details page has only inside its advice, under the raw page's names. */
const ADVICE: [RegExp, ...string[]][] = [
  [
    /total of (\d+) excessive sectors \(\d+% of the total (\d+)/,
    'derived__memory_l2_theoretical_sectors_global_excessive',
    'memory_l2_theoretical_sectors_global',
  ],
  [
    /total of (\d+) excessive wavefronts \(\d+% of the total (\d+)/,
    'derived__memory_l1_wavefronts_shared_excessive',
    'memory_l1_wavefronts_shared',
  ],
  [/results in (\d+) bank conflicts/, 'l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum'],
  [/[Ll]ocal memory accounts for ([\d.]+)% of all sectors/, 'advice: local memory share'],
  [
    /stalled waiting for a scoreboard dependency on a L1TEX.*?represents about ([\d.]+)%/,
    'advice: long scoreboard share',
  ],
  [
    /stalled waiting for sibling warps at a CTA barrier.*?represents about ([\d.]+)%/,
    'advice: barrier share',
  ],
];

export class Report {
  readonly metrics: { name: string; unit: string }[] = [];
  readonly launches: ReportLaunch[] = [];
  readonly #indexes = new Map<string, number>();
  readonly #units = new Map<string, ReturnType<typeof baseUnit>>();
  readonly intern = interner();

  addLaunch(kernel: string, facts: Partial<ReportLaunch> = {}): ReportLaunch {
    const launch = {
      id: null,
      kernel: this.intern(kernel.trim()),
      grid: null,
      block: null,
      gpu: null,
      capability: null,
      invocations: 1,
      values: [],
      source: null,
      ...facts,
    };
    this.launches.push(launch);
    return launch;
  }

  put(launch: ReportLaunch, name: string, unit: string, value: number): void {
    const index =
      this.#indexes.get(name) ?? this.metrics.push({ name: this.intern(name), unit }) - 1;
    if (index === this.#indexes.size) this.#indexes.set(this.intern(name), index);
    while (launch.values.length < index) launch.values.push(Number.NaN);
    launch.values[index] = value;
  }

  /** Records a metric as printed. Units are scaled row by row, so each value has its own. */
  set(
    launch: ReportLaunch,
    name: string,
    printedUnit: string,
    text: string | undefined,
    numbers: NumberReader,
  ): void {
    if (!name || !text) return;
    if (name === 'device__attribute_display_name' || name === 'Device Name')
      launch.gpu = this.intern(text.trim());
    const { unit, scale } = remember(this.#units, printedUnit, () =>
      baseUnit(detached(printedUnit)),
    );
    const value = numbers.read(text, scale === 1 && COUNT_UNITS.test(unit));
    // The details page has two metrics of this name.
    const key = name === 'Memory Throughput' && unit !== '%' ? 'Memory Throughput (rate)' : name;
    if (value !== null)
      this.put(launch, key, unit, scale === 1 ? value : Number((value * scale).toPrecision(14)));
  }

  readAdvice(launch: ReportLaunch, text: string): void {
    for (const [pattern, ...names] of ADVICE) {
      for (const [i, figure] of (pattern.exec(text.slice(0, 4000))?.slice(1) ?? []).entries())
        this.put(launch, names[i]!, '', Number(figure));
    }
  }
}

/** Reads the lines of one table. It returns false for a line that is not whole. */
export type TableReader = (line: string, ended: boolean) => boolean;
