/** What `nvprof --metrics` and `--events` print, as text or CSV. It has no times. */
import { remember } from '../core/collections.ts';
import { delimiterOf, splitCsv } from './lines.ts';
import type { NumberReader } from './locale-numbers.ts';
import type { Report, ReportLaunch, TableReader } from './ncu/report.ts';

/** Nsight Compute's name for the same figure, and the factor to it. */
const EQUALS: Record<string, [name: string, unit: string, factor: number]> = {
  achieved_occupancy: ['Achieved Occupancy', '%', 100],
  warp_execution_efficiency: ['Avg. Active Threads Per Warp', '', 0.32],
  dram_read_bytes: ['dram__bytes_read.sum', 'byte', 1],
  dram_write_bytes: ['dram__bytes_write.sum', 'byte', 1],
};

export function nvprofMetricsReader(
  header: string,
  report: Report,
  numbers: NumberReader,
): TableReader | undefined {
  if (!/^(?=.*invocations)(?=.*(metric|event) name).*\bavg\b/i.test(header.slice(0, 300)))
    return undefined;
  const delimiter = delimiterOf(header);
  const split = (line: string) => splitCsv(line, delimiter).fields.map((cell) => cell.trim());
  const titles = header.includes(delimiter) ? split(header.toLowerCase()) : null;
  const launches = new Map<string, ReportLaunch>();
  let [device, kernel] = ['', ''];

  const put = (invocations: string, metric: string, average: string) => {
    const [, digits = '', unit = ''] =
      /^(?:\w+ \()?([\d.,]+(?:e[-+]?\d+)?)\)?(.*)$/.exec(average) ?? [];
    const [value, count] = [numbers.read(digits), numbers.read(invocations, true)];
    if (!kernel || !count) return true;
    const gpu = device.replace(/ \(\d+\)$/, '') || null;
    const launch = remember(launches, `${device}\0${kernel}`, () =>
      report.addLaunch(kernel, { gpu, invocations: count }),
    );
    if (value === null) return true;
    report.set(launch, metric, unit.trim(), digits, numbers);
    const [name, ownUnit, factor] = Object.hasOwn(EQUALS, metric) ? EQUALS[metric]! : [];
    if (name) report.put(launch, name, ownUnit!, Number((value * factor!).toPrecision(12)));
    return true;
  };

  return (line) => {
    if (titles) {
      const cells = split(line);
      const cell = (title: RegExp) => cells[titles.findIndex((own) => title.test(own))] ?? '';
      [device, kernel] = [cell(/^device$/), cell(/^kernel$/)];
      return put(cell(/^invocations$/), cell(/^(metric|event) name$/), cell(/^avg$/));
    }
    device = /^\s*Device "(.*)"/.exec(line)?.[1] ?? device;
    kernel = /^\s*Kernel: (.*)/.exec(line)?.[1] ?? kernel;
    const words = line
      .trim()
      .replace(/(\w+) (\(\d+\))/g, '$1\0$2')
      .split(/\s+/);
    const average = words.at(/total\s*$/i.test(header) ? -2 : -1)!.replace('\0', ' ');
    return words.length < 5 || put(words[0]!, words[1]!, average);
  };
}
