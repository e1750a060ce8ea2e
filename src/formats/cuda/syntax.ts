/** Syntax trees of CUDA source, for reading what its statements and expressions mean. */
import { Language, type Node, Parser } from 'web-tree-sitter';
import { lazy } from '../../core/collections.ts';
import { packageFile } from '../../system/paths.ts';

export type { Node };

const parser = lazy(async () => {
  await Parser.init();
  return new Parser().setLanguage(await Language.load(packageFile('dist/formats/cuda.wasm')));
});

/** Pragmas are blanked first: the grammar does not take them everywhere that a compiler does. */
export async function parseCuda(text: string): Promise<Node> {
  return (await parser()).parse(text.replace(/^[ \t]*#[ \t]*pragma.*/gm, ''))!.rootNode;
}

export const field = (node: Node | null | undefined, name: string): Node | undefined =>
  node?.childForFieldName(name) ?? undefined;
export const childrenOf = (node: Node | null | undefined): Node[] =>
  (node?.namedChildren ?? []).filter(({ type }) => type !== 'comment');
export const within = (node: Node, ...types: string[]): Node[] => node.descendantsOfType(types);

/** The name that a declarator declares. */
export function nameIn(declarator: Node | undefined): string | undefined {
  if (!declarator || /identifier$/.test(declarator.type)) return declarator?.text;
  return nameIn(field(declarator, 'declarator') ?? childrenOf(declarator).at(-1));
}

export function enclosing(node: Node, type: string): Node | undefined {
  return node.parent
    ? node.parent.type === type
      ? node.parent
      : enclosing(node.parent, type)
    : undefined;
}

/** `kernel<templateArguments><<<configuration>>>(arguments)`. */
export interface LaunchSyntax {
  node: Node;
  kernel: string;
  templateArguments: Node[];
  configuration: Node[];
  arguments: Node[];
}

export function launchesOf(root: Node): LaunchSyntax[] {
  return within(root, 'kernel_call_syntax').map((brackets) => {
    const node = brackets.parent!;
    const callee = field(node, 'function') ?? node;
    return {
      node,
      kernel: callee.text.split('<')[0]!.split('::').at(-1)!.trim(),
      templateArguments: childrenOf(within(callee, 'template_argument_list')[0]),
      configuration: childrenOf(brackets),
      arguments: childrenOf(field(node, 'arguments')),
    };
  });
}

/** What each typedef, alias and macro without parameters stands for. */
export function aliasesOf(root: Node): Map<string, string> {
  const pairs = within(root, 'type_definition', 'alias_declaration', 'preproc_def').map((node) => {
    const meaning = field(node, 'type') ?? field(node, 'value');
    const stars = field(node, 'declarator')?.text.replace(/[^*]/g, '') ?? '';
    const name = nameIn(field(node, 'declarator') ?? field(node, 'name'));
    return [
      name ?? '',
      meaning && !field(meaning, 'body')
        ? meaning.text.replace(/\/\/.*|\/\*.*/, '').trim() + stars
        : '',
    ] as const;
  });
  return new Map(pairs.filter(([, meaning]) => meaning).reverse());
}
