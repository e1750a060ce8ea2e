/** Turns a function's parameters into arguments, and collects the tensors and shape keys that they imply. */
import type { Dtype } from '../../core/dtypes.ts';
import { type Declared, findStruct } from '../../formats/cuda/functions.ts';
import { elementOf } from '../../formats/cuda/layout.ts';
import { roleOf, type Usage } from './usage.ts';

const RESERVED =
  /^(in|var|let|new|function|arguments|eval|yield|await|with|package|interface|of|export|import|super|typeof|null|finally|Math|texture)$/;
const [MAX_NESTING, MAX_ELEMENTS] = [8, 64];

export const local = (name: string): string => (RESERVED.test(name) ? `${name}_` : name);

export interface GuessedTensor {
  role: 'in' | 'out' | 'inout';
  dtype: Dtype;
  /** Elements in each of the pointer's own, as 4 for `float4`. */
  width: number;
  /** In elements, where the file says. */
  size?: string;
}

/** What is known of one function's parameters beyond their types. */
export interface Hints {
  /** Template parameters' values. */
  types: Map<string, string>;
  usages: Map<string, Usage>;
  /** Pointers that the host reads, such as `*alpha`. */
  onHost?: Set<string>;
  /** The type that a kernel fetches from its textures. */
  texel?: string;
}

/** Thrown for a parameter that no declaration can give. */
export class Undeclarable extends Error {}

export class Parameters {
  readonly tensors = new Map<string, GuessedTensor>();
  readonly keys = new Set<string>();
  /** Values that had to be made up, by name. */
  readonly madeUp = new Set<string>();
  usesTextures = false;

  constructor(
    readonly text: string,
    readonly aliases: Map<string, string>,
  ) {}

  resolve(type: string, { types }: Pick<Hints, 'types'>, depth = 0): string {
    return type.replace(/[A-Za-z_]\w*/g, (word) => {
      const meaning = types.get(word) ?? this.aliases.get(word);
      return meaning && meaning !== word && depth < MAX_NESTING
        ? this.resolve(meaning, { types }, depth + 1)
        : word;
    });
  }

  key(name: string): string {
    this.keys.add(name);
    return local(name);
  }

  #tensor(name: string, type: string, role: GuessedTensor['role'], dtype: Dtype): void {
    const width = Number(/[a-z6]([234])\b(?<!32|64)/.exec(type)?.[1] ?? 1);
    if (!this.tensors.has(name) || role !== 'in')
      this.tensors.set(name, { ...this.tensors.get(name), role, dtype, width });
  }

  argument({ name, type: written, extents }: Declared, hints: Hints, depth = 0): string {
    const type = this.resolve(written, hints);
    const dtype = elementOf(type);
    const levels = type.split('*').length - 1 + (depth === 0 ? Math.min(extents.length, 1) : 0);
    if (/\bcudaTextureObject_t\b/.test(type) && !levels) {
      this.usesTextures = true;
      this.#tensor(name, hints.texel ?? 'float', 'in', elementOf(hints.texel ?? 'float') ?? 'f32');
      const { width } = this.tensors.get(name)!;
      this.tensors.get(name)!.size =
        `${width === 1 ? '' : `${width} * `}${this.key('texWidth')} * ${this.key('texHeight')}`;
      return `texture({ tensor: '${name}', width: texWidth, height: texHeight${width === 1 ? '' : `, channels: ${width}`} })`;
    }
    if (levels) {
      if (levels > 1 || !(dtype || /\bvoid\b/.test(type)))
        throw new Undeclarable(`${name}, a ${written}`);
      if (hints.onHost?.has(name)) return this.#scalar(name, 'f32');
      const fallback = [...hints.types.values()].map(elementOf).find(Boolean) ?? 'f32';
      this.#tensor(
        name,
        type,
        roleOf(name, /\bconst\b[^*]*(\*|$)/.test(type.split('*')[0]!), hints.usages.get(name)),
        dtype ?? fallback,
      );
      return `'${name}'`;
    }
    const vector = /\b(dim|u?int|float|double)([234])\b/.exec(type);
    const struct = type
      .replace(/<.*>|\bconst\b|&/g, '')
      .trim()
      .split(/\W+/)
      .at(-1)!;
    const members = vector || dtype || depth >= MAX_NESTING ? null : findStruct(this.text, struct);
    if (
      !vector &&
      !dtype &&
      !members &&
      !new RegExp(`\\benum\\s+(class\\s+)?${struct}\\b`).test(this.text)
    )
      throw new Undeclarable(`${name}, a ${written}`);
    if (vector) this.madeUp.add(name);
    const fields = vector
      ? [...'xyzw'].slice(0, Number(vector[2])).map((axis) => `${axis}: 1`)
      : members?.map((member) => `${member.name}: ${this.argument(member, hints, depth + 1)}`);
    const one = fields
      ? `{ ${fields.join(', ')} }`
      : this.#scalar(name, extents.length ? 'f32' : dtype);
    return extents.reduceRight(
      (inner, extent) =>
        `[${Array(Math.min(Number(this.resolve(extent, hints)) || 1, MAX_ELEMENTS))
          .fill(inner)
          .join(', ')}]`,
      one,
    );
  }

  #scalar(name: string, dtype: Dtype | undefined): string {
    if (dtype && /^[iu]/.test(dtype)) return this.key(name);
    this.madeUp.add(name);
    return dtype === 'bool'
      ? 'false'
      : !dtype || /beta/i.test(name)
        ? '0'
        : /eps/i.test(name)
          ? '1e-5'
          : '1';
  }
}
