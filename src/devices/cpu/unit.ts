/** Takes one source file through the preprocessor, the translator and the compiler. */
import { writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { isFile } from '../../system/files.ts';
import { isInside, packageFile } from '../../system/paths.ts';
import { runProgram, WINDOWS } from '../../system/programs.ts';
import { atLeastCpp17 } from '../compile/build.ts';
import { readDependencies } from '../compile/cache.ts';
import { missingHeaderIn } from '../compile/missing-headers.ts';
import { foreignIncludes, readSources } from '../compile/sources.ts';
import { TORCH_STAND_IN } from '../compile/stand-ins.ts';
import { hasStandIn, writeStandIns } from './headers.ts';
import { FLAGS, HEADERS, hostCompiler, LINK_FLAGS, runtimeLibrary } from './toolchain.ts';
import { withHostView } from './translate/host-view.ts';
import { ONLY_NVCC_TAKES } from './translate/leniency.ts';
import { translateForHost } from './translate/translate.ts';

/** The compiler refused. Callers decide whose fault that is. */
export class Refused extends Error {
  constructor(
    readonly log: string,
    /** Libraries that the source includes, and that the cpu device does not have. */
    readonly lacking: string[] = [],
  ) {
    super(log);
  }
}

export interface UnitOptions {
  includeDirs: readonly string[];
  /** nvcc's flags. Those that mean something to a preprocessor, and `-std`, are followed. */
  flags: readonly string[];
  capability: number;
  analysed: boolean;
  /** See TranslateOptions for these two. */
  unshared?: boolean;
  program?: boolean;
  /** Takes it as C++: untranslated, and without cuda_runtime.h unless it includes that. */
  plain?: boolean;
  /** Whether its host code will run. */
  host?: boolean;
  /** Leaves each `#define` in the preprocessed text. */
  keepsMacros?: boolean;
}

const SANITIZE = '-fsanitize=thread,alignment,signed-integer-overflow';
const ANALYSIS = {
  gcc: [
    '-fno-wrapv',
    SANITIZE,
    '--param=tsan-instrument-func-entry-exit=0',
    '--param=tsan-distinguish-volatile=1',
  ],
  clang: [
    '-fno-wrapv',
    SANITIZE,
    '-fno-sanitize-thread-func-entry-exit',
    ...['distinguish-volatile', 'instrument-read-before-write'].flatMap((name) => [
      '-mllvm',
      `-tsan-${name}=1`,
    ]),
  ],
};
/** Line tables for reports, and sections so that the linker drops host code that nothing calls. */
const CODE = ['-gdwarf-4', '-g1', '-ffunction-sections', '-fdata-sections', '-fno-plt'];

/** libcu++ gives these to C++17. The host's library, which stands in for it, has them from C++20. */
const BACKPORTED = /^cuda\/std\/(span|bit|numbers|concepts|ranges)$/;

export const followedFlags = (flags: readonly string[]): string[] =>
  atLeastCpp17(flags).flatMap((flag, i) => {
    const takesNext = /^(-[DUI]|-include|-isystem)$/;
    if (takesNext.test(flags[i - 1] ?? '')) return [];
    return takesNext.test(flag)
      ? [flag, flags[i + 1]!]
      : /^(-[DUI].|--?std=|-fopenmp$)/.test(flag)
        ? [flag.replace(/^--/, '-')]
        : [];
  });

function standardFor(headers: string[], flags: readonly string[]): string {
  const given = followedFlags(flags).findLast((flag) => flag.startsWith('-std=')) ?? '-std=c++17';
  return headers.some((name) => BACKPORTED.test(name)) ? given.replace(/17$/, '20') : given;
}

/** As on a GPU, Hopper's code is built for sm_90a. */
const deviceMacros = (capability: number) => [
  `-D__CUDA_ARCH__=${10 * capability}`,
  ...(capability === 90 ? ['-D__CUDA_ARCH_FEAT_SM90_ALL'] : []),
];

/** `earlier` is what a step before it printed. */
export function runCompiler(args: string[], folder: string, lacking: string[] = [], earlier = '') {
  // The preprocessor's warnings name the headers that were left out.
  const flags = FLAGS.filter((flag) => flag !== '-w' || !args.includes('-E'));
  const { status, stdout, stderr } = runProgram(hostCompiler().path, [...flags, ...args], {
    cwd: folder,
  });
  if (status !== 0) throw new Refused(stderr + earlier, lacking);
  return { text: stdout, log: stderr };
}

/** `named` are the toolkit's headers that only a macro names. */
function preprocessWith(file: string, options: UnitOptions, folder: string, named: string[]) {
  // A toolkit's own headers would not compile here.
  const includeDirs = options.includeDirs.filter((path) => !isFile(join(path, 'cuda_runtime.h')));
  const texts = readSources(file, includeDirs);
  texts.delete(TORCH_STAND_IN);
  const standIns = join(folder, 'stand-ins');
  const foreign = [...foreignIncludes(texts, includeDirs).map(({ name }) => name), ...named];
  const lacking = writeStandIns(['cuda_runtime.h', ...foreign], standIns);
  const standard = standardFor(foreign, options.flags);
  const args = [
    ...['-E', '-x', 'c++', '-MMD', '-MF', 'read.d', `-DKW_CAPABILITY=${options.capability}`],
    `-D__CUDA_ARCH_LIST__=${10 * options.capability}`,
    ...(hostCompiler().clang ? [] : ['-ftrack-macro-expansion=0']),
    ...(options.keepsMacros ? ['-dD'] : []),
    ...followedFlags(options.flags),
    standard,
    ...includeDirs.map((path) => `-I${path}`),
    ...['-isystem', standIns, '-isystem', HEADERS],
    ...(options.plain ? [] : ['-include', 'cuda_runtime.h']),
    file,
  ];
  const asksWhere = [...texts].some(
    ([path, text]) => !isInside(packageFile('src'), path) && /__CUDA_ARCH_(_|FEAT)/.test(text),
  );
  return {
    ...runCompiler([...deviceMacros(options.capability), ...args], folder, lacking),
    /** The host's reading of the file, where that may differ. */
    readAsHost: asksWhere ? () => runCompiler(args, folder, lacking).text : undefined,
    lacking,
    standard,
    read: readDependencies(join(folder, 'read.d'), folder).filter(
      (path) => !path.startsWith(HEADERS),
    ),
  };
}

export function preprocess(file: string, options: UnitOptions, folder: string) {
  for (const named: string[] = []; ; ) {
    try {
      return preprocessWith(file, options, folder, named);
    } catch (error) {
      const missing = error instanceof Refused && missingHeaderIn(error.log);
      if (!missing || named.includes(missing) || !hasStandIn(missing)) throw error;
      named.push(missing);
    }
  }
}

/** Gives the second's result where the first is refused. If both are, the first refusal counts. */
export function orElse<T>(first: () => T, second: (refusal: Refused) => T): T {
  try {
    return first();
  } catch (refusal) {
    if (!(refusal instanceof Refused)) throw refusal;
    try {
      return second(refusal);
    } catch (error) {
      throw error instanceof Refused ? refusal : error;
    }
  }
}

/** Compiles to `object`. */
export function compileUnit(file: string, object: string, options: UnitOptions, folder: string) {
  const { clang } = hostCompiler();
  const { text, log, lacking, read, readAsHost, standard } = preprocess(file, options, folder);
  const analysis = options.analysed ? ANALYSIS[clang ? 'clang' : 'gcc'] : [];
  const language = [standard, ...options.flags.filter((flag) => flag === '-fopenmp')];
  const attempt = (own: string, lenient: boolean) => {
    const translation = options.plain
      ? { text: own, functions: [] }
      : translateForHost(own, { ...options, clang, lenient });
    writeFileSync(join(folder, 'unit.ii'), translation.text);
    const flags = [...CODE, ...analysis, ...language, ...(lenient ? ['-fpermissive'] : [])];
    runCompiler([...flags, '-c', 'unit.ii', '-o', object], folder, lacking, log);
    return { read, functions: translation.functions };
  };
  const compile = (own: string) => {
    try {
      return attempt(own, false);
    } catch (error) {
      if (error instanceof Refused && ONLY_NVCC_TAKES.test(error.log)) return attempt(own, true);
      throw error;
    }
  };
  if (!options.host || !readAsHost) return compile(text);
  // A host's function may need something that only the host's reading declares.
  return orElse(
    () => compile(options.plain ? readAsHost() : withHostView(text, readAsHost())),
    () => compile(text),
  );
}

export function link(inputs: string[], output: string, analysed: boolean, folder: string): void {
  const wrapped = analysed
    ? ['memcpy', 'memmove', 'memset'].map((name) => `-Wl,--wrap=${name}`)
    : [];
  runCompiler(
    [
      ...inputs,
      runtimeLibrary(),
      ...LINK_FLAGS,
      ...(WINDOWS ? [] : ['-Xlinker', '-rpath', '-Xlinker', dirname(runtimeLibrary())]),
      '-Wl,--gc-sections,--no-undefined',
      ...wrapped,
      '-o',
      output,
    ],
    folder,
  );
}
