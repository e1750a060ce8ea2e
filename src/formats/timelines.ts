/** Which kernel matters: total times from `nsys stats` and from PyTorch profiler traces. */
import { JSONParser } from '@streamparser/json';
import { remember } from '../core/collections.ts';
import { fail, KernelwrightError, messageOf } from '../core/errors.ts';
import { shortPath } from '../system/paths.ts';
import { delimiterOf, detached, readChunks, splitCsv } from './lines.ts';
import { baseUnit, type NumberReader } from './locale-numbers.ts';
import type { TableReader } from './ncu/report.ts';
import { spansOf } from './ncu/text.ts';

export interface KernelTotal {
  kernel: string;
  launches: number;
  totalUs: number;
  registers: number | null;
}

export class Totals {
  readonly byKernel = new Map<string, KernelTotal>();

  add(kernel: string, us: number, launches: number, registers: number | null): void {
    const name = this.byKernel.has(kernel) ? kernel : detached(kernel);
    const total = remember(this.byKernel, name, () => ({
      kernel: name,
      launches: 0,
      totalUs: 0,
      registers,
    }));
    total.launches += launches;
    total.totalUs += us;
  }
}

/** The kernel summary or the GPU trace, as CSV or as the default columns. Other reports are passed over. */
export function nsysReader(
  headerLine: string,
  totals: Totals,
  numbers: NumberReader,
): TableReader | undefined {
  if (
    !/Total Time.*Instances.*(Name|Operation)|Duration.*GrdX.*Name/.test(headerLine.slice(0, 2000))
  )
    return undefined;
  const delimiter = delimiterOf(headerLine);
  const aligned = !headerLine.includes(delimiter);
  let split = (line: string) => splitCsv(line, delimiter);
  let header = aligned ? [] : split(headerLine).fields;
  let over = false;
  return (line) => {
    if (aligned && !header.length) {
      const spans = spansOf(line);
      split = (text) => ({
        open: false,
        fields: spans.map(([from, to], i) =>
          text.slice(Math.max(0, from - 1), i === spans.length - 1 ? undefined : to),
        ),
      });
      header = split(headerLine).fields;
      return true;
    }
    const { fields, open } = split(line);
    const index = (pattern: RegExp) => header.findIndex((title) => pattern.test(title.trim()));
    const cell = (pattern: RegExp) => fields[index(pattern)]?.trim();
    // The next report begins with a banner, or a header of its own.
    over ||= /^\s*\*\* |^Processing \[|^"?(Time ?\(%\)|Start ?\()/.test(line);
    const isData =
      /^[\s"]*(\d|-?nan\b|n\/a\b)/i.test(line) || (!aligned && fields.length === header.length);
    if (over || !isData) return true;
    if (open || fields.length < header.length) return false;
    const TIME = /^(Total Time|Duration)/;
    const { scale } = baseUnit(/\((.*)\)/.exec(header[index(TIME)] ?? '')?.[1] ?? 'ns');
    const time = numbers.read(cell(TIME), scale === 1);
    const name = cell(/^(Name|Operation)$/);
    if (time === null) return false;
    if (!name || /^\[CUDA mem/.test(name) || cell(/^GrdX$/) === '') return true;
    totals.add(
      name,
      (time * scale) / 1e3,
      numbers.read(cell(/^Instances$/), true) ?? 1,
      numbers.read(cell(/^Reg\/Trd$/), true),
    );
    return true;
  };
}

const MAX_NESTING = 64;

/** Streams a Chrome trace. Its times are microseconds, whatever `displayTimeUnit` says. Returns whether it is whole. */
export async function readTorchTrace(
  path: string,
  isList: boolean,
  totals: Totals,
): Promise<boolean> {
  const parser = new JSONParser({ paths: [isList ? '$.*' : '$.traceEvents.*'], keepStack: false });
  let depth = 0;
  parser.onToken = ({ token }) => {
    // The first four token types are { } [ ].
    if (token < 4) depth += token % 2 ? -1 : 1;
    if (depth > MAX_NESTING)
      fail(
        'bad-file',
        `${shortPath(path)} is nested deeper than ${MAX_NESTING} levels.`,
        "Check that it is a profiler's trace.",
      );
  };
  parser.onValue = ({ value }) => {
    const { cat, name, dur, args } = (value ?? {}) as {
      cat?: unknown;
      name?: unknown;
      dur?: unknown;
      args?: Record<string, unknown>;
    };
    if (
      String(cat).toLowerCase() !== 'kernel' ||
      typeof name !== 'string' ||
      typeof dur !== 'number'
    )
      return;
    const registers = args?.['registers per thread'];
    totals.add(name, dur, 1, typeof registers === 'number' ? registers : null);
  };
  try {
    for await (const chunk of readChunks(path)) if (!parser.isEnded) parser.write(chunk);
  } catch (error) {
    if (error instanceof KernelwrightError) throw error;
    if (!totals.byKernel.size)
      fail(
        'bad-file',
        `${shortPath(path)} is not valid JSON: ${messageOf(error).slice(0, 100)}`,
        'Export the trace again.',
      );
  }
  return depth === 0;
}
