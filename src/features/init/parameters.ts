/** Turns a function's parameters into arguments, and collects the tensors and shape keys that they imply. */
import type { Dtype } from '../../core/dtypes.ts';
import { product, range, sum } from '../../core/numbers.ts';
import { type Declared, findStruct } from '../../formats/cuda/functions.ts';
import { elementOf } from '../../formats/cuda/layout.ts';
import { splitList } from '../../formats/cuda/tokens.ts';
import { roleOf, type Usage } from './usage.ts';

const RESERVED =
  /^(in|var|let|new|function|arguments|eval|yield|await|with|package|interface|of|export|import|super|typeof|null|finally|Math|texture)$/;
const [MAX_NESTING, MAX_ELEMENTS] = [8, 64];

/** PyTorch's views of a tensor, which kernels take by value. */
const VIEW = /\b(\w*PackedTensorAccessor\d*|TensorInfo)\s*<(.*)>/;
const TENSOR_INFO_AXES = 25;

const axesOf = (rank: number): string[] =>
  rank === 1 ? ['n'] : [...range(rank - 2).map((i) => `batch${i || ''}`), 'rows', 'columns'];

const lastWordOf = (type: string): string =>
  type
    .replace(/<.*>|\bconst\b|[&*]/g, '')
    .trim()
    .split(/\W+/)
    .at(-1)!;

export const local = (name: string): string => (RESERVED.test(name) ? `${name}_` : name);

export interface GuessedTensor {
  role: 'in' | 'out' | 'inout';
  dtype: Dtype;
  /** Elements in each of the pointer's own, as 4 for `float4`. */
  width: number;
  /** In elements, where the file says. */
  size?: string;
  /** Shape keys, where its type gives its rank. */
  axes?: string[];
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

  #tensor(name: string, type: string, role: GuessedTensor['role'], dtype: Dtype, count = 1): void {
    const width = count * Number(/[a-z6]([234])\b(?<!32|64)/.exec(type)?.[1] ?? 1);
    if (!this.tensors.has(name) || role !== 'in')
      this.tensors.set(name, { ...this.tensors.get(name), role, dtype, width });
  }

  #membersOf(type: string): Declared[] | null {
    return findStruct(this.text, lastWordOf(type));
  }

  /** For a complex number, or a struct of one kind of number: that kind, and how many it holds. */
  #record(type: string, hints: Hints): { dtype: Dtype; count: number } | undefined {
    if (/\bcu\w*Complex\b|\bcomplex\s*</.test(type))
      return { dtype: /double/i.test(type) ? 'f64' : 'f32', count: 2 };
    const members = (this.#membersOf(type) ?? []).map(({ type: own, extents }) => {
      const plain = this.resolve(own, hints);
      const count = product(extents.map((extent) => Number(this.resolve(extent, hints))));
      return { dtype: /\*|\d$/.test(plain) ? undefined : elementOf(plain), count };
    });
    const [dtype, count] = [members[0]?.dtype, sum(members.map((member) => member.count))];
    return dtype && count && members.every((member) => member.dtype === dtype)
      ? { dtype, count }
      : undefined;
  }

  #view(
    name: string,
    kind: string,
    [element = '', rank]: string[],
    hints: Hints,
  ): string | undefined {
    const [dtype, isInfo] = [elementOf(element), kind === 'TensorInfo'];
    const keys = isInfo || Number(rank) >= 1 ? axesOf(isInfo ? 1 : Number(rank)) : undefined;
    if (!dtype || !keys) return undefined;
    this.#tensor(
      name,
      element,
      roleOf(name, /\bconst\b/.test(element), hints.usages.get(name)),
      dtype,
    );
    const axes = keys.map((key) => this.key(key));
    this.tensors.get(name)!.axes = axes;
    if (isInfo) {
      const unused = `...Array(${TENSOR_INFO_AXES - 1}).fill(0)`;
      return `{ data: '${name}', sizes: [${axes}, ${unused}], strides: [1, ${unused}], dims: 1 }`;
    }
    const strides = axes.map((_, i) => axes.slice(i + 1).join(' * ') || '1');
    return `{ data_: '${name}', sizes_: [${axes.join(', ')}], strides_: [${strides.join(', ')}] }`;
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
    const [, kind, given] = VIEW.exec(type) ?? [];
    const view = kind && !levels && this.#view(name, kind, splitList(given!), hints);
    if (view) return view;
    // No declaration can give a table of pointers, but a kernel may not need all of a struct.
    if (levels > 1 && depth > 0 && !extents.length) {
      this.madeUp.add(name);
      return 'null';
    }
    if (levels) {
      const record = dtype ? undefined : this.#record(type, hints);
      if (levels > 1 || !(dtype || record || /\bvoid\b/.test(type)))
        throw new Undeclarable(`${name}, a ${written}`);
      if (hints.onHost?.has(name)) return this.#scalar(name, 'f32');
      const fallback = [...hints.types.values()].map(elementOf).find(Boolean) ?? 'f32';
      this.#tensor(
        name,
        type,
        roleOf(name, /\bconst\b[^*]*(\*|$)/.test(type.split('*')[0]!), hints.usages.get(name)),
        dtype ?? record?.dtype ?? fallback,
        record?.count,
      );
      return `'${name}'`;
    }
    const vector = /\b(dim|u?int|float|double)([234])\b/.exec(type);
    const members = vector || dtype || depth >= MAX_NESTING ? null : this.#membersOf(type);
    const word = lastWordOf(type);
    const isEnum = new RegExp(
      `\\benum\\s+(class\\s+)?${word}\\b|\\btypedef\\s+enum\\b[^}]*\\}\\s*${word}\\b`,
    );
    if (!vector && !dtype && !members && !isEnum.test(this.text))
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
