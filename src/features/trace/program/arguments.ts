/** Makes sense of a foreign launch's raw parameters, with its demangled name and what its source says. */

import { groupBy, remember } from '../../../core/collections.ts';
import { bytesOf, type Dtype, decode, viewAs } from '../../../core/dtypes.ts';
import type { Capture } from '../../../formats/cuda/captures.ts';
import { type Declared, isOnlyStoredTo, splitDemangled } from '../../../formats/cuda/functions.ts';
import { elementOf, type Layout, layoutOf } from '../../../formats/cuda/layout.ts';
import type { TraceBuffer, TraceScalar } from '../../../runtime/recording/model.ts';

export interface RawArguments {
  /** Each parameter's bytes, in hexadecimal. */
  parameters: string[];
  pointers: [parameter: number, byte: number, allocation: number, offset: number][];
  allocations: [base: number, bytes: number, variable: string, unwritten: boolean][];
  /** From the SYCL tracer, which knows pointers from values and no more. */
  types?: string[];
  /** The tracer has made each of these a plain pointer, followed by zeros. */
  maps?: TensorMap[];
}

/** Its lists run innermost first, as the driver takes them. `dtype` is the driver's number. */
interface TensorMap {
  parameter: number;
  byte: number;
  dtype: number;
  extents: number[];
  strides: number[];
  box: number[];
}

const MAP_BYTES = 128;
/** Maps of integers also carry 8-bit floats and other types that the driver does not know. */
const MAP_DTYPES: Record<number, Dtype> = {
  3: 'i32',
  5: 'i64',
  6: 'f16',
  7: 'f32',
  8: 'f64',
  9: 'bf16',
  10: 'f32',
  11: 'f32',
  12: 'f32',
};

/** One kernel of a launch. A graph has several, whose parameters follow each other. */
export interface Callee {
  demangled: string;
  naming: Naming;
  parameters: number;
  /** Tells its arguments from those of a graph's other kernels. */
  prefix: string;
}

/** What the source says of a launch. */
export interface Naming {
  /** A CUDA kernel's own, and the host's variable that is given to each. */
  parameters?: Declared[];
  variables?: (string | undefined)[];
  /** The kernel's code. */
  body?: string;
  /** Where its structs are defined. */
  text?: string;
  /** A SYCL lambda's, each with the parameter that it passes it on to. */
  captures?: (Capture & { parameter?: Declared })[];
}

const TYPES: [RegExp, Dtype][] = [
  [/^float[1-4]?$/, 'f32'],
  [/^double[1-4]?$/, 'f64'],
  [/^(__half2?|c10::Half|cutlass::half_t|kw::f16)$/, 'f16'],
  [/^(__nv_bfloat162?|c10::BFloat16|cutlass::bfloat16_t|kw::bf16)$/, 'bf16'],
  [/^(__nv_fp8_e4m3|c10::Float8_e4m3fn|kw::e4m3)$/, 'e4m3'],
  [/^int[1-4]?$/, 'i32'],
  [/^(unsigned int|uint[1-4])$/, 'u32'],
  [/^long( long)?$/, 'i64'],
  [/^unsigned long( long)?$/, 'u64'],
  [/^short$/, 'i16'],
  [/^unsigned short$/, 'u16'],
  [/^(signed )?char$/, 'i8'],
  [/^(unsigned char|bool)$/, 'u8'],
];

function typeOf(text: string) {
  const bare = text.replace(/\b(const|volatile|restrict)\b/g, '').trim();
  const pointer = bare.endsWith('*');
  const name = (pointer ? bare.slice(0, -1) : bare).trim();
  const dtype = TYPES.find(([pattern]) => pattern.test(name))?.[1] ?? null;
  return { text, pointer, dtype, readOnly: /\bconst\s*\*[^*]*$/.test(text) };
}

type Type = ReturnType<typeof typeOf>;

/** Of a type as people write it. */
const writtenType = (text: string): Type => ({
  text,
  pointer: text.includes('*'),
  dtype: (!/\*.*\*/.test(text) && elementOf(text)) || null,
  readOnly: /^[^*]*\bconst\b[^*]*\*/.test(text),
});

const signatures = new Map<string, ReturnType<typeof splitSignature>>();

function splitSignature(demangled: string) {
  const { kernel, parameters } = splitDemangled(demangled);
  return { kernel, types: parameters.map(typeOf) };
}

/** The kernel's name without its parameter list, and the parameters' types where it has them. */
export const signatureOf = (demangled: string) =>
  remember(signatures, demangled, () => splitSignature(demangled));

/** Whether a word lies where x86-64 Linux maps the heap, libraries and the stack. */
const isHostAddress = (bytes: Buffer, at: number): boolean =>
  bytes.readUInt16LE(at + 6) === 0 && bytes[at + 5]! >= 0x55 && bytes[at + 5]! <= 0x7f;

export function scalarText(dtype: Dtype, bytes: Uint8Array): string {
  return String(dtype.endsWith('64') ? viewAs(dtype, bytes)[0] : decode(dtype, bytes)[0]);
}

/** A parameter, or a member of one. */
interface Part {
  name: string;
  variable?: string;
  type?: Type;
  parameter: number;
  offset: number;
  bytes: Buffer;
}

interface CalleePart extends Part {
  callee: Callee;
}

const stores = new WeakMap<Naming, Map<string, boolean>>();
const layouts = new WeakMap<Naming, Map<string, Layout | null>>();

/** Captures name the arguments of their kind only if they are as many: a compiler drops unused ones. */
function nameCaptures(parts: Part[], captures: NonNullable<Naming['captures']>): void {
  const kinds = (...wanted: string[]) => captures.filter(({ kind }) => wanted.includes(kind));
  const name = (own: Part[], ...choices: (typeof captures)[]) => {
    const fitting = choices.find(({ length }) => length === own.length) ?? [];
    for (const [i, { name: variable, type, parameter }] of fitting.entries()) {
      const part = own[i]!;
      const { dtype, readOnly } = writtenType(parameter?.type ?? type);
      Object.assign(part, { name: parameter?.name || variable, variable });
      part.type = { ...part.type!, dtype, readOnly: part.type!.readOnly || readOnly };
    }
  };
  name(
    parts.filter(({ type }) => type!.pointer),
    kinds('pointer'),
  );
  name(
    parts.filter(({ type }) => !type!.pointer),
    kinds('value'),
    kinds('value', 'constant'),
  );
}

function partsOf(demangled: string, raw: RawArguments, naming: Naming): Part[] {
  const ifAll = <T>(list: T[] | undefined) => (list?.length === raw.parameters.length ? list : []);
  const [declared, variables] = [ifAll(naming.parameters), ifAll(naming.variables)];
  const types = ifAll(raw.types?.map(typeOf) ?? signatureOf(demangled).types);
  const parts = raw.parameters.flatMap((hex, parameter): Part | Part[] => {
    const own = declared[parameter];
    const type =
      types[parameter] ?? (own && writtenType(own.type + (own.extents.length ? '*' : '')));
    const [name, bytes] = [own?.name || `arg${parameter}`, Buffer.from(hex, 'hex')];
    if (type?.text === 'kw_cpu::Unnamed') return [];
    const isPlain = !type || type.pointer || (type.dtype && bytesOf(type.dtype) === bytes.length);
    const layout =
      !isPlain &&
      naming.text &&
      remember(
        remember(layouts, naming, () => new Map()),
        type.text,
        () => layoutOf({ type: type.text, extents: [] }, naming.text!),
      );
    if (!layout || layout.bytes !== bytes.length)
      return { name, variable: variables[parameter], type, parameter, offset: 0, bytes };
    return (layout as Layout).members.map(({ path, offset, ...member }) => ({
      name: name + path,
      type: { ...writtenType(member.type), ...(member.dtype && { dtype: member.dtype }) },
      parameter,
      offset,
      bytes: bytes.subarray(offset, offset + member.bytes),
    }));
  });
  if (naming.captures) nameCaptures(parts, naming.captures);
  return parts;
}

function partsOfAll(callees: Callee[], raw: RawArguments): CalleePart[] {
  let end = 0;
  return callees.flatMap((callee) => {
    const first = end;
    end += callee.parameters;
    const own = { ...raw, parameters: raw.parameters.slice(first, end) };
    return partsOf(callee.demangled, own, callee.naming).map((part) => ({
      ...part,
      parameter: first + part.parameter,
      callee,
    }));
  });
}

const nameOf = ({ callee, name, bytes }: CalleePart, at = 0, width = bytes.length): string =>
  callee.prefix + (bytes.length > width ? `${name}+${at}` : name);

const isStoredTo = ({ name, callee: { naming } }: CalleePart): boolean =>
  remember(
    remember(stores, naming, () => new Map()),
    name,
    () => isOnlyStoredTo(name, naming.body ?? ''),
  );

/** There is one buffer for each allocation, in their order, named after the first pointer into it. */
export function describeArguments(callees: Callee[], raw: RawArguments) {
  const parts = partsOfAll(callees, raw);
  const ofParameter = groupBy(parts, ({ parameter }) => parameter);
  const pointers = raw.pointers.map(([parameter, byte, allocation, offset]) => {
    const part = ofParameter.get(parameter)!.findLast((one) => one.offset <= byte)!;
    const at = byte - part.offset;
    const map = raw.maps?.find((one) => one.parameter === parameter && one.byte === byte);
    const name = nameOf(part, at, map ? MAP_BYTES : 8);
    const type = map
      ? { dtype: MAP_DTYPES[map.dtype] ?? null, readOnly: false }
      : part.type?.pointer
        ? part.type
        : undefined;
    return { part, at, name, allocation, offset, map, type };
  });
  const ofPart = groupBy(pointers, ({ part }) => part);
  const ofAllocation = groupBy(pointers, ({ allocation }) => allocation);
  const scalars: TraceScalar[] = [];
  const unseen: string[] = [];
  for (const part of parts) {
    const { bytes, type } = part;
    const [name, own] = [nameOf(part), ofPart.get(part) ?? []];
    for (const { name: pointer, offset, map } of own) {
      if (offset) scalars.push({ name: `${pointer} offset`, value: String(offset) });
      for (const list of map ? (['extents', 'strides', 'box'] as const) : [])
        scalars.push({ name: `${pointer} ${list}`, value: `[${map![list].join(', ')}]` });
    }
    if (type?.pointer || (own.length && bytes.length === (own[0]!.map ? MAP_BYTES : 8))) {
      if (own.length) continue;
      if (bytes.some(Boolean)) unseen.push('pointers that lead to no device allocation');
      else scalars.push({ name, value: 'null' });
    } else if (type?.dtype && bytesOf(type.dtype) === bytes.length) {
      scalars.push({ name, value: scalarText(type.dtype, bytes), dtype: type.dtype });
    } else {
      for (let at = 0; at + 8 <= bytes.length; at += 8)
        if (isHostAddress(bytes, at)) bytes.fill(0, at, at + 8);
      for (const { at } of own) bytes.fill(0, at, at + 8);
      scalars.push({ name, value: bytes.toString('hex'), opaque: bytes.length !== 4 });
    }
  }
  const mapped = new Set(pointers.flatMap(({ part, map }) => (map ? part.callee : [])));
  if (parts.some(({ bytes, callee }) => bytes.length >= MAP_BYTES && !mapped.has(callee)))
    unseen.push('large structs, whose tensor maps may hide pointers');
  if (!raw.allocations.length) unseen.push('launches in which no buffer was found');

  const buffers = raw.allocations.map(
    ([base, bytes, allocated, unwritten], index): Omit<TraceBuffer, 'before' | 'after'> => {
      const into = ofAllocation.get(index)!;
      const { part, name, type } = into[0]!;
      const uniform = into.every(
        (other) =>
          other.type?.dtype === type?.dtype || (!other.type && other.part.callee !== part.callee),
      );
      // A graph's later kernels read what the first one left.
      const first = into.filter((other) => other.part.callee === part.callee);
      const variable = (type && part.variable) || allocated;
      return {
        name,
        ...(variable && { variable }),
        address: `0x${base.toString(16)}`,
        dtype: type?.dtype && uniform && bytes % bytesOf(type.dtype) === 0 ? type.dtype : null,
        bytes,
        read:
          first.some((other) => other.part.type?.readOnly) ||
          (unwritten || first.every((other) => !other.map && isStoredTo(other.part))
            ? false
            : null),
        ...(!type && part.bytes.length > 8 && { kind: 'guessed' }),
      };
    },
  );
  return { scalars, buffers, unseen };
}
