/** Makes sense of a foreign launch's raw parameters, with the types in its demangled name. */

import { remember } from '../../../core/collections.ts';
import { bytesOf, type Dtype, decode, viewAs } from '../../../core/dtypes.ts';
import { splitDemangled } from '../../../formats/cuda/functions.ts';
import type { TraceBuffer, TraceScalar } from '../../../runtime/recording/model.ts';

export interface RawArguments {
  /** Each parameter's bytes, in hexadecimal. */
  parameters: string[];
  pointers: [parameter: number, byte: number, allocation: number, offset: number][];
  allocations: [base: number, bytes: number][];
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
  return { pointer, dtype, readOnly: /\bconst\s*\*[^*]*$/.test(text) };
}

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

function scalarText(dtype: Dtype, bytes: Uint8Array): string {
  return String(dtype.endsWith('64') ? viewAs(dtype, bytes)[0] : decode(dtype, bytes)[0]);
}

/** There is one buffer for each allocation, in their order, named after the first pointer into it. */
export function describeArguments(demangled: string, raw: RawArguments) {
  const declared = signatureOf(demangled).types;
  const types = declared.length === raw.parameters.length ? declared : [];
  const nameOf = (parameter: number, byte: number) =>
    raw.parameters[parameter]!.length > 16 ? `arg${parameter}+${byte}` : `arg${parameter}`;
  const scalars: TraceScalar[] = [];
  const unseen: string[] = [];
  for (const [i, hex] of raw.parameters.entries()) {
    const [name, bytes, type] = [`arg${i}`, Buffer.from(hex, 'hex'), types[i]];
    const own = raw.pointers.filter(([parameter]) => parameter === i);
    for (const [, byte, , offset] of own)
      if (offset) scalars.push({ name: `${nameOf(i, byte)} offset`, value: String(offset) });
    if (type?.pointer || (own.length && bytes.length === 8)) {
      if (own.length) continue;
      if (bytes.some(Boolean)) unseen.push('pointers that lead to no device allocation');
      else scalars.push({ name, value: 'null' });
    } else if (type?.dtype && bytesOf(type.dtype) === bytes.length) {
      scalars.push({ name, value: scalarText(type.dtype, bytes) });
    } else {
      for (let at = 0; at + 8 <= bytes.length; at += 8)
        if (isHostAddress(bytes, at)) bytes.fill(0, at, at + 8);
      for (const [, byte] of own) bytes.fill(0, byte, byte + 8);
      scalars.push({ name, value: bytes.toString('hex'), opaque: bytes.length !== 4 });
    }
  }
  if (raw.parameters.some((hex) => hex.length >= 2 * 128))
    unseen.push('large structs, whose tensor maps may hide pointers');
  if (!raw.allocations.length) unseen.push('launches in which no buffer was found');

  const buffers = raw.allocations.map(
    ([base, bytes], index): Omit<TraceBuffer, 'before' | 'after'> => {
      const into = raw.pointers.filter((pointer) => pointer[2] === index);
      const [parameter, byte] = into[0]!;
      const type = types[parameter]?.pointer ? types[parameter] : undefined;
      const uniform = into.every(([other]) => types[other]?.dtype === type?.dtype);
      return {
        name: nameOf(parameter, byte),
        address: `0x${base.toString(16)}`,
        dtype: type?.dtype && uniform && bytes % bytesOf(type.dtype) === 0 ? type.dtype : null,
        bytes,
        read: into.some(([other]) => types[other]?.readOnly) || null,
        ...(!type && raw.parameters[parameter]!.length > 16 && { kind: 'guessed' }),
      };
    },
  );
  return { scalars, buffers, unseen };
}
