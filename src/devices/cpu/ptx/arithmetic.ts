/** PTX instructions that compute. */
import { mapValues } from '../../../core/collections.ts';
import {
  bitsOf,
  formatOf,
  type Instruction,
  integerOf,
  isReal,
  type Translators,
} from './instruction.ts';

type Formula = (a: string, b: string, c: string, op: Instruction) => string;

/** f32 and f64 are rounded by the operation itself; narrower types once, from an exact double. */
const exactly =
  (
    operation: string,
    formula: Formula,
    operands: Formula = (...all) => all.slice(0, 3).join(', '),
  ): Formula =>
  (a, b, c, op) =>
    /^f(32|64)$/.test(op.type)
      ? `arithmetic<${op.type === 'f32' ? 'float' : 'double'}>(Arithmetic::${operation}, ${op.rounding}, ${operands(a, b, c, op)})`
      : formula(a, b, c, op);
const extreme =
  (pick: string): Formula =>
  (a, b, _, op) =>
    `${op.has('NaN') ? `isunordered(${a}, ${b}) ? __builtin_nan("") : ` : ''}${pick}(${a}, ${b})`;
const fused = exactly('FMA', (a, b, c) => `${a} * ${b} + ${c}`);

const REAL: Record<string, Formula> = {
  add: exactly('ADD', (a, b) => `${a} + ${b}`),
  sub: exactly(
    'ADD',
    (a, b) => `${a} - ${b}`,
    (a, b) => `${a}, -${b}`,
  ),
  mul: exactly('MULTIPLY', (a, b) => `${a} * ${b}`),
  div: exactly('DIVIDE', (a, b) => `${a} / ${b}`),
  rcp: exactly(
    'DIVIDE',
    (a) => `1 / ${a}`,
    (a) => `1, ${a}`,
  ),
  sqrt: exactly('SQRT', (a) => `sqrt(${a})`),
  fma: fused,
  mad: fused,
  neg: (a) => `-${a}`,
  abs: (a) => `fabs(${a})`,
  min: extreme('lesser_of'),
  max: extreme('greater_of'),
  copysign: (a, b) => `copysign(${b}, ${a})`,
  rsqrt: (a) => `1 / sqrt(${a})`,
  ...mapValues(
    { ex2: 'exp2', lg2: 'log2', sin: 'sin', cos: 'cos', tanh: 'tanh' },
    (name): Formula =>
      (a) =>
        `${name}(${a})`,
  ),
};

const product: Formula = (a, b, _, op) =>
  `(${op.type.startsWith('s') ? '' : 'unsigned '}__int128)${a} * ${b}${op.has('hi') ? ` >> ${bitsOf(op.type)}` : ''}`;
const count = (op: Instruction, index: number) => op.value(index, 'u32');

const INTEGER: Record<string, Formula> = {
  add: (a, b) => `__int128(${a}) + ${b}`,
  sub: (a, b) => `__int128(${a}) - ${b}`,
  addc: (a, b) => `__int128(${a}) + ${b} + carry`,
  subc: (a, b) => `__int128(${a}) - ${b} - carry`,
  mul: product,
  mad: (a, b, c, op) => `(${product(a, b, c, op)}) + ${op.has('wide') ? op.word(3) : c}`,
  madc: (a, b, c, op) => `__int128(${integerOf(op.type)}(${product(a, b, c, op)})) + ${c} + carry`,
  div: (a, b) => `${b} ? __int128(${a}) / ${b} : -1`,
  rem: (a, b) => `${b} ? __int128(${a}) % ${b} : -1`,
  neg: (a) => `-__int128(${a})`,
  abs: (a) => `${a} < 0 ? -__int128(${a}) : ${a}`,
  min: (a, b) => `${a} < ${b} ? ${a} : ${b}`,
  max: (a, b) => `${a} > ${b} ? ${a} : ${b}`,
  sad: (a, b, c) => `${c} + (${a} < ${b} ? __int128(${b}) - ${a} : __int128(${a}) - ${b})`,
  and: (a, b) => `${a} & ${b}`,
  or: (a, b) => `${a} | ${b}`,
  xor: (a, b) => `${a} ^ ${b}`,
  not: (a, _b, _c, op) => `${op.type === 'pred' ? '!' : '~'}${a}`,
  cnot: (a) => `!${a}`,
  shl: (a, _b, _c, op) => `shift_left(${a}, ${count(op, 2)})`,
  shr: (a, _b, _c, op) => `shift_right(${a}, ${count(op, 2)})`,
  shf: (a, b, c, op) =>
    `__funnelshift_${op.has('l', 'r')}${op.has('clamp') ? 'c' : ''}(${a}, ${b}, ${c})`,
  popc: (a) => `__popcll(${a})`,
  clz: (a, _b, _c, op) => `__clzll(${a}) - ${64 - bitsOf(op.type)}`,
  brev: (a, _b, _c, op) => `__brevll(${a}) >> ${64 - bitsOf(op.type)}`,
  bfind: (a, _b, _c, op) => (op.has('shiftamt') ? op.refuse() : `top_bit(${a})`),
  bfe: (a, _b, _c, op) => `extract(${a}, ${count(op, 2)}, ${count(op, 3)})`,
  bfi: (a, b, _, op) => `insert(${a}, ${b}, ${count(op, 3)}, ${count(op, 4)})`,
  lop3: (a, b, c, op) => `lop3(${a}, ${b}, ${c}, ${count(op, 4)})`,
  prmt: (a, b, c, op) => (op.modifiers.length > 1 ? op.refuse() : `prmt(${a}, ${b}, ${c})`),
  dp4a: (a, b, c, op) =>
    `dot_product<${op.types.map((type) => integerOf(`${type[0]}8`))}>(${a}, ${b}, ${c})`,
  dp2a: (a, b, c, op) =>
    `dot_product<${op.types.map((type, i) => integerOf(`${type[0]}${i ? 8 : 16}`))}>(${a}, ${b}, ${c}, ${op.has('hi') ? 2 : 0})`,
};

function narrowed(op: Instruction, real: string, type: string, rounding = 'NEAREST'): string {
  const limited = op.has('sat') ? `unit(${real})` : op.has('relu') ? `rectified(${real})` : real;
  return `bits<${formatOf(type)}>(${op.flush(limited, type)}, ${rounding}, ${Boolean(op.has('satfinite'))})`;
}

function compute(op: Instruction): string {
  const { type, name } = op;
  const inputs = (shift: number) =>
    [1, 2, 3].map((i) => (op.operands[i] ? op.value(i, type, shift) : '0')) as [
      string,
      string,
      string,
    ];
  const formula = (isReal(type) ? REAL : INTEGER)[name] ?? op.refuse();
  if (isReal(type)) {
    const shifts = type.endsWith('x2') ? [0, 16] : [0];
    return op.set(
      0,
      shifts
        .map((shift) => `${narrowed(op, formula(...inputs(shift), op), type)} << ${shift}`)
        .join(' | '),
    );
  }
  const result = formula(...inputs(0), op);
  if (op.has('wide')) return op.set(0, result);
  if (op.has('cc')) {
    if (type.startsWith('s') || name === 'mad') op.refuse();
    return `{ const __int128 all = ${result}; ${op.set(0, `${integerOf(type)}(all)`)} carry = all >> ${bitsOf(type)} != 0; }`;
  }
  return op.set(0, `${op.has('sat') ? `clamped<${integerOf(type)}>` : integerOf(type)}(${result})`);
}

/** Two saturated integers, the first above the second, and above those what fits of a third operand. */
function pack(op: Instruction): string {
  const type = op.types.length > 1 && op.types[0] !== 's32' ? op.types[0]! : op.refuse();
  const [bits, above] = [bitsOf(type), op.operands[3] ? op.word(3) : 'u64(0)'];
  const low = type.startsWith('s') ? -(2 ** (bits - 1)) : 0;
  const [a, b] = [1, 2].map(
    (i) =>
      `(::min(::max(${op.value(i, 's32')}, ${low}), ${low + 2 ** bits - 1}) & ${2 ** bits - 1})`,
  );
  return op.set(0, `u32((${above} << ${bits} | ${a}) << ${bits} | ${b})`);
}

function convert(op: Instruction): string {
  if (op.has('pack')) return pack(op);
  const [to, from] = op.types as [string, string];
  if (op.types.length !== 2) op.refuse();
  if (!isReal(to)) {
    const source = op.value(1, from);
    if (isReal(from))
      return op.set(
        0,
        `to_integer<${integerOf(to)}>(${from === 'f64' ? '' : 'float'}(${source}), ${op.rounding})`,
      );
    return op.set(0, `${op.has('sat') ? `clamped<${integerOf(to)}>` : integerOf(to)}(${source})`);
  }
  if (!isReal(from))
    return op.set(0, `encode(${op.value(1, from)}, ${formatOf(to)}, ${op.rounding})`);
  if (op.has('rni', 'rzi', 'rmi', 'rpi'))
    return op.set(0, narrowed(op, `to_whole(${op.value(1, from)}, ${op.rounding})`, to));
  // Of two sources, the first goes to the upper half.
  const sources = from.endsWith('x2')
    ? [0, bitsOf(from) / 2].map((shift) => op.value(1, from, shift))
    : op.operands
        .slice(1)
        .map((operand) => op.value(operand, from))
        .reverse();
  return op.set(
    0,
    sources
      .map((real, i) => `${narrowed(op, real, to, op.rounding)} << ${(i * bitsOf(to)) / 2}`)
      .join(' | '),
  );
}

const RELATIONS: Record<string, string> = {
  eq: '==',
  ne: '!=',
  lt: '<',
  le: '<=',
  gt: '>',
  ge: '>=',
  lo: '<',
  ls: '<=',
  hi: '>',
  hs: '>=',
};

function comparison(op: Instruction, negated = false): string {
  const [a, b] = [op.value(1), op.value(2)];
  const how = op.modifiers[0]!;
  const [relation, unordered] = [RELATIONS[how.replace(/u$/, '')], `isunordered(${a}, ${b})`];
  if (op.type.endsWith('x2') || (!relation && how !== 'nan' && how !== 'num')) op.refuse();
  let test = relation ? `${a} ${relation} ${b}` : `${how === 'nan' ? '' : '!'}${unordered}`;
  if (relation && isReal(op.type))
    test = `${how.endsWith('u') ? `${unordered} ||` : `!${unordered} &&`} ${test}`;
  const join = { and: '&', or: '|', xor: '^' }[op.has('and', 'or', 'xor') ?? ''];
  return `${negated ? '!' : ''}(${test})${join ? ` ${join} bool(${op.word(3)})` : ''}`;
}

/** `mov` also packs a vector into a register, and unpacks one. */
function move(op: Instruction): string {
  const [targets, sources] = [op.parts(0), op.parts(1)];
  const [inWidth, outWidth] = [sources, targets].map(({ length }) => bitsOf(op.type) / length);
  const whole = sources.map(
    (part, i) => `u64(uint${inWidth}_t(${op.word(part, op.type)})) << ${i * inWidth!}`,
  );
  return `{ const u64 all = ${whole.join(' | ')}; ${targets.map((part, i) => op.set(part, `uint${outWidth}_t(all >> ${i * outWidth!})`)).join(' ')} }`;
}

export const ARITHMETIC: Translators = {
  ...mapValues({ ...REAL, ...INTEGER }, () => compute),
  cvt: convert,
  mov: move,
  selp: (op) => op.set(0, `${op.word(3)} ? ${op.word(1, op.type)} : ${op.word(2, op.type)}`),
  slct: (op) =>
    op.set(0, `${op.value(3)} >= 0 ? ${op.word(1, op.types[0])} : ${op.word(2, op.types[0])}`),
  setp: (op) =>
    op
      .operand(0)
      .split('|')
      .map((target, i) => op.set(target, comparison(op, i === 1)))
      .join(' '),
  set: (op) =>
    op.set(
      0,
      `(${comparison(op)}) ? ${isReal(op.types[0]!) ? `bits<${formatOf(op.types[0]!)}>(1)` : '~0u'} : 0`,
    ),
};
