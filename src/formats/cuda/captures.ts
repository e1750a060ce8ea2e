/** What a SYCL submission launches, read from its source. The runtime gives a kernel's arguments no names. */
import { bareName } from '../kernel-names.ts';
import { childrenOf, enclosing, field, type Node, nameIn, within } from './syntax.ts';

export interface Capture {
  name: string;
  kind: 'pointer' | 'value' | 'constant';
  /** Of a pointer's elements, or of the value. Empty where the source does not say. */
  type: string;
}

export interface Submission {
  /** The function that the kernel does nothing but call, with that call's arguments. */
  call?: { name: string; arguments: string[] };
  /** The lambda's. */
  body: string;
  /** In the order of the kernel's arguments. */
  captures: Capture[];
}

const LAUNCHES = /\b(parallel_for(_work_group)?|single_task|nd_launch)\s*(<[\s\S]*>)?$/;
const DECLARATIONS = ['declaration', 'parameter_declaration', 'optional_parameter_declaration'];
const ALLOCATES =
  /\b(malloc|aligned_alloc)_(device|shared|host)\b|accessor|get_access|\.(data|get)\(\)/;

/** The declarator of `name` that is in force at `use`. Those outside all functions are not captured. */
function declaratorOf(
  name: string,
  use: Node,
): { declaration: Node; declarator: Node } | undefined {
  for (let scope = use.parent; scope?.parent; scope = scope.parent) {
    if (scope.type === 'declaration_list') return undefined;
    const earlier = childrenOf(scope).filter(({ startIndex }) => startIndex < use.startIndex);
    const declarations = earlier.flatMap((node) =>
      /declarator$/.test(node.type) && node.endIndex <= use.startIndex
        ? within(node, ...DECLARATIONS)
        : DECLARATIONS.includes(node.type)
          ? node
          : [],
    );
    for (const declaration of declarations.reverse()) {
      const declarator = declaration
        .childrenForFieldName('declarator')
        .find((own) => nameIn(own) === name);
      if (declarator) return { declaration, declarator };
    }
  }
  return undefined;
}

function describe(name: string, use: Node, depth = 0): Capture | undefined {
  const found = declaratorOf(name, use);
  if (!found || depth > 4) return undefined;
  const { declaration, declarator } = found;
  const type = field(declaration, 'type')?.text ?? '';
  const value = field(declarator, 'value');
  const all = `${type} ${value?.text ?? ''}`;
  if (/local_accessor|target::local|\bstream\b/.test(all)) return undefined;
  if (/^\*/.test(declarator.text) && type !== 'auto') return { name, kind: 'pointer', type };
  const first = value && within(value, 'identifier')[0];
  if (ALLOCATES.test(all) || declarator.text.startsWith('*')) {
    const element = /(?:accessor|_device|_shared|_host)\s*<\s*([\w: ]+)/.exec(all)?.[1];
    return { name, kind: 'pointer', type: element ?? '' };
  }
  const origin = type === 'auto' && first && describe(first.text, declaration, depth + 1);
  if (origin && origin.kind === 'pointer' && !/[[*]/.test(value!.text)) return { ...origin, name };
  const isConstant = /\bconst(expr)?\b/.test(declaration.text.split('=')[0]!) && value;
  return { name, kind: isConstant ? 'constant' : 'value', type: type === 'auto' ? '' : type };
}

/** A lambda's members are in the order of its capture list, and then of first use. */
function capturesOf(lambda: Node): Capture[] {
  const seen = new Set<string>();
  return within(lambda, 'identifier').flatMap((use) => {
    const found = use.parent!.type !== 'qualified_identifier' && declaratorOf(use.text, use);
    if (!found || found.declarator.startIndex >= lambda.startIndex || seen.has(use.text)) return [];
    seen.add(use.text);
    return describe(use.text, use) ?? [];
  });
}

function callOf(lambda: Node): Submission['call'] {
  const [only, ...others] = childrenOf(field(lambda, 'body'));
  const [call] = only?.type === 'expression_statement' && !others.length ? childrenOf(only) : [];
  const callee = field(call, 'function');
  if (call?.type !== 'call_expression' || callee!.type === 'field_expression') return undefined;
  return {
    name: callee!.text.split('<')[0]!.trim(),
    arguments: childrenOf(field(call, 'arguments')).map(({ text }) => text),
  };
}

/** Undefined where the line has no lambda to launch, or several. */
export function submissionAt(root: Node, line: number): Submission | undefined {
  const calleeOf = (call: Node) => field(call, 'function')!.text;
  const statement = within(root, 'call_expression').findLast(
    (call) =>
      call.startPosition.row < line &&
      line <= call.endPosition.row + 1 &&
      (/\bsubmit$/.test(calleeOf(call)) || LAUNCHES.test(calleeOf(call))),
  );
  const launches = (statement ? within(statement, 'call_expression') : []).filter((call) =>
    LAUNCHES.test(calleeOf(call)),
  );
  if (launches.length !== 1) return undefined;
  const given = childrenOf(field(launches[0], 'arguments')).at(-1);
  const lambda =
    given?.type === 'identifier'
      ? field(declaratorOf(given.text, given)?.declarator, 'value')
      : given;
  if (lambda?.type !== 'lambda_expression') return undefined;
  return { body: field(lambda, 'body')!.text, call: callOf(lambda), captures: capturesOf(lambda) };
}

/** Its first parameter's type and dimensions, such as `nd_item3`. */
const signatureOf = (parameters: string) =>
  /\w+/.exec(parameters.replace(/\bconst\b|\w*::/g, ''))?.[0] +
  (/<([23])/.exec(parameters)?.[1] ?? '1');

/**
 * The line that launches a kernel, from its demangled name alone: `main::{lambda(id<1>)#3}` is the
 * third lambda of that signature in `main`. A queue's shortcuts tell the runtime no line.
 */
export function lineOfKernel(root: Node, demangled: string): number | undefined {
  const launches = within(root, 'call_expression').filter((call) =>
    LAUNCHES.test(field(call, 'function')!.text),
  );
  const [, scope, parameters, ordinal] =
    /^([^{]*)::\{lambda\((.*)\)#(\d+)\}$/.exec(demangled) ?? [];
  const owner = scope && bareName(scope);
  const lambda = within(root, 'lambda_expression').filter(
    (own) =>
      !enclosing(own, 'lambda_expression') &&
      bareName(
        field(enclosing(own, 'function_definition'), 'declarator')?.text.replace(/^[*&\s]+/, '') ??
          '',
      ) === owner &&
      signatureOf(field(field(own, 'declarator'), 'parameters')?.text.slice(1, -1) ?? '') ===
        signatureOf(parameters!),
  )[Number(ordinal) - 1];
  const found = launches.filter((call) =>
    scope
      ? lambda && call.startIndex < lambda.startIndex && lambda.endIndex < call.endIndex
      : call.text.match(/\w+/g)!.includes(bareName(demangled)),
  );
  return found.length === 1 ? found[0]!.startPosition.row + 1 : undefined;
}
