/** Makes sense of a foreign launch's raw parameters, with its demangled name and what its source says. */

import { remember } from '../../../core/collections.ts';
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

/** There is one buffer for each allocation, in their order, named after the first pointer into it. */
export function describeArguments(demangled: string, raw: RawArguments, naming: Naming) {
  const parts = partsOf(demangled, raw, naming);
  const pointers = raw.pointers.map(([parameter, byte, allocation, offset]) => {
    const own = parts.filter((part) => part.parameter === parameter);
    const part = own.findLast((one) => one.offset <= byte)!;
    const at = byte - part.offset;
    const name = part.bytes.length > 8 ? `${part.name}+${at}` : part.name;
    return { part, at, name, allocation, offset };
  });
  const scalars: TraceScalar[] = [];
  const unseen: string[] = [];
  for (const part of parts) {
    const { name, bytes, type } = part;
    const own = pointers.filter((pointer) => pointer.part === part);
    for (const { name: pointer, offset } of own)
      if (offset) scalars.push({ name: `${pointer} offset`, value: String(offset) });
    if (type?.pointer || (own.length && bytes.length === 8)) {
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
  if (parts.some(({ bytes }) => bytes.length >= 128))
    unseen.push('large structs, whose tensor maps may hide pointers');
  if (!raw.allocations.length) unseen.push('launches in which no buffer was found');

  const isStoredTo = (name: string) =>
    remember(
      remember(stores, naming, () => new Map()),
      name,
      () => isOnlyStoredTo(name, naming.body ?? ''),
    );
  const buffers = raw.allocations.map(
    ([base, bytes, allocated, unwritten], index): Omit<TraceBuffer, 'before' | 'after'> => {
      const into = pointers.filter(({ allocation }) => allocation === index);
      const { part, name } = into[0]!;
      const type = part.type?.pointer ? part.type : undefined;
      const uniform = into.every((other) => other.part.type?.dtype === type?.dtype);
      const variable = (type && part.variable) || allocated;
      return {
        name,
        ...(variable && { variable }),
        address: `0x${base.toString(16)}`,
        dtype: type?.dtype && uniform && bytes % bytesOf(type.dtype) === 0 ? type.dtype : null,
        bytes,
        read:
          into.some((other) => other.part.type?.readOnly) ||
          (unwritten || into.every((other) => isStoredTo(other.part.name)) ? false : null),
        ...(!type && part.bytes.length > 8 && { kind: 'guessed' }),
      };
    },
  );
  return { scalars, buffers, unseen };
}
