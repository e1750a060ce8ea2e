/** Reads a launch's sizes out of the host code around it, as JavaScript and, where they are constant, as numbers. */
import {
  childrenOf,
  enclosing,
  field,
  type LaunchSyntax,
  type Node,
  nameIn,
  parseCuda,
  within,
} from './syntax.ts';

export interface Formula {
  code: string;
  value?: number;
  /** Whether C++ would compute it in floating point. */
  real?: boolean;
  /** Whether it needs parentheses inside another formula. */
  loose?: boolean;
}

/** How a reader names what the source does not fix. Either may decline, by giving nothing. */
export interface Naming {
  /** For any expression, before it is looked into. */
  bound?(text: string): Formula | undefined;
  /** For a variable whose value cannot be read. */
  unknown?(name: string): Formula | undefined;
}

const MAX_DEPTH = 24;
const SIZES: [RegExp, number][] = [
  [/\*|double|long|64|size_t|[a-z]2$(?<!half2|bfloat162)/, 8],
  [/(float|int)4$/, 16],
  [/(half|short|16(_t)?)$/, 2],
  [/char|bool|8_t/, 1],
  [/^(float|int|unsigned.*|u?int32_t|uint|T|scalar_t|.*half2|.*bfloat162)$/, 4],
];
const OPERATORS: Record<string, (a: number, b: number) => number> = {
  '+': (a, b) => a + b,
  '-': (a, b) => a - b,
  '*': (a, b) => a * b,
  '/': (a, b) => a / b,
  '%': (a, b) => a % b,
  '<<': (a, b) => a << b,
  '>>': (a, b) => a >> b,
};
const FUNCTIONS = ['ceil', 'floor', 'sqrt', 'min', 'max'] as const;

export const constant = (value: number, real = false): Formula => ({
  code: String(value),
  value,
  real,
});
const tight = ({ code, loose }: Formula) => (loose ? `(${code})` : code);

function call(name: (typeof FUNCTIONS)[number], parts: Formula[]): Formula {
  const real = name === 'sqrt' || (name.startsWith('m') && parts.some((part) => part.real));
  const values = parts.map(({ value }) => value!);
  return values.every(Number.isFinite)
    ? constant(Math[name](...(values as [number])), real)
    : { code: `Math.${name}(${parts.map(({ code }) => code).join(', ')})`, real };
}

export function combine(
  a: Formula,
  operator: string,
  b: Formula,
  real = a.real || b.real,
): Formula {
  const exact: Formula =
    a.value === undefined || b.value === undefined
      ? {
          code: `${operator === '+' || operator === '-' ? a.code : tight(a)} ${operator} ${tight(b)}`,
          real,
          loose: true,
        }
      : constant(OPERATORS[operator]!(a.value, b.value), real);
  return operator === '/' && !real ? call('floor', [exact]) : exact;
}

const ceilDiv = (a: Formula, b: Formula) => call('ceil', [combine(a, '/', b, true)]);

export const parseExpression = async (text: string): Promise<Node | undefined> =>
  field(within(await parseCuda(`int x = ${text}\n;`), 'init_declarator')[0], 'value');

export class HostCode {
  private constructor(
    readonly root: Node,
    /** The bodies of macros without parameters. */
    readonly macros: Map<string, Node>,
  ) {}

  static async read(text: string): Promise<HostCode> {
    const root = await parseCuda(text);
    const macros = new Map<string, Node>();
    for (const node of within(root, 'preproc_def')) {
      const [name, body] = [field(node, 'name')!.text, field(node, 'value')?.text];
      const value = body && (await parseExpression(body));
      if (value && !macros.has(name)) macros.set(name, value);
    }
    return new HostCode(root, macros);
  }

  /** The last declarator or assignment of `name` before `use`: in its function, else outside all. */
  definition(name: string, use: Node): Node | undefined {
    const scope = enclosing(use, 'function_definition');
    const defines = (node: Node) =>
      node.type === 'assignment_expression'
        ? field(node, 'operator')?.text === '=' && field(node, 'left')!.text === name
        : nameIn(node) === name;
    // An expression parsed by itself, such as a macro's body, has no place in the file.
    const place = use.tree === this.root.tree ? use.startIndex : this.root.endIndex;
    const candidates = (root: Node) =>
      within(root, 'init_declarator', 'assignment_expression', 'function_declarator').filter(
        (node) => node.endIndex <= place && defines(node),
      );
    const isParameter =
      scope &&
      within(field(scope, 'declarator')!, 'parameter_declaration').some(
        (node) => nameIn(field(node, 'declarator')) === name,
      );
    const local = scope && candidates(scope).at(-1);
    return (
      local ??
      (isParameter
        ? undefined
        : candidates(this.root).findLast(
            (node) => node.type === 'init_declarator' && !enclosing(node, 'function_definition'),
          ))
    );
  }

  /** The one to three sizes of a `dim3`, or of an integer that stands for one. */
  dimensions(node: Node, naming: Naming, depth = 0): Formula[] | undefined {
    const all = (parts: Node[]) => {
      const formulas = parts.map((part) => this.formula(part, naming, depth + 1));
      return formulas.every(Boolean) ? (formulas as Formula[]) : undefined;
    };
    if (depth > MAX_DEPTH) return undefined;
    if (/^(argument|initializer|parameter)_list$/.test(node.type)) return all(childrenOf(node));
    if (/^(dim3|make_uint3)\b/.test(node.text)) return all(childrenOf(childrenOf(node).at(-1)));
    const own = node.type === 'identifier' ? this.definition(node.text, node) : undefined;
    const axes = [...'xyz'].map((axis) =>
      field(this.definition(`${node.text}.${axis}`, node), 'right'),
    );
    const value = field(own, 'value') ?? field(own, 'parameters') ?? field(own, 'right');
    const isDim3 = own && /\bdim3\b/.test(field(own.parent, 'type')?.text ?? value?.text ?? '');
    const declared =
      isDim3 && value
        ? this.dimensions(value, naming, depth + 1)
        : axes.some(Boolean)
          ? []
          : all([node]);
    if (!declared || !axes.some(Boolean)) return declared;
    const sizes = axes.map((axis, i) =>
      axis ? this.formula(axis, naming, depth + 1) : (declared[i] ?? constant(1)),
    );
    return sizes.every(Boolean) ? (sizes as Formula[]) : undefined;
  }

  #variable(node: Node, naming: Naming, depth: number): Formula | undefined {
    const own = this.definition(node.text, node);
    const value = this.macros.get(node.text) ?? field(own, 'value') ?? field(own, 'right');
    const real = /float|double/.test(field(own?.parent, 'type')?.text ?? '');
    const read = value && this.formula(value, naming, depth + 1);
    if (!read) return naming.unknown?.(node.text);
    if (!own || /auto/.test(field(own.parent, 'type')?.text ?? 'auto')) return read;
    return real || !read.real ? { ...read, real } : call('floor', [read]);
  }

  #call(node: Node, read: (part: Node | undefined) => Formula | undefined): Formula | undefined {
    const callee = field(node, 'function')!.text.replace(/^(std)?::/, '');
    const parts = childrenOf(field(node, 'arguments')).map(read) as Formula[];
    if (!parts.length || !parts.every(Boolean)) return undefined;
    const known = FUNCTIONS.find((name) => new RegExp(`^f?${name}f?(<.*>)?$`, 'i').test(callee));
    if (known) return call(known, parts);
    if (parts.length === 2 && /ceil|cdiv|div_?(round_?)?up/i.test(callee))
      return ceilDiv(parts[0]!, parts[1]!);
    return /^(static_cast<.*>|int|unsigned|size_t|float|double)$/.test(callee)
      ? this.#cast(callee, parts[0]!)
      : undefined;
  }

  #cast(type: string, part: Formula): Formula {
    return /float|double/.test(type)
      ? { ...part, real: true }
      : part.real
        ? call('floor', [part])
        : part;
  }

  #binary(node: Node, read: (part: Node | undefined) => Formula | undefined): Formula | undefined {
    const operator = field(node, 'operator')!.text;
    const [a, b] = [read(field(node, 'left')), read(field(node, 'right'))];
    if (!a || !b || !Object.hasOwn(OPERATORS, operator)) return undefined;
    const padding = [` + ${tight(b)} - 1`, ...(b.value ? [` + ${b.value - 1}`] : [])].find((tail) =>
      a.code.endsWith(tail),
    );
    const roundsUp = operator === '/' && padding && !a.real && !b.real;
    const rest = roundsUp ? a.code.slice(0, -padding.length) : '';
    return roundsUp
      ? ceilDiv({ code: rest, loose: rest.includes(' ') }, b)
      : combine(a, operator, b);
  }

  formula(node: Node, naming: Naming, depth = 0): Formula | undefined {
    const read = (part: Node | undefined) => part && this.formula(part, naming, depth + 1);
    const named = depth > MAX_DEPTH ? undefined : naming.bound?.(node.text);
    if (named || depth > MAX_DEPTH) return named;
    switch (node.type) {
      case 'number_literal': {
        const isHex = /^0x/i.test(node.text);
        const value = Number(
          node.text.replaceAll("'", '').replace(isHex ? /[ul]+$/i : /[ulf]+$/i, ''),
        );
        return Number.isNaN(value) ? undefined : constant(value, !isHex && /[.e]/i.test(node.text));
      }
      // The grammar takes `dim3 grid(a, b)` for a function, and a name among template arguments for a type.
      case 'parameter_declaration':
      case 'type_descriptor':
      case 'type_identifier':
      case 'identifier':
        return this.#variable(node, naming, depth);
      case 'parenthesized_expression':
      case 'initializer_list':
      case 'argument_list':
        return childrenOf(node).length === 1 ? read(childrenOf(node)[0]) : undefined;
      case 'binary_expression':
        return this.#binary(node, read);
      case 'call_expression':
        return this.#call(node, read);
      case 'cast_expression': {
        const value = read(field(node, 'value'));
        return value && this.#cast(field(node, 'type')!.text, value);
      }
      case 'sizeof_expression': {
        const type = node.text.replace(/^sizeof|[()]/g, '').trim();
        const size = SIZES.find(([pattern]) =>
          pattern.test(this.macros.get(type)?.text ?? type),
        )?.[1];
        return size ? constant(size) : undefined;
      }
      case 'field_expression': {
        const axis = 'xyz'.indexOf(field(node, 'field')!.text);
        const sizes =
          axis < 0 ? undefined : this.dimensions(field(node, 'argument')!, naming, depth + 1);
        return sizes && (sizes[axis] ?? constant(1));
      }
      default:
        return undefined;
    }
  }

  geometry({ configuration: [grid, block, shared] }: LaunchSyntax, naming: Naming = {}) {
    return {
      grid: grid && this.dimensions(grid, naming),
      block: block && this.dimensions(block, naming),
      sharedBytes: shared ? this.formula(shared, naming) : constant(0),
    };
  }
}
