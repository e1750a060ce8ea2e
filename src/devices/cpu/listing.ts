/**
 * Makes the host's compiler name the template instances that a file's host code asks for: each
 * template kernel's body becomes a warning. A compiler goes on past errors, so host code that needs
 * an absent library does no harm.
 */
import { bareName } from '../../formats/cuda/functions.ts';
import {
  type Declaration,
  declaredName,
  launchesIn,
  parametersOf,
  specifiersOf,
} from '../../formats/cuda/outline.ts';
import { Edits, type Span, splitList, type Tokens } from '../../formats/cuda/tokens.ts';
import { dropPragmasOfMacros } from './translate/leniency.ts';

/** The warning says which of the templates it is about. */
const preludeFor = (templates: Declaration[]) =>
  [
    ...templates.map(
      (_, i) =>
        `template <class... A> struct kw_types_${i} { [[deprecated("kw-template-${i}.")]] static void used(); };`,
    ),
    'struct kw_any { template <class T> operator T&() const; };\n',
  ].join('\n');
const QUALIFIER = /^__(global|device|host|shared|constant|managed|noinline)__$/;
const TENSOR_METHOD = /^((const_|mutable_)?data(_ptr)?|packed_accessor\d*)$/;

/** Keeps of an argument what gives its type. `x[0].contiguous().data_ptr<T>()` needs no `x`. */
function simplifyArgument(edits: Edits, [from, to]: Span): void {
  const { tokens } = edits;
  const cast = /^(reinterpret|static)_cast$/.test(tokens.at(from))
    ? (tokens.angle(from + 1) ?? from) + 1
    : from;
  if (tokens.at(cast) === '(' && cast > from && tokens.at(cast - 2) === '*')
    edits.replaceAll(tokens.inside(cast), '(void*)0');
  for (let i = from; i < to; i = tokens.after(i)) {
    const isMethod =
      ['.', '->'].includes(tokens.at(i)) &&
      TENSOR_METHOD.test(tokens.at(i + 1)) &&
      tokens.at(i + 2) === '<';
    if (isMethod)
      edits.replaceAll(
        [tokens.at(from) === '(' ? tokens.after(from) : from, i + 1],
        'at::Tensor().',
      );
  }
}

const namesOf = (tokens: Tokens, own: Declaration) =>
  own.templateParameters!.map((span) => tokens.at(declaredName(tokens, span) ?? -1));

/** Of a call's arguments, keeps only those that decide which of the templates' instances it calls. */
function simplifyCall(edits: Edits, callee: Span, open: number, templates: Declaration[]): void {
  const { tokens } = edits;
  const [own, overload] = templates.filter(
    ({ names }) => names[0] === bareName(tokens.text(callee)),
  );
  const last = callee[1] - 1;
  const explicit =
    tokens.at(last) === '>' ? tokens.split([tokens.angle(last)! + 1, last]).length : 0;
  const deduced = own ? namesOf(tokens, own).slice(explicit) : [];
  const parameters = own ? parametersOf(tokens, own) : [];
  for (const [i, span] of tokens.split(tokens.inside(open)).entries()) {
    const decides = tokens
      .words(parameters[i] ?? parameters.at(-1) ?? [0, 0])
      .some((word) => deduced.includes(word));
    if (decides || overload) simplifyArgument(edits, span);
    else edits.replaceAll(span, 'kw_any()');
  }
}

/** Host templates stand between a dispatch macro and its launch, and one unknown argument loses the call. */
function simplifyHostCalls(edits: Edits, all: Declaration[]): void {
  const { tokens } = edits;
  const hosts = all.filter((own) => own.kind === 'function' && own.body !== null);
  const templates = hosts.filter(
    (own) =>
      own.templateParameters?.length &&
      !specifiersOf(tokens, own).some((word) => /^(__global__|__device__|constexpr)$/.test(word)),
  );
  const names = new Set(templates.map((own) => own.names[0]));
  for (const { body, span } of hosts) {
    // From the end, so that an outer call's edits replace an inner one's.
    for (let i = span[1]; i > body!; i--) {
      if (!names.has(tokens.at(i))) continue;
      const open = tokens.at(i + 1) === '<' ? (tokens.angle(i + 1) ?? i) + 1 : i + 1;
      if (tokens.at(open) === '(') simplifyCall(edits, [i, open], open, templates);
    }
  }
}

/** After an error in a template, g++ instantiates only the constexpr functions that it calls. */
function makeConstexpr(edits: Edits, declarations: Declaration[], inTemplate = false): void {
  for (const own of declarations) {
    const isTemplate = inTemplate || own.templateParameters !== null;
    makeConstexpr(edits, own.members, isTemplate);
    if (
      isTemplate &&
      own.kind === 'function' &&
      edits.tokens.at(own.head) !== 'requires' &&
      !specifiersOf(edits.tokens, own).includes('constexpr')
    )
      edits.before(own.head, ' constexpr ');
  }
}

/** Whether a template's parameter is a type: `class T`, or with a concept, `std::integral T`. */
function isType(tokens: Tokens, span: Span, concepts: Set<string>): boolean {
  const text = tokens.text(span);
  if (/^(class|typename)\b/.test(text)) return !text.includes('::');
  const [, kind = ''] = /^(?:\w*\s*::\s*)*(\w+)/.exec(text) ?? [];
  return concepts.has(kind) && !tokens.words(span).includes('auto');
}

/** An `insistent` one is for g++, where errors in the host code hid an instance. */
export function listingUnit(
  tokens: Tokens,
  all: Declaration[],
  templates: Declaration[],
  insistent: boolean,
): string {
  const edits = new Edits(tokens);
  dropPragmasOfMacros(edits);
  for (const [i, { text }] of tokens.list.entries()) {
    if (QUALIFIER.test(text)) edits.replace(i, '');
    else if (/^__(launch_bounds|cluster_dims)__$/.test(text))
      edits.replaceAll([i, tokens.after(i + 1)]);
  }
  for (const { kernel, arguments: open } of launchesIn(tokens)) {
    edits.replaceAll([kernel[1], open]);
    simplifyCall(edits, kernel, open, templates);
  }
  if (insistent) simplifyHostCalls(edits, all);
  const concepts = new Set(
    [...tokens.source.matchAll(/\bconcept\s+(\w+)\s*=/g)].map(([, name]) => name!),
  );
  for (const own of all) {
    const onDevice = specifiersOf(tokens, own).some((word) => /^__(global|device)__$/.test(word));
    const index = templates.findIndex(({ span }) => span[0] === own.span[0]);
    if (
      !onDevice ||
      own.kind !== 'function' ||
      own.body === null ||
      specifiersOf(tokens, own).includes('constexpr')
    )
      continue;
    const witness = (own.templateParameters ?? []).map((span, i) => {
      const name = namesOf(tokens, own)[i];
      const pack = tokens.find(span, '...') < span[1] ? '...' : '';
      return !name || tokens.at(span[0]) === 'template'
        ? 'int'
        : isType(tokens, span, concepts)
          ? name + pack
          : `char[sizeof(${name}) + (${name} == ${name})]${pack}`;
    });
    edits.replaceAll(
      [own.body, own.span[1]],
      index < 0 ? '{}' : `{ kw_types_${index}<${witness}>::used(); }`,
    );
  }
  if (insistent) makeConstexpr(edits, all);
  return preludeFor(templates) + edits;
}

/**
 * The arguments of each instance of the template with this index. Before its warning, g++ says
 * `In instantiation of 'void k(T*) [with T = float; int N = 4]'`. After it, clang names it outright.
 */
export function argumentsIn(log: string, index: number, count: number, clang: boolean): string[][] {
  const reports = log
    .split(clang ? /^(?=.*: (?:warning|error): )/m : /^(?=.*: In instantiation of ')/m)
    .filter((report) => report.includes(`kw-template-${index}.`));
  return reports.flatMap((report) => {
    const list = (
      clang
        ? /function template specialization '(?:[^<]*)<(.*)>' requested/
        : /^.*\[with (.*)\]':$/m
    )
      .exec(report)?.[1]
      ?.replace(/(\{anonymous\}|\(anonymous namespace\))::/g, '');
    if (!list || /lambda|<unnamed|<type error/.test(list)) return [];
    if (clang) return [splitList(list)];
    const values = list.split('; ').slice(0, count);
    return [
      values.map((part) => part.replace(/^.*? = /, '').replace(/^\{(.*)\}$/, '$1')).filter(Boolean),
    ];
  });
}
