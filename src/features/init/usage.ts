/** How a function's body uses its pointers. */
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

export async function usagesIn(body: string): Promise<Map<string, Usage>> {
  const root = await parseCuda(`void body() ${body}`);
  const aliases = new Map<string, string>();
  const resolve = (node: Node | undefined) => aliases.get(rootOf(node) ?? '') ?? rootOf(node) ?? '';
  for (const node of within(root, 'init_declarator')) {
    const declarator = field(node, 'declarator')!;
    if (/^(pointer|reference)_/.test(declarator.type))
      aliases.set(nameIn(declarator) ?? '', resolve(field(node, 'value')));
  }
  const usages = new Map<string, Usage>();
  const mark = (node: Node | undefined, what: keyof Usage) =>
    usages.set(resolve(node), {
      reads: false,
      writes: false,
      updates: false,
      ...usages.get(resolve(node)),
      [what]: true,
    });
  const stores = within(root, 'assignment_expression').filter(
    (node) => field(node, 'left')!.type !== 'identifier',
  );
  for (const node of stores)
    mark(field(node, 'left'), field(node, 'operator')!.text === '=' ? 'writes' : 'updates');
  for (const node of within(root, 'call_expression')) {
    if (field(node, 'function')!.text.startsWith('atomic'))
      mark(childrenOf(field(node, 'arguments'))[0], 'updates');
  }
  for (const node of within(root, 'subscript_expression')) {
    const isTarget = stores.some(
      (store) =>
        store.startIndex === node.startIndex ||
        (store.startIndex < node.startIndex &&
          node.endIndex <= field(store, 'left')!.endIndex &&
          resolve(field(store, 'left')) === resolve(node)),
    );
    if (!isTarget && !node.parent!.text.startsWith('&')) mark(node, 'reads');
  }
  return usages;
}

export function roleOf(
  name: string,
  isConst: boolean,
  usage: Usage | undefined,
): 'in' | 'out' | 'inout' {
  if (isConst) return 'in';
  if (usage?.updates || (usage?.writes && usage.reads)) return 'inout';
  if (usage?.writes) return 'out';
  return /out|^(d_?)?([cyo]|od|dst|dest|res\w*)(_ptr)?$|_next$/i.test(name) ||
    (!usage?.reads && !/(^|_|^d)in|in(put)?s?$|^(d_?)?[abxw]\b|src|weight|bias/i.test(name))
    ? 'out'
    : 'in';
}
