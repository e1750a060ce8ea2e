/**
 * Lists a file's kernels, with the template instances that its own host code asks for. The host's
 * compiler is the witness: each template kernel's body becomes a warning that names the instance.
 * A compiler goes on past errors, so host code that needs an absent library does no harm.
 */
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { unique } from '../../core/collections.ts';
import { bareName, findKernels } from '../../formats/cuda/functions.ts';
import {
  type Declaration,
  declaredName,
  launchesIn,
  outline,
  parametersOf,
  qualifiedName,
  specifiersOf,
} from '../../formats/cuda/outline.ts';
import { Edits, type Span, Tokens } from '../../formats/cuda/tokens.ts';
import { tempFolder } from '../../system/files.ts';
import { runProgram } from '../../system/programs.ts';
import { type BuildRequest, includePath } from '../compile/build.ts';
import { failCompile } from '../compile/diagnostics.ts';
import { includeLine, prepare } from '../compile/prepare.ts';
import { defineLines } from '../compile/probe.ts';
import { readSources } from '../compile/sources.ts';
import { hasHostCompiler, hostCompiler } from './toolchain.ts';
import { ownParts } from './translate/translate.ts';
import { preprocess, Refused } from './unit.ts';

export interface FoundKernel {
  name: string;
  /** Each as C++ names it. Empty for a template that the file never uses. */
  instances: string[];
}

const PRELUDE = `template <class... A> struct kw_types { [[deprecated]] static void used(); };
struct kw_any { template <class T> operator T() const; };\n`;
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

function listingUnit(tokens: Tokens, templates: Declaration[]): string {
  const edits = new Edits(tokens);
  for (const [i, { text }] of tokens.list.entries()) {
    if (QUALIFIER.test(text)) edits.replace(i, '');
    else if (/^__(launch_bounds|cluster_dims)__$/.test(text))
      edits.replaceAll([i, tokens.after(i + 1)]);
  }
  const namesOf = (own: Declaration) =>
    own.templateParameters!.map((span) => tokens.at(declaredName(tokens, span) ?? -1));
  for (const { kernel, arguments: open } of launchesIn(tokens)) {
    edits.replaceAll([kernel[1], open]);
    const own = templates.find(({ names }) => names[0] === bareName(tokens.text(kernel)));
    const explicit =
      tokens.at(kernel[1] - 1) === '>'
        ? tokens.split([tokens.angle(kernel[1] - 1)! + 1, kernel[1] - 1]).length
        : 0;
    const deduced = own ? namesOf(own).slice(explicit) : [];
    const parameters = own ? parametersOf(tokens, own) : [];
    for (const [i, span] of tokens.split(tokens.inside(open)).entries()) {
      const decides = tokens
        .words(parameters[i] ?? parameters.at(-1) ?? [0, 0])
        .some((word) => deduced.includes(word));
      if (decides) simplifyArgument(edits, span);
      else edits.replaceAll(span, 'kw_any()');
    }
  }
  for (const own of outline(tokens)) {
    const onDevice = specifiersOf(tokens, own).some((word) => /^__(global|device)__$/.test(word));
    const isTemplate = templates.some(({ span }) => span[0] === own.span[0]);
    if (
      !onDevice ||
      own.kind !== 'function' ||
      own.body === null ||
      specifiersOf(tokens, own).includes('constexpr')
    )
      continue;
    const witness = (own.templateParameters ?? []).map((span, i) => {
      const name = namesOf(own)[i];
      const pack = tokens.find(span, '...') < span[1] ? '...' : '';
      return !name || tokens.at(span[0]) === 'template'
        ? 'int'
        : /^(class|typename)$/.test(tokens.at(span[0])) && !tokens.text(span).includes('::')
          ? name + pack
          : `char[sizeof(${name}) + (${name} == ${name})]${pack}`;
    });
    edits.replaceAll(
      [own.body, own.span[1]],
      isTemplate ? `{ kw_types<${witness}>::used(); }` : '{}',
    );
  }
  return PRELUDE + edits;
}

/** g++: `In instantiation of 'void k(T*) [with T = float; int N = 4]'`. clang names it outright. */
function instancesIn(log: string, name: string, parameters: number): string[] {
  const fromGcc = [...log.matchAll(/In instantiation of '(.*?)\(.*\[with (.*)\]':$/gm)]
    .filter(([, head]) => head!.split(/[ :]/).at(-1) === bareName(name))
    .map(([, , list]) =>
      list!
        .split('; ')
        .slice(0, parameters)
        .map((part) => part.replace(/^.*? = /, '').replace(/^\{(.*)\}$/, '$1'))
        .filter(Boolean),
    );
  const fromClang = [
    ...log.matchAll(
      /in instantiation of function template specialization '([^<]*)<(.*)>' requested/g,
    ),
  ]
    .filter(([, head]) => head!.split('::').at(-1) === bareName(name))
    .map(([, , list]) => [list!]);
  const named = [...fromGcc, ...fromClang].map((values) =>
    `${name}<${values.join(', ')}>`.replace(/(\{anonymous\}|\(anonymous namespace\))::/g, ''),
  );
  return unique(named).filter((instance) => !/lambda|<unnamed|<type error/.test(instance));
}

export function findInstances(request: BuildRequest, capability: number): FoundKernel[] {
  if (!hasHostCompiler()) {
    const kernels = [...readSources(request.source, includePath(request)).values()].flatMap(
      findKernels,
    );
    return kernels.map(({ name, templateParameters }) => ({
      name,
      instances: templateParameters.length ? [] : [name],
    }));
  }
  using folder = tempFolder();
  const { path, version, clang } = hostCompiler();
  const prepared = prepare(request, 'tolerant', folder.path);
  const file = join(folder.path, 'unit.cu');
  writeFileSync(
    file,
    [...defineLines(prepared.defines), includeLine(prepared.source), ''].join('\n'),
  );
  let text: string;
  try {
    ({ text } = preprocess(
      file,
      { ...prepared, flags: request.flags, capability, analysed: false },
      folder.path,
    ));
  } catch (error) {
    if (error instanceof Refused) failCompile(request, version, error.log);
    throw error;
  }
  const tokens = new Tokens(text, ownParts(text));
  const kernels = outline(tokens).filter(
    (own) =>
      own.kind === 'function' &&
      own.body !== null &&
      specifiersOf(tokens, own).includes('__global__'),
  );
  const templates = kernels.filter(({ templateParameters }) => templateParameters?.length);
  let log = '';
  if (templates.length) {
    writeFileSync(join(folder.path, 'listing.ii'), listingUnit(tokens, templates));
    const lenience = clang
      ? ['-ferror-limit=0', '-fno-caret-diagnostics']
      : ['-fpermissive', '-fno-diagnostics-show-caret'];
    log = runProgram(path, ['-std=c++17', '-fsyntax-only', ...lenience, 'listing.ii'], {
      cwd: folder.path,
    }).stderr;
  }
  return kernels
    .filter(({ templateParameters }) => templateParameters?.length !== 0)
    .map((own) => {
      const name = qualifiedName(own);
      return {
        name,
        instances: own.templateParameters
          ? instancesIn(log, name, own.templateParameters.length)
          : [name],
      };
    });
}
