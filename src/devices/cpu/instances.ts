/** Lists a file's kernels, with the template instances that its own host code asks for. */
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { unique } from '../../core/collections.ts';
import {
  findKernels,
  functionAt,
  isTypeParameter,
  likelyArgument,
  type SourceFunction,
  signatureOf,
} from '../../formats/cuda/functions.ts';
import {
  type Declaration,
  outline,
  qualifiedName,
  specifiersOf,
} from '../../formats/cuda/outline.ts';
import { Tokens } from '../../formats/cuda/tokens.ts';
import { tempFolder } from '../../system/files.ts';
import { runProgram } from '../../system/programs.ts';
import { type BuildRequest, includePath } from '../compile/build.ts';
import { headersLeftOut, unknownAmong } from '../compile/missing-headers.ts';
import { readSources } from '../compile/sources.ts';
import { argumentsIn, listingUnit } from './listing.ts';
import { readTolerantly } from './reading.ts';
import { hasHostCompiler, hostCompiler } from './toolchain.ts';
import { ownParts } from './translate/translate.ts';

export interface FoundKernel {
  name: string;
  /** Each as C++ names it. Empty for a template that the file never uses. */
  instances: string[];
  /** For such a template, an instance of likely arguments, if each has one. */
  guess?: string;
}

/** No number is made up where the launch that gives it may only be hidden by a missing header. */
function guessedArguments(
  { templateParameters }: SourceFunction,
  mayBeHidden = false,
): string[] | undefined {
  const values = templateParameters.map((own) =>
    mayBeHidden && !isTypeParameter(own) ? own.initial : likelyArgument(own),
  );
  return values.every(Boolean) ? (values as string[]) : undefined;
}

/** Spells a kernel's instances. Where its name does not pick it, its parameters' types follow. */
function spelling(
  tokens: Tokens,
  own: Declaration,
  all: Declaration[],
  callable: Map<string, string>,
) {
  const [name, found] = [qualifiedName(own), functionAt(tokens, own)];
  const isSpecial = own.templateParameters?.length === 0;
  const written =
    tokens.at(own.parameters! - 1) === '>'
      ? tokens.text([tokens.angle(own.parameters! - 1)!, own.parameters!])
      : '';
  const namesakes = all
    .filter((other) => other.kind === 'function' && qualifiedName(other) === name)
    .filter(
      ({ templateParameters, head }) =>
        templateParameters?.length !== 0 && !/^(extern|template)$/.test(tokens.at(head)),
    )
    .map((other) =>
      `${other.templateParameters?.length}${signatureOf(functionAt(tokens, other), new Map())}`.replace(
        /\s/g,
        '',
      ),
    );
  const isAmbiguous = unique(namesakes).length > 1 || (isSpecial && !written);
  const neighbours = all
    .filter(({ kind, namespaces }) => kind !== 'function' && namespaces.length)
    .filter(({ namespaces }) => namespaces.every((part, i) => part === own.namespaces[i]))
    .flatMap(({ names, namespaces }) =>
      names.map((word) => [word, [...namespaces, word].join('::')] as const),
    );
  // In a template's arguments, g++ leaves out the kernel's own namespaces, and those of a function.
  const inner = all.flatMap(({ namespaces }) => {
    const depth = namespaces.findIndex((part, i) => part !== own.namespaces[i]);
    return depth > 0
      ? [[namespaces[depth]!, namespaces.slice(0, depth + 1).join('::')] as const]
      : [];
  });
  const near = new Map([...inner, ...neighbours]);
  const qualified = (value: string) =>
    value.replace(
      /(?<![\w:])\w+/g,
      (word, at) =>
        near.get(word) ??
        (at === 0 && value[word.length] !== ':' ? callable.get(word) : undefined) ??
        word,
    );
  return (printed: string[] = []) => {
    const values = printed.map(qualified);
    const given = values.map(
      (value, i) => [found.templateParameters[i]?.name ?? '', value] as const,
    );
    const signature = isAmbiguous ? signatureOf(found, new Map([...neighbours, ...given])) : '';
    return name + (own.templateParameters?.length ? `<${values.join(', ')}>` : written) + signature;
  };
}

/** `leftOut` are the headers that were not found. */
export function findInstances(
  request: BuildRequest,
  capability: number,
): { kernels: FoundKernel[]; leftOut: string[] } {
  if (!hasHostCompiler()) {
    const kernels = [...readSources(request.source, includePath(request)).values()]
      .flatMap(findKernels)
      .map((own) => {
        const [values, isTemplate] = [guessedArguments(own), own.templateParameters.length];
        const guess = values && `${own.name}<${values.join(', ')}>`;
        return { name: own.name, instances: isTemplate ? [] : [own.name], guess };
      });
    return { kernels, leftOut: [] };
  }
  using folder = tempFolder();
  const { path, clang } = hostCompiler();
  const { text, log: notes, standard } = readTolerantly(request, capability, folder.path);
  const tokens = new Tokens(text, ownParts(text));
  const all = outline(tokens);
  const kernels = all.filter(
    (own) =>
      own.kind === 'function' &&
      own.body !== null &&
      specifiersOf(tokens, own).includes('__global__'),
  );
  const templates = kernels.filter(({ templateParameters }) => templateParameters?.length);
  const listing = (insistent: boolean) => {
    writeFileSync(join(folder.path, 'listing.ii'), listingUnit(tokens, all, templates, insistent));
    const lenience = clang
      ? ['-ferror-limit=0', '-fno-caret-diagnostics']
      : ['-fpermissive', '-fno-diagnostics-show-caret'];
    const flags = [insistent ? '-std=c++2b' : standard, '-fsyntax-only', ...lenience];
    return runProgram(path, [...flags, 'listing.ii'], { cwd: folder.path }).stderr;
  };
  let log = templates.length ? listing(false) : '';
  if (
    !clang &&
    log.includes('error:') &&
    templates.some((_, i) => !argumentsIn(log, i, 0, clang).length)
  )
    log += listing(true);
  const callable = new Map(
    all.filter(({ kind }) => kind === 'function').map((own) => [own.names[0]!, qualifiedName(own)]),
  );
  const leftOut = headersLeftOut(notes);
  const mayBeHidden = Boolean(unknownAmong(leftOut));
  const found = kernels.map((own): FoundKernel => {
    const [name, spell, index] = [
      qualifiedName(own),
      spelling(tokens, own, all, callable),
      templates.indexOf(own),
    ];
    if (index < 0) return { name, instances: [spell()] };
    const instances = argumentsIn(log, index, own.templateParameters!.length, clang).map(spell);
    const guessed = guessedArguments(functionAt(tokens, own), mayBeHidden);
    return { name, instances: unique(instances), guess: guessed && spell(guessed) };
  });
  return { kernels: found, leftOut };
}
