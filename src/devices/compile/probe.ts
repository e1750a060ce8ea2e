import { type Dtype, dtypeOfCode } from '../../core/dtypes.ts';
import { range } from '../../core/numbers.ts';
import type { Knobs } from '../../core/operator.ts';
import { addressOf } from '../../formats/cuda/functions.ts';
import { packageFile } from '../../system/paths.ts';
import { includeLine, type Prepared } from './prepare.ts';

export const PROBE_HEADER = packageFile('src/devices/compile/probe.h');

/** The file name under which compilers report errors in the generated lines. */
export const PROBE_FILE = 'kernelwright-probe';

/** A kernel to build, and the members of its struct parameters that a plan sets. */
export interface Entry {
  kernel: string;
  fields: readonly { parameter: number; path: string }[];
}

const KINDS = ['opaque', 'scalar', 'boolean', 'pointer', 'const-pointer', 'stream'] as const;

/** The C++ type of a parameter or of a member of one. */
export interface Slot {
  kind: (typeof KINDS)[number];
  /** The scalar's or pointee's type; null for void, structs and integer vectors. */
  dtype: Dtype | null;
  bytes: number;
  alignment: number;
  /** Of a member, within its parameter. */
  offset: number;
}

export interface Signature {
  parameters: Slot[];
  /** One for each of the entry's fields. */
  fields: Slot[];
}

const SLOT_BYTES = 20;

/** In generated code, entry `i` takes the lines from `LINES_PER_ENTRY * (i + 1)`. */
export const LINES_PER_ENTRY = 10000;

/** Knobs act as `-D` defines, but come after the implicit headers, so that one called N or T breaks none. */
export const defineLines = (defines: Knobs): string[] =>
  Object.entries(defines).map(
    ([name, value]) => `#define ${name} ${typeof value === 'boolean' ? Number(value) : value}`,
  );

/**
 * A translation unit: the source, then constants that describe each entry. `extra` adds what one
 * compiler needs to emit or call the kernel. Each field has a line to itself, for error messages.
 */
export function probeUnit(
  { source, defines, lateDefines, aliases }: Prepared,
  entries: readonly Entry[],
  extra: (kernel: string, index: number) => string = () => '',
): string {
  const described = entries.flatMap(({ kernel, fields }, i) => {
    const data = (type: string, name: string) => `extern "C" { KW_KEEP ${type} ${name}_${i}`;
    const slots = fields.map(({ parameter, path }) => {
      const type = `kw_kernel_${i}::Parameter<${parameter}>`;
      const member = path.replace(/^\./, '');
      return `KW_SLOT((unsigned)KW_OFFSET(${type}, ${member}), decltype(((${type}*)0)->${member})),`;
    });
    return [
      `#line ${LINES_PER_ENTRY * (i + 1)} "${PROBE_FILE}"`,
      `using kw_kernel_${i} = kw_probe::Kernel<decltype(${addressOf(kernel)})>; ` +
        `${data(`kw_kernel_${i}::Parameters`, 'kw_parameters')} = kw_kernel_${i}::parameters(); } ` +
        `${extra(kernel, i)} ${data(`kw_probe::Table<${slots.length}>`, 'kw_fields')} = {${slots.length}, {`,
      ...slots,
      '}}; }',
    ];
  });
  return [
    ...aliases.map((name) => `#define ${name} kw_unused${name}`),
    includeLine(PROBE_HEADER),
    ...aliases.map((name) => `#undef ${name}`),
    ...defineLines(defines),
    includeLine(source),
    ...defineLines(lateDefines),
    ...described,
    '',
  ].join('\n');
}

/** `read` gives the first bytes of a constant in the compiled unit. */
export function readSignature(
  index: number,
  read: (symbol: string, bytes: number) => Buffer,
): Signature {
  const table = (symbol: string) => {
    const count = read(symbol, 4).readUInt32LE();
    const data = read(symbol, 4 + count * SLOT_BYTES);
    return range(count).map((i): Slot => {
      const word = (n: number) => data.readUInt32LE(4 + i * SLOT_BYTES + 4 * n);
      const dtype = dtypeOfCode(word(1)) ?? null;
      return { kind: KINDS[word(0)]!, dtype, bytes: word(2), alignment: word(3), offset: word(4) };
    });
  };
  return { parameters: table(`kw_parameters_${index}`), fields: table(`kw_fields_${index}`) };
}
