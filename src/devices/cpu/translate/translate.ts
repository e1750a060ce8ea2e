/** Rewrites preprocessed CUDA as C++, keeping every line where it is. glue.h has what it calls. */
import {
  type Declaration,
  declaredName,
  declaredNames,
  launchesIn,
  outline,
  parametersOf,
  qualifiedName,
  specifiersOf,
} from '../../../formats/cuda/outline.ts';
import { Edits, type Span, Tokens } from '../../../formats/cuda/tokens.ts';
import { translateAsm } from '../ptx/statement.ts';
import { checkIndexes, pollInLoops } from './bodies.ts';
import { dropPragmasOfMacros, markMemberTemplates } from './leniency.ts';
import { SharedVariables } from './shared.ts';
import { checkSides } from './sides.ts';

export interface Translation {
  text: string;
  /** The functions outside classes, by their full names. */
  functions: { name: string; isKernel: boolean; defined: boolean }[];
}

export interface TranslateOptions {
  /** For the analysis: device code is left unoptimised, so that every access it makes is seen. */
  analysed: boolean;
  clang: boolean;
  /** Makes device functions and variables the file's own, as they are to nvcc without -rdc. */
  unshared?: boolean;
  /** For a whole program, whose functions are the host's unless they are marked, as they are to nvcc. */
  program?: boolean;
  /** Guesses where a call lacks the word `template`. */
  lenient?: boolean;
}

const SPACES = new Set(['__global__', '__device__', '__host__', '__constant__', '__managed__']);
const ALLOCATORS = /^cuda(Malloc(Managed|Host|Pitch|Async)?|HostAlloc)$/;

/** The stretches that are not from system headers, or are from one that has device code. */
export function ownParts(text: string): Span[] {
  const markers = [...text.matchAll(/^# \d+ "(.*)"(.*)$/gm)];
  const parts = markers.map(({ 1: file, 2: flags, index }, i) => ({
    file: file!,
    system: flags!.includes('3'),
    span: [index, markers[i + 1]?.index ?? text.length] as const,
  }));
  const own = new Set(
    parts
      .filter(({ system, span }) => !system || text.slice(...span).includes('__device__'))
      .map(({ file }) => file),
  );
  return parts.filter(({ file }) => own.has(file)).map(({ span }) => span);
}

class Translator {
  readonly edits: Edits;
  readonly #shared: SharedVariables;
  /** The names of the device's variables so far. */
  readonly variables = new Set<string>();
  #registered = 0;

  constructor(
    readonly tokens: Tokens,
    readonly options: TranslateOptions,
  ) {
    this.edits = new Edits(tokens);
    dropPragmasOfMacros(this.edits);
    this.#shared = new SharedVariables(this.edits);
  }

  get #unoptimised(): string {
    const { analysed, clang } = this.options;
    return analysed ? `__attribute__((${clang ? 'optnone, noinline' : 'optimize("O0")'}))` : '';
  }

  /** Changes that need no context. */
  words(kernels: Set<string>): void {
    const { tokens, edits } = this;
    for (const [i, { text, kind }] of tokens.list.entries()) {
      if (kind !== 'word') continue;
      const isCall = tokens.at(i + 1) === '(';
      if (SPACES.has(text)) edits.replace(i, '');
      else if (text === '__noinline__' && tokens.at(i - 1) !== '(')
        edits.replace(i, '__attribute__((noinline))');
      else if (text === '__assert_fail') edits.replace(i, 'kw_assertion_failed');
      else if (isCall && /^__(launch_bounds|cluster_dims)__$/.test(text))
        edits.replaceAll([i, tokens.after(i + 1)]);
      else if (isCall && ALLOCATORS.test(text))
        this.#nameAllocation(tokens.split(tokens.inside(i + 1))[0]);
      else if (text === 'void') {
        const star = i + 1 + Number(tokens.at(i + 1) === 'const');
        if (tokens.at(star) === '*') this.#keepKernelType(star + 1, kernels);
      }
    }
    for (const { kernel, configuration, arguments: open } of launchesIn(tokens)) {
      edits.before(kernel[0], `(kw_cpu::configure(${tokens.text(configuration)}), `);
      edits.replaceAll([kernel[1], open]);
      edits.after(tokens.partner(open), ')');
    }
  }

  #nameAllocation(pointer: Span | undefined): void {
    const name = pointer && /&\s*\(?([\w.[\]>-]+)/.exec(this.tokens.text(pointer))?.[1];
    if (!name) return;
    this.edits.before(pointer[0], `kw_cpu::named("${name}", `);
    this.edits.after(pointer[1] - 1, ')');
  }

  /** A kernel that is cast to `void*` may be launched by that address. `cast` closes the cast's type. */
  #keepKernelType(cast: number, kernels: Set<string>): void {
    const { tokens, edits } = this;
    if (tokens.at(cast) !== ')' && tokens.at(cast) !== '>') return;
    const first = cast + 1 + Number(tokens.at(cast + 1) === '(');
    let last = first + Number(tokens.at(first) === '&');
    while (tokens.at(last + 1) === '::') last += 2;
    const launching =
      tokens.at(cast) === ')' && /^cudaLaunch\w*Kernel$/.test(tokens.at(tokens.partner(cast) - 2));
    if (!kernels.has(tokens.at(last)) && !(launching && tokens.at(last + 1) === ',')) return;
    if (tokens.at(last + 1) === '<') last = tokens.angle(last + 1) ?? last;
    edits.before(first, 'kw_cpu::erased(');
    edits.after(last, ')');
  }

  /** As with nvcc, the function that the host calls is a stub. Its body becomes what each thread runs. */
  #kernel(own: Declaration): void {
    const { tokens, edits } = this;
    const all = parametersOf(tokens, own).map((span) => {
      const at = declaredName(tokens, span);
      if (at === undefined) return undefined;
      const pack = tokens.at(at - 1) === '...' ? '...' : '';
      const isReference = /&\s*(__restrict_*|\.\.\.)?$/.test(tokens.text([span[0], at]));
      return { name: tokens.at(at), pack, isReference };
    });
    const named = all.filter((one) => !!one);
    // A GPU is given only a reference's address, so what it refers to is not copied here either.
    const captures = named.flatMap(({ name, pack, isReference }) =>
      isReference ? `&${name}${pack}` : [],
    );
    const shown = all.map((one) =>
      one
        ? (one.isReference ? `__builtin_addressof(${one.name})` : one.name) + one.pack
        : 'kw_cpu::Unnamed()',
    );
    const attribute = (name: string) => {
      const at = tokens.find([own.head, own.body!], name);
      return at < own.body! ? tokens.text(tokens.inside(at + 1)) : null;
    };
    const parameters = named.map(
      ({ name, pack }) => `kw_cpu::Parameter<decltype(${name})>${pack} ${name}`,
    );
    edits.replace(tokens.find([own.head, own.body!], '__global__'), '__attribute__((noinline))');
    edits.before(
      own.body!,
      `{ kw_cpu::show_arguments(${shown.join(', ')}); kw_cpu::launch_body(__PRETTY_FUNCTION__, ${own.templateParameters?.length ?? 0}, kw_cpu::most_threads(${attribute('__launch_bounds__') ?? 0}), ::dim3(${attribute('__cluster_dims__') ?? ''}), ` +
        `[${['=', ...captures].join(', ')}] { [](${parameters.join(', ')}) ${this.#unoptimised} `,
    );
    edits.after(
      tokens.partner(own.body!),
      `(${named.map(({ name, pack }) => `kw_cpu::Argument<decltype(${name})>(${name})${pack}`).join(', ')}); }); }`,
    );
    for (let i = own.body!; i < own.span[1]; i++) {
      if (/^__(func|FUNCTION)__$/.test(tokens.at(i))) edits.replace(i, `"${own.names[0]}"`);
    }
  }

  #function(own: Declaration, specifiers: string[]): void {
    const { tokens, edits } = this;
    const body = tokens.inside(own.body!);
    const isKernel = specifiers.includes('__global__');
    const onDevice = isKernel || specifiers.includes('__device__');
    // A host function has device code only in its lambdas.
    const deviceCode = onDevice
      ? body[0]
      : tokens.list.slice(...body).findIndex(({ text }) => text === '__device__') + body[0];
    if (deviceCode < body[0]) return;
    if (isKernel) this.#kernel(own);
    else if (onDevice && !specifiers.some((word) => word.includes('always_inline'))) {
      edits.replace(tokens.find([own.head, own.body!], '__device__'), this.#unoptimised);
    }
    if (onDevice && this.options.analysed)
      checkIndexes(edits, [own.parameters!, body[1]], this.variables);
    if (onDevice && !specifiers.includes('constexpr'))
      pollInLoops(edits, [own.parameters!, body[1]]);
    for (let i = deviceCode; i < body[1]; i++) {
      if (tokens.at(i) === '__shared__') this.#shared.inFunction(i, body);
      else if (/^(asm|__asm|__asm__)$/.test(tokens.at(i))) translateAsm(edits, i);
      else if (
        tokens.at(i) === 'clock' &&
        tokens.at(i + 1) + tokens.at(i + 2) === '()' &&
        !/^(\.|->|::)$/.test(tokens.at(i - 1))
      )
        edits.replace(i, 'kw_cpu::own_clock');
    }
  }

  #variable(own: Declaration, specifiers: string[]): void {
    if (own.templateParameters) return;
    for (const name of own.kind === 'other' ? own.names : []) this.variables.add(name);
    if (specifiers.some((word) => /^(extern|constexpr|const|typedef)$/.test(word))) return;
    const space = specifiers.includes('__managed__')
      ? 'MANAGED'
      : specifiers.includes('__constant__')
        ? 'CONSTANT'
        : 'DEVICE';
    const last = own.span[1] - 1;
    for (const at of declaredNames(this.tokens, [own.head, last])) {
      const name = this.tokens.at(at);
      this.edits.after(
        last,
        ` static int kw_variable_${this.#registered++} = kw_cpu::register_variable(&${name}, sizeof ${name}, "${name}", kw_cpu::Qualifier::${space});`,
      );
    }
  }

  unshare(own: Declaration): void {
    const specifiers = specifiersOf(this.tokens, own);
    const has = (words: RegExp) => specifiers.some((word) => words.test(word));
    const isMember = own.kind === 'function' && this.tokens.at(own.parameters! - 2) === '::';
    if (own.kind === 'type' || own.templateParameters || isMember) return;
    if (has(/^__(device|constant)__$/) && !has(/^(static|extern|inline|__host__|__shared__)$/))
      this.edits.before(own.head, 'static ');
  }

  declaration(own: Declaration): void {
    const specifiers = specifiersOf(this.tokens, own);
    if (own.kind === 'function') {
      if (own.body !== null) this.#function(own, specifiers);
    } else if (specifiers.includes('__shared__')) this.#shared.outsideFunctions(own);
    else if (specifiers.some((word) => SPACES.has(word))) this.#variable(own, specifiers);
    for (const member of own.members) this.declaration(member);
  }
}

export function translateForHost(preprocessed: string, options: TranslateOptions): Translation {
  const tokens = new Tokens(preprocessed, ownParts(preprocessed));
  const declarations = outline(tokens);
  const functions = declarations
    .filter(({ kind }) => kind === 'function')
    .map((own) => ({
      name: qualifiedName(own),
      isKernel: specifiersOf(tokens, own).includes('__global__'),
      defined: own.body !== null,
    }));
  const translator = new Translator(tokens, options);
  translator.words(
    new Set(
      functions.filter(({ isKernel }) => isKernel).map(({ name }) => name.split('::').at(-1)!),
    ),
  );
  if (options.lenient) markMemberTemplates(translator.edits, declarations);
  for (const own of options.unshared ? declarations : []) translator.unshare(own);
  for (const own of declarations) translator.declaration(own);
  if (options.analysed)
    checkSides(translator.edits, declarations, translator.variables, options.program);
  return { text: String(translator.edits), functions };
}
