import { bytesOf, DTYPES, type Dtype, decode, encode, integerRange } from '../core/dtypes.ts';
import { fail } from '../core/errors.ts';
import { roundUp } from '../core/numbers.ts';
import {
  type Launch,
  type Leaf,
  leavesOf,
  type TensorMapSpec,
  type TextureSpec,
} from '../core/plan.ts';
import { countOf, type TensorType } from '../core/tensors.ts';
import type { Entry, Signature, Slot } from './compile/probe.ts';
import { whyNoTexture } from './textures.ts';

/** A launch's arguments in the kernel's own layout, with holes where addresses go. */
export interface PackedArguments {
  bytes: Uint8Array;
  /** Where each parameter starts in `bytes`. */
  offsets: number[];
  pointers: { at: number; tensor: string; byteOffset: number; readOnly: boolean }[];
  maps: { at: number; map: TensorMapSpec }[];
  textures: { at: number; spec: TextureSpec }[];
  /** For a launcher: where its stream goes, and pointers to values that lie in `bytes` themselves. */
  streams: number[];
  values: { at: number; valueAt: number }[];
}

const TENSOR_MAP_BYTES = 128;

/** What the compiler must describe for this launch. */
export function entryOf(launch: Pick<Launch, 'kernel' | 'args'>): Entry {
  const fields = launch.args.flatMap((argument, parameter) =>
    leavesOf(argument).flatMap(({ path }) => (path.startsWith('.') ? [{ parameter, path }] : [])),
  );
  return { kernel: launch.kernel, fields };
}

const isPointer = ({ kind }: Slot) => kind === 'pointer' || kind === 'const-pointer';

function describe(slot: Slot): string {
  if (isPointer(slot)) return slot.dtype ? `a pointer to ${slot.dtype}` : 'a pointer';
  return slot.kind === 'boolean' ? 'a bool' : (slot.dtype ?? `a struct of ${slot.bytes} bytes`);
}

/** Bytes point at anything, and an integer type may carry another or a small float of its size. */
function canPointAt(pointee: Dtype | null, dtype: Dtype): boolean {
  if (!pointee || pointee === 'u8' || pointee === 'i8') return true;
  if (DTYPES[pointee].code === DTYPES[dtype].code) return true;
  const carried = !DTYPES[dtype].float || bytesOf(dtype) <= 2;
  return !DTYPES[pointee].float && carried && bytesOf(pointee) === bytesOf(dtype);
}

/** A scalar's bytes, or why it does not fit. */
function packScalar(value: number | bigint | boolean, slot: Slot): Uint8Array | string {
  const { dtype } = slot;
  if (slot.kind === 'boolean') {
    return [0, 1].includes(Number(value)) ? Uint8Array.of(Number(value)) : `${value} is not a bool`;
  }
  if (slot.kind !== 'scalar' || !dtype) return `the plan gives the number ${value}`;
  if (DTYPES[dtype].float) {
    if (Number.isNaN(value)) return 'the plan gives NaN';
    const bytes = encode(dtype, [Number(value)]);
    const overflows = Number.isFinite(Number(value)) && !Number.isFinite(decode(dtype, bytes)[0]);
    return overflows ? `${value} overflows it` : bytes;
  }
  if (typeof value === 'number' && !Number.isInteger(value))
    return `${value} is not a whole number`;
  const [low, high] = integerRange(dtype);
  const whole = BigInt(value);
  if (whole < low || whole > high) return `${value} overflows it (${low} to ${high})`;
  if (typeof value === 'number' && !Number.isSafeInteger(value))
    return `${value} is inexact: pass a bigint`;
  return new Uint8Array(BigInt64Array.of(whole).buffer, 0, slot.bytes);
}

/** The first bytes of a struct that no given member or padding explains; null if there are none. */
function firstGap(members: Slot[], whole: Slot): number | null {
  let end = 0;
  for (const { offset, bytes, alignment } of members.toSorted((a, b) => a.offset - b.offset)) {
    const padding = offset % whole.alignment === 0 ? whole.alignment : alignment;
    if (offset > roundUp(end, padding)) return end;
    end = Math.max(end, offset + bytes);
  }
  return roundUp(end, whole.alignment) < whole.bytes ? end : null;
}

/**
 * Packs by the kernel's real parameter types, and refuses what does not fit them.
 * `allNames` gives the parameters' names for messages, and is called only on failure.
 */
export function packArguments(
  launch: Launch,
  signature: Signature,
  tensors: Readonly<Record<string, TensorType>>,
  allNames: () => string[],
  host = false,
): PackedArguments {
  const isGiven = (_: unknown, i: number) => signature.parameters[i]?.kind !== 'stream';
  const parameters = signature.parameters.filter(isGiven);
  const names = () => allNames().filter(isGiven);
  const fix = `Correct \`args\`${host ? '' : ' in the plan'}, or the signature of ${launch.kernel}.`;
  if (launch.args.length !== parameters.length) {
    const list = parameters.map((slot, i) => names()[i] || describe(slot)).join(', ');
    const message = `${launch.kernel} takes ${parameters.length} arguments (${list}), but the plan gives ${launch.args.length}.`;
    fail('bad-argument', message, fix);
  }
  let size = 0;
  const allOffsets = signature.parameters.map(({ bytes, alignment }) => {
    size =
      roundUp(size, Math.max(alignment, bytes >= TENSOR_MAP_BYTES ? TENSOR_MAP_BYTES : 1)) + bytes;
    return size - bytes;
  });
  const offsets = allOffsets.filter(isGiven);
  const valuesAt = roundUp(size, 8);
  const packed: PackedArguments = {
    bytes: new Uint8Array(
      host ? valuesAt + 8 * launch.args.flatMap((argument) => leavesOf(argument)).length : size,
    ),
    offsets: allOffsets,
    pointers: [],
    maps: [],
    textures: [],
    streams: allOffsets.filter((at, i) => !isGiven(at, i)),
    values: [],
  };

  /** Returns why the leaf does not fit the slot, if it does not. */
  const place = (leaf: Leaf, slot: Slot, at: number): string | undefined => {
    if (leaf.kind === 'null')
      return isPointer(slot) || slot.bytes === TENSOR_MAP_BYTES ? undefined : 'the plan gives null';
    if (leaf.kind === 'tensorMap') {
      packed.maps.push({ at, map: leaf.map });
      return slot.bytes === TENSOR_MAP_BYTES ? undefined : 'the plan gives a tensor map';
    }
    if (leaf.kind === 'texture') {
      packed.textures.push({ at, spec: leaf.map });
      return slot.dtype === 'u64' && slot.kind === 'scalar'
        ? whyNoTexture(leaf.map, tensors[leaf.map.tensor]!)
        : 'the plan gives a texture';
    }
    if (leaf.kind === 'scalar' && host && isPointer(slot) && slot.dtype) {
      const valueAt = valuesAt + 8 * packed.values.length;
      packed.values.push({ at, valueAt });
      return place(leaf, { ...slot, kind: 'scalar', bytes: bytesOf(slot.dtype) }, valueAt);
    }
    if (leaf.kind === 'scalar') {
      const bytes = packScalar(leaf.value, slot);
      if (typeof bytes === 'string') return bytes;
      packed.bytes.set(bytes, at);
      return undefined;
    }
    const { tensor, offset } = leaf;
    const type = tensors[tensor]!;
    if (!isPointer(slot)) return `the plan gives the tensor ${tensor}`;
    if (!canPointAt(slot.dtype, type.dtype)) return `the tensor ${tensor} holds ${type.dtype}`;
    if (!Number.isInteger(offset) || offset < 0 || offset > countOf(type)) {
      return `the offset ${offset} is outside the tensor ${tensor}`;
    }
    const readOnly = slot.kind === 'const-pointer';
    packed.pointers.push({ at, tensor, byteOffset: offset * bytesOf(type.dtype), readOnly });
    return undefined;
  };

  const fields = signature.fields.values();
  for (const [index, parameter] of parameters.entries()) {
    const refuse = (path: string, slot: Slot, problem: string) => {
      const name = names()[index] ? ` (${names()[index]}${path})` : path && ` (${path})`;
      const message = `Parameter ${index + 1}${name} of ${launch.kernel} is ${describe(slot)}, but ${problem}.`;
      fail('bad-argument', message, fix);
    };
    const members: Slot[] = [];
    for (const { path, leaf } of leavesOf(launch.args[index]!)) {
      if (path.startsWith('['))
        refuse('', parameter, 'the plan gives a list; name the fields, as in { x: 1, y: 2 }');
      const slot: Slot = path ? fields.next().value! : parameter;
      const problem = place(leaf, slot, offsets[index]! + slot.offset);
      if (problem) refuse(path, slot, problem);
      members.push(slot);
    }
    const gap = parameter.bytes > 1 ? firstGap(members, parameter) : null;
    if (gap !== null) refuse('', parameter, `the plan sets no field at its byte ${gap}`);
  }
  return packed;
}
