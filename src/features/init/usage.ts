/** How a function's body uses its pointers. */
import { groupBy } from '../../core/collections.ts';
import { bareName, findDefinitions, type SourceFunction } from '../../formats/cuda/functions.ts';
import {
  childrenOf,
  field,
  type Node,
  nameIn,
  parseCuda,
  within,
} from '../../formats/cuda/syntax.ts';

export interface Usage {
  reads: boolean;
  writes: boolean;
  /** Written by `+=` or an atomic, so what it held before matters. */
  updates: boolean;
}

/** The variable or member that an expression points into: `p` for `p[i].x`, `*(p + i)` and `args.p[i]`. */
function rootOf(node: Node | undefined): string | undefined {
  if (!node || node.type === 'identifier') return node?.text;
  const inner = field(node, 'argument') ?? field(node, 'left') ?? field(node, 'value');
  if (node.type === 'field_expression' && inner?.type === 'identifier')
    return field(node, 'field')!.text;
  return rootOf(inner ?? childrenOf(field(node, 'arguments') ?? node)[0]);
}

const KINDS = ['reads', 'writes', 'updates'] as const;
type Use = [pointer: Node | undefined, kind: keyof Usage];

/** CUDA's own calls that take pointers, with what each does to its first arguments. */
const BUILT_IN: [RegExp, ...(keyof Usage)[]][] = [
  [/^atomic/, 'updates'],
  [/^__ld(g|c[agsv]|lu)$/, 'reads'],
  [/^(__st(w[bt]|c[gs])|store_matrix_sync|(cudaM|m)emset(Async)?)$/, 'writes'],
  [/^(__pipeline_memcpy_async|(cudaM|m)emcpy(Async)?)$/, 'writes', 'reads'],
];

/** What a body's own assignments, subscripts and dereferences do. */
function accessesIn(root: Node): Use[] {
  const stores = within(root, 'assignment_expression')
    .map(
      (node): Use => [
        field(node, 'left'),
        field(node, 'operator')!.text === '=' ? 'writes' : 'updates',
      ],
    )
    .filter(([target]) => target!.type !== 'identifier');
  const loads = within(root, 'subscript_expression', 'pointer_expression').filter(
    (node) =>
      ![node, node.parent!].some(({ text }) => text.startsWith('&')) &&
      !stores.some(
        ([target]) =>
          target!.startIndex <= node.startIndex &&
          node.endIndex <= target!.endIndex &&
          rootOf(target) === rootOf(node),
      ),
  );
  return [...stores, ...loads.map((node): Use => [node, 'reads'])];
}

/** Follows pointers through the kernels and helpers that they are passed to. */
export class Usages {
  readonly #byName: Map<string, SourceFunction[]>;
  readonly #known = new Map<string, Map<string, Usage>>();

  constructor(texts: string[]) {
    this.#byName = groupBy(texts.flatMap(findDefinitions), ({ name }) => bareName(name));
  }

  /** By variable. A recursive call sees what is known so far. */
  async in({ body }: SourceFunction): Promise<Map<string, Usage>> {
    if (this.#known.has(body)) return this.#known.get(body)!;
    const usages = new Map<string, Usage>();
    this.#known.set(body, usages);
    const root = await parseCuda(`void body() ${body}`);
    const aliases = new Map<string, string>();
    const resolve = (node: Node | undefined) =>
      aliases.get(rootOf(node) ?? '') ?? rootOf(node) ?? '';
    for (const node of within(root, 'init_declarator')) {
      const declarator = field(node, 'declarator')!;
      if (/^(pointer|reference)_/.test(declarator.type))
        aliases.set(nameIn(declarator) ?? '', resolve(field(node, 'value')));
    }
    const uses = accessesIn(root);
    for (const call of within(root, 'call_expression')) uses.push(...(await this.#passedBy(call)));
    for (const [pointer, kind] of uses) {
      const before = usages.get(resolve(pointer)) ?? {
        reads: false,
        writes: false,
        updates: false,
      };
      usages.set(resolve(pointer), { ...before, [kind]: true });
    }
    return usages;
  }

  async #passedBy(call: Node): Promise<Use[]> {
    const name = bareName(field(call, 'function')!.text);
    const given = childrenOf(field(call, 'arguments'));
    const [, ...builtIn] = BUILT_IN.find(([pattern]) => pattern.test(name)) ?? [];
    const uses = builtIn.map((kind, i): Use => [given[i], kind]);
    for (const callee of this.#byName.get(name) ?? []) {
      const inner = await this.in(callee);
      for (const [i, { name: own, type }] of callee.parameters.slice(0, given.length).entries()) {
        const kinds = /\bconst\b[^*]*\*/.test(type)
          ? (['reads'] as const)
          : KINDS.filter((kind) => inner.get(own)?.[kind]);
        uses.push(...kinds.map((kind): Use => [given[i], kind]));
      }
    }
    return uses;
  }
}

export function roleOf(
  name: string,
  isConst: boolean,
  usage: Usage | undefined,
): 'in' | 'out' | 'inout' {
  if (isConst) return 'in';
  if (usage?.updates || (usage?.writes && usage.reads)) return 'inout';
  if (usage?.writes) return 'out';
  // A store may be hidden from us, so a name that plainly says output still counts.
  if (usage?.reads) return /^(d_?)?(out|dst|dest|res(ult)?(_|$))/i.test(name) ? 'inout' : 'in';
  return /out|^(d_?)?([cyo]|od|dst|dest|res\w*)(_ptr)?$|_next$/i.test(name) ||
    !/(^|_|^d)in|in(put)?s?$|^(d_?)?[abxw]\b|src|weight|bias/i.test(name)
    ? 'out'
    : 'in';
}
