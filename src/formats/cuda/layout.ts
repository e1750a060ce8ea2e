/** What a C++ type holds, and where each of its members lies. */
import { bytesOf, type Dtype } from '../../core/dtypes.ts';
import { type Declared, findStruct } from './functions.ts';

const ELEMENTS: [RegExp, Dtype][] = [
  [/\bdouble[234]?\b/, 'f64'],
  [/\b(__)?(nv_)?bfloat162?\b|\bbf16\b/i, 'bf16'],
  [/\b(__)?half2?\b|\bf16\b/i, 'f16'],
  [/e4m3/, 'e4m3'],
  [/e5m2/, 'e5m2'],
  [/\bfloat[234]?\b|\bf32\b/, 'f32'],
  [/\b(uint64_t|size_t|u64|unsigned long)\b/, 'u64'],
  [/\b(int64_t|ptrdiff_t|i64|long)\b/, 'i64'],
  [/\b(uint16_t|u16|unsigned short)\b/, 'u16'],
  [/\b(int16_t|short)\b/, 'i16'],
  [/\bbool\b/, 'bool'],
  [/\b(uint8_t|u8|unsigned char|uchar[234]?)\b/, 'u8'],
  [/\b(int8_t|char[234]?)\b/, 'i8'],
  [/\b(uint32_t|u32|unsigned|uint[234]?)\b/, 'u32'],
  [/\b(int32_t|int[234]?)\b/, 'i32'],
];

export const elementOf = (type: string): Dtype | undefined =>
  ELEMENTS.find(([pattern]) => pattern.test(type.replace(/<.*>/, '')))?.[1];

/** A pointer or a number. `path` is C++ member access: empty, `.rows` or `.size[1]`. */
export interface Member {
  path: string;
  offset: number;
  bytes: number;
  type: string;
  /** Null for a pointer. */
  dtype: Dtype | null;
}

export interface Layout {
  members: Member[];
  bytes: number;
  alignment: number;
}

const [MAX_NESTING, MAX_MEMBERS] = [8, 256];
const VECTOR = /^(dim|u?(?:char|short|int|long|longlong)|float|double)([1-4])$/;

const roundUp = (bytes: number, to: number) => Math.ceil(bytes / to) * to;

function joined(parts: [path: string, Layout | null][], least = 1): Layout | null {
  const whole: Layout = { members: [], bytes: 0, alignment: least };
  for (const [path, part] of parts) {
    if (!part || whole.members.length > MAX_MEMBERS) return null;
    const start = roundUp(whole.bytes, part.alignment);
    for (const one of part.members)
      whole.members.push({ ...one, path: path + one.path, offset: start + one.offset });
    whole.bytes = start + part.bytes;
    whole.alignment = Math.max(whole.alignment, part.alignment);
  }
  return { ...whole, bytes: roundUp(whole.bytes, whole.alignment) };
}

function single(type: string, dtype: Dtype | null): Layout {
  const bytes = dtype ? bytesOf(dtype) : 8;
  return { members: [{ path: '', offset: 0, bytes, type, dtype }], bytes, alignment: bytes };
}

/**
 * By natural alignment, from the definitions in `text`. It is null for what it cannot follow. It
 * knows nothing of base classes, unions and packing, so hold its size against the real one.
 */
export function layoutOf(
  { type, extents }: Pick<Declared, 'type' | 'extents'>,
  text: string,
  depth = 0,
): Layout | null {
  if (depth > MAX_NESTING) return null;
  const inner = (own: string, rest: string[] = []) =>
    layoutOf({ type: own, extents: rest }, text, depth + 1);
  if (extents.length) {
    const [count, element] = [Number(extents[0]), inner(type, extents.slice(1))];
    return count <= MAX_MEMBERS
      ? joined(Array.from({ length: count }, (_, i) => [`[${i}]`, element]))
      : null;
  }
  const bare = type.replace(/\b(const|volatile|struct|enum)\b|\w*::/g, '').trim();
  if (bare.endsWith('*')) return single(type, null);
  if (!/^[\w ]+$/.test(bare)) return null;
  const [, kind, count] = VECTOR.exec(bare) ?? [];
  if (kind) {
    const element = inner(
      kind === 'dim' ? 'unsigned' : kind.replace(/^u/, 'unsigned ').replace('longlong', 'long'),
    )!;
    const axes = [...'xyzw'].slice(0, Number(count));
    const alignment = axes.length === 3 ? 1 : Math.min(16, axes.length * element.bytes);
    return joined(
      axes.map((axis) => [`.${axis}`, element]),
      alignment,
    );
  }
  const members = findStruct(text, bare);
  if (members) return joined(members.map((one) => [`.${one.name}`, inner(one.type, one.extents)]));
  const alias = new RegExp(
    `\\btypedef\\s+([^;{}]+?)\\s*\\b${bare}\\s*;|\\busing\\s+${bare}\\s*=([^;]+);`,
  ).exec(text);
  if (alias) return inner(alias[1] ?? alias[2]!);
  const isEnum = new RegExp(`\\benum\\s+(class\\s+)?${bare}\\s*\\{`).test(text);
  const dtype = isEnum ? 'i32' : elementOf(bare);
  return dtype ? single(type, dtype) : null;
}
