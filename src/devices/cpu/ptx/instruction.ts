/** One PTX instruction, and the C++ for its operands. include/kw_cpu/ptx.h has what that calls. */

/** Thrown for what has no translation. The kernel is refused only if it gets there. */
export class Untranslatable extends Error {}

export const FORMATS: Record<string, string> = {
  f16: 'F16',
  bf16: 'BF16',
  e4m3: 'E4M3',
  e5m2: 'E5M2',
  tf32: 'TF32',
  f32: 'F32',
  f64: 'F64',
};
const ROUNDINGS: Record<string, string> = {
  rn: 'NEAREST',
  rz: 'TOWARD_ZERO',
  rm: 'DOWN',
  rp: 'UP',
  rna: 'NEAREST_AWAY',
};
const TYPE = /^([busf](4|8|16|32|64)|pred|tf32|(b?f16|e4m3|e5m2)(x2)?)$/;

const SPECIAL: Record<string, string> = {
  tid: 'threadIdx',
  ntid: 'blockDim',
  ctaid: 'blockIdx',
  nctaid: 'gridDim',
  clusterid: '__clusterIdx()',
  nclusterid: '__clusterGridDimInClusters()',
  cluster_ctaid: '__clusterRelativeBlockIdx()',
  cluster_nctaid: '__clusterDim()',
  cluster_ctarank: '__clusterRelativeBlockRank()',
  cluster_nctarank: '__clusterSizeInBlocks()',
  is_explicit_cluster: '__clusterDimIsSpecified()',
  laneid: 'lane()',
  warpid: 'thread_rank() / 32',
  nwarpid: '64',
  smid: '0',
  nsmid: '1',
  clock: 'u32(clock_ticks())',
  clock64: 'clock_ticks()',
  globaltimer: 'clock_ticks()',
  lanemask_eq: '1u << lane()',
  lanemask_lt: '(1u << lane()) - 1',
  lanemask_le: '(2u << lane()) - 1',
  lanemask_gt: '~((2u << lane()) - 1)',
  lanemask_ge: '~((1u << lane()) - 1)',
  dynamic_smem_size: 'kw_cpu::dynamic_shared_bytes()',
  WARP_SZ: '32',
};

export const bitsOf = (type: string): number =>
  type === 'pred'
    ? 8
    : (/^e\d/.test(type) ? 8 : Number(/\d+/.exec(type))) * (type.endsWith('x2') ? 2 : 1);
export const isReal = (type: string): boolean => type.replace(/x2$/, '') in FORMATS;
export const formatOf = (type: string): string => `Format::${FORMATS[type.replace(/x2$/, '')]}`;
export const elementOf = (type: string): string =>
  `Element::${FORMATS[type] ?? type.toUpperCase()}`;

/** The C++ integer that holds a value of this type. */
export const integerOf = (type: string): string =>
  `${type.startsWith('s') ? '' : 'u'}int${bitsOf(type)}_t`;

export const registerName = (name: string): string => `kw_${name.replace(/\W/g, '_')}`;

export class Instruction {
  readonly name: string;
  readonly modifiers: string[];
  readonly types: string[];

  /** `registers` are the names that may be used: `%0`, and those declared by `.reg`. */
  constructor(
    readonly opcode: string,
    readonly operands: string[],
    readonly registers: ReadonlySet<string>,
  ) {
    [this.name, ...this.modifiers] = opcode.split('.') as [string, ...string[]];
    this.types = this.modifiers.filter((modifier) => TYPE.test(modifier));
  }

  refuse(): never {
    throw new Untranslatable(this.opcode);
  }

  /** The first of these modifiers that it has, with any `::` suffix ignored. */
  has(...wanted: string[]): string | undefined {
    return this.modifiers
      .map((modifier) => modifier.split('::')[0]!)
      .find((modifier) => wanted.includes(modifier));
  }

  get type(): string {
    return this.types.at(-1) ?? this.refuse();
  }

  /** Those that round to a whole number, such as `rni`, give the same. */
  get rounding(): string {
    return (
      this.modifiers.map((modifier) => ROUNDINGS[modifier.replace(/i$/, '')]).find(Boolean) ??
      'NEAREST'
    );
  }

  operand(index: number): string {
    return this.operands[index] ?? this.refuse();
  }

  /** The parts of `{a, b}`, or the operand alone. */
  parts(index: number): string[] {
    return this.operand(index).replace(/[{}]/g, '').split(',');
  }

  /** An operand's bits, as a 64-bit word. `type` says what a decimal constant is. */
  word(operand: number | string, type = 'u64'): string {
    const text = typeof operand === 'number' ? this.operand(operand) : operand;
    if (this.registers.has(text)) return registerName(text);
    if (text.startsWith('!')) return `u64(!${this.word(text.slice(1))})`;
    if (/^0[fd][\da-f]{8,}$/i.test(text)) return `u64(0x${text.slice(2)})`;
    if (/^-?[\d.]+(e[-+]?\d+)?$/i.test(text) && isReal(type))
      return `bits<${formatOf(type)}>(${text})`;
    if (/^[-+~(\d][-+*/&|^~<>()\dxXa-fA-FU]*$/.test(text)) return `u64(${text})`;
    const [, special = '', axis = ''] = /^%?(\w+)(\.[xyz])?$/.exec(text) ?? [];
    if (Object.hasOwn(SPECIAL, special)) return `u64(${SPECIAL[special]}${axis})`;
    const [, left, sign, right] = /^(.+)([-+*])(.+)$/.exec(text) ?? [];
    if (!left) throw new Untranslatable(`${this.opcode} with ${text}`);
    return `u64(${this.word(left.replace(/\+$/, ''))} ${sign} ${this.word(right!)})`;
  }

  /** An operand as a C++ integer, or for a floating-point type as a double. */
  value(operand: number | string, type = this.type, shift = 0): string {
    const word = this.word(operand, type) + (shift ? ` >> ${shift}` : '');
    if (!isReal(type)) return `${integerOf(type)}(${word})`;
    return this.flush(
      `real<${formatOf(type)}>(${word}${bitsOf(type.replace('x2', '')) === 8 ? ' & 255' : ''})`,
      type,
    );
  }

  flush(real: string, type: string): string {
    if (!this.has('ftz') || type === 'f64' || (this.name === 'cvt' && type !== 'f32')) return real;
    return `flushed(${real}, ${type.startsWith('f16') ? '0x1p-14' : '0x1p-126'})`;
  }

  /** A statement that puts a word in a register. */
  set(operand: number | string, word: string): string {
    const text = typeof operand === 'number' ? this.operand(operand) : operand;
    return text === '_' ? `(void)(${word});` : `${this.word(text)} = u64(${word});`;
  }

  /** `[a + 16]` as a `char*`. */
  address(index: number, shared = Boolean(this.has('shared'))): string {
    const word = this.word(this.operand(index).replace(/[[\]]/g, ''));
    return shared ? `shared(${word})` : `((char*)${word})`;
  }
}

/** C++ statements for each instruction, by its first word. */
export type Translators = Record<string, (op: Instruction) => string>;
