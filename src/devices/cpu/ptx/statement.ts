/** Turns an `asm` statement of PTX into a block of C++. */
import { range } from '../../../core/numbers.ts';
import type { Edits, Span, Tokens } from '../../../formats/cuda/tokens.ts';
import { ARITHMETIC } from './arithmetic.ts';
import { COLLECTIVE } from './collective.ts';
import { Instruction, registerName, Untranslatable } from './instruction.ts';
import { memoryInstructions } from './memory.ts';

/** A brace, a label, or all up to a semicolon. Braces within an instruction hold a vector. */
const PIECE = /[{}]|([\w$%]+):(?!:)|([^\s;{}][^;]*);?/g;
const MAX_REGISTERS = 1024;

function unquote(literal: string): string {
  const raw = /^R"(\w*)\(([\s\S]*)\)\1"$/.exec(literal);
  return raw
    ? raw[2]!
    : literal.slice(1, -1).replace(/\\([\s\S])/g, (_, char) => (char === 'n' ? '\n' : ' '));
}

/** The C++ for a statement's text, in which `%0` and so on are variables already. `id` makes its labels unique. */
export function translatePtx(ptx: string, operands: number, id: string): string {
  const registers = new Set(range(operands).map((i) => `%${i}`));
  const predicates = new Set<string>();
  const label = (name: string) => `${registerName(name)}_${id}`;
  const translators = {
    ...ARITHMETIC,
    ...memoryInstructions((name) => predicates.has(name)),
    ...COLLECTIVE,
    bra: (op: Instruction) => `{ poll(); goto ${label(op.operand(0))}; }`,
  } as Record<string, (op: Instruction) => string>;
  // Registers are declared ahead of all code, so that a branch may cross them.
  const declared: string[] = [];
  const declare = (text: string) => {
    for (const [, name, count] of text.replace(/\.\w+/g, '').matchAll(/([\w%$]+)(?:<(\d+)>)?/g)) {
      for (const own of count
        ? range(Math.min(Number(count), MAX_REGISTERS)).map((i) => name! + i)
        : [name!]) {
        if (!registers.has(own)) declared.push(`u64 ${registerName(own)} = 0;`);
        registers.add(own);
        if (text.includes('.pred')) predicates.add(own);
      }
    }
  };
  const plain = ptx.replace(/\/\/.*|\/\*[\s\S]*?\*\/|%=/g, '').replaceAll('%%', '%');
  const code = [...plain.matchAll(PIECE)].map(([, name, text]) => {
    if (name) return `${label(name)}:;`;
    if (text?.startsWith('.reg')) declare(text);
    if (!text || /^\.(reg|pragma)/.test(text)) return '';
    const [, guard, opcode = text, rest = ''] =
      /^(?:@\s*(!?[\w%$]+)\s+)?([\w.:]+)([\s\S]*)$/.exec(text) ?? [];
    const op = new Instruction(
      opcode,
      rest.replace(/\s/g, '').match(/\{[^}]*\}|\[[^\]]*\]|[^,]+/g) ?? [],
      registers,
    );
    const body = Object.hasOwn(translators, op.name) ? translators[op.name]!(op) : op.refuse();
    return guard ? `if (${op.word(guard)}) { ${body} }` : body;
  });
  return [...declared, ...code].join(' ');
}

/** The text, the outputs and the inputs, which colons part. */
function sectionsOf(tokens: Tokens, [from, to]: Span): Span[] {
  const colon = tokens.find([from, to], ':', '::');
  if (colon === to) return [[from, to]];
  const empty: Span[] = tokens.at(colon) === '::' ? [[colon, colon]] : [];
  return [[from, colon], ...empty, ...sectionsOf(tokens, [colon + 1, to])];
}

/** `at` is the word `asm`. */
export function translateAsm(edits: Edits, at: number): void {
  const { tokens } = edits;
  const open = tokens.find([at, at + 4], '(');
  const [text, ...lists] = sectionsOf(tokens, tokens.inside(open));
  const operands = lists
    .slice(0, 2)
    .flatMap((list) => tokens.split(list))
    .map(([from, to]) => ({
      constraint: tokens.at(from),
      expression: tokens.text([tokens.find([from, to], '('), to]),
    }));
  const isOutput = ({ constraint }: { constraint: string }) => /[=+]/.test(constraint);
  // The operands are read first, where the runtime's names cannot hide the user's.
  const before = operands.map((operand, i) => {
    const name = registerName(`%${i}`);
    if (!isOutput(operand))
      return `kw_cpu::u64 ${name} = kw_cpu::ptx::word(${operand.expression});`;
    return `auto& ${name}_to = ${operand.expression}; kw_cpu::u64 ${name} = kw_cpu::ptx::word(${operand.constraint.includes('+') ? `${name}_to` : 0});`;
  });
  // A register that a predicate kept from being written keeps its value.
  const after = operands.flatMap((operand, i) =>
    isOutput(operand)
      ? `kw_cpu::ptx::assign(${registerName(`%${i}`)}_to, ${registerName(`%${i}`)});`
      : [],
  );
  let block: string;
  try {
    const ptx = tokens.list
      .slice(...text!)
      .map((token) => unquote(token.text))
      .join('');
    const keeps = operands.flatMap((operand, i) =>
      isOutput(operand) && ptx.includes('@')
        ? `${registerName(`%${i}`)} = kw_cpu::ptx::word(${registerName(`%${i}`)}_to);`
        : [],
    );
    const code = translatePtx(ptx, operands.length, String(at));
    block = [...before, ...keeps, `{ ${scoped(code)} }`, ...after].join(' ');
  } catch (error) {
    if (!(error instanceof Untranslatable)) throw error;
    block = `kw_cpu::unsupported(${JSON.stringify(`the PTX instruction ${error.message}`)});`;
  }
  edits.replaceAll([at, tokens.after(open)], `do { ${block} } while (0)`);
}

const IN_PTX_NAMESPACE =
  'real|bits|shared|flushed|unit|rectified|clamped|Vector|lop3|prmt|shift_left|shift_right|extract|insert|top_bit|shfl|transposed|adding_reals';
const IN_RUNTIME =
  'u32|u64|Format|Element|Space|Arithmetic|Lanes|NEAREST(?:_AWAY)?|TOWARD_ZERO|DOWN|UP|RELAXED|RELEASE|OFTEN_PEEKED|ONLY_\\w+|carry|lane|thread_rank|' +
  'clock_ticks|arithmetic|lesser_of|greater_of|dot_product|to_integer|to_whole|encode|atomic|[a-z]+ing|async_\\w+|bulk_\\w+|warpgroup_\\w+|arriv\\w+|has_passed|' +
  'shared_address|in_rank|rank_of|cluster_\\w+|space_of|fence|poll|\\w+_barrier|active_lanes|\\w+_matrices';

/** Qualifies the runtime's names, which the user's own must not hide. */
const scoped = (code: string): string =>
  code
    .replace(new RegExp(`(?<![\\w:])(${IN_PTX_NAMESPACE})\\b`, 'g'), 'kw_cpu::ptx::$1')
    .replace(new RegExp(`(?<![\\w:])(?!kw_)(${IN_RUNTIME})\\b`, 'g'), 'kw_cpu::$1')
    .replace(/(?<![\w:])(sqrt|fabs|exp2|log2|sin|cos|tanh|copysign|isunordered)\(/g, 'std::$1(');
