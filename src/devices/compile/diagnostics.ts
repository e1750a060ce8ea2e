import { unique } from '../../core/collections.ts';
import { fail } from '../../core/errors.ts';
import {
  bareName,
  entryName,
  findFunctions,
  signatureOf,
  splitDemangled,
} from '../../formats/cuda/functions.ts';
import { isFile, readText } from '../../system/files.ts';
import { shortPath } from '../../system/paths.ts';
import { lastLines } from '../../system/programs.ts';
import { type BuildRequest, includePath, lacksTorch } from './build.ts';
import { macroFix, olderCudaFix, relocationFix, standardFix } from './fixes.ts';
import {
  failIfInProject,
  failMissingHeader,
  headersLeftOut,
  libraryOf,
  missingHeaderIn,
  unknownAmong,
} from './missing-headers.ts';
import { LINES_PER_ENTRY, PROBE_FILE, PROBE_HEADER } from './probe.ts';
import { readSources } from './sources.ts';
import { PYTORCH_NAME } from './stand-ins.ts';

export interface Diagnostic {
  file: string;
  line: number;
  severity: 'error' | 'warning';
  message: string;
}

/** `file(12): error: ...` from NVIDIA's compilers, `file:12:3: error: ...` from g++ and clang. */
const DIAGNOSTIC =
  /^(.+?)(?:\((\d+)\)|:(\d+)(?::\d+)?): (?:fatal |catastrophic )?(error|warning)(?: #[\w-]+)?: (.*)$/gm;

export function parseDiagnostics(log: string): Diagnostic[] {
  return [...log.matchAll(DIAGNOSTIC)].map(([, file, nvidiaLine, gnuLine, severity, message]) => ({
    file: file!,
    line: Number(nvidiaLine ?? gnuLine),
    severity: severity as Diagnostic['severity'],
    message: message!.trim(),
  }));
}

/** The functions of a source and its headers, as far as reading the text can tell. */
export const functionsIn = (request: BuildRequest) =>
  [...readSources(request.source, includePath(request))].flatMap(([file, text]) =>
    findFunctions(text).map((found) => ({ ...found, file })),
  );

/** The kernel or launcher of this name. */
export function functionNamed(request: BuildRequest, name: string) {
  const namesakes = functionsIn(request).filter((own) => bareName(own.name) === entryName(name));
  const { length } = splitDemangled(name).parameters;
  return namesakes.find(({ parameters }) => parameters.length === length) ?? namesakes[0];
}

/** Whether the first error is a slip that no missing header or host code explains. Leaving it out would hide it. */
export function isSyntaxError(log: string): boolean {
  // NVRTC objects to any host code before it reads it.
  const first = /error\b(?!.*JIT mode).*(\n.*)?/.exec(log)?.[0] ?? '';
  return (
    /^error:? expected ((an |primary-)?expression|a declaration|unqualified-id)/.test(first) &&
    !first.includes('<<<')
  );
}

export const isGenerated = ({ file }: Diagnostic): boolean =>
  file === PROBE_FILE || file === PROBE_HEADER;

/** For an entry that is of the wrong kind, or is of the right kind and has only a `prototype`. */
export function failNotKernel(request: BuildRequest, name: string, prototype: boolean): never {
  const file = shortPath(request.source);
  if (prototype)
    fail(
      'bad-declaration',
      `${file} declares ${name}, and does not define it.`,
      'Name the file that has its body as `source`.',
    );
  return request.host
    ? fail(
        'bad-declaration',
        `${name} in ${file} is a kernel, not a launcher.`,
        'Name the host function that launches it, or write a `plan`.',
      )
    : fail(
        'bad-declaration',
        `${name} in ${file} is not a kernel: it is compiled without __global__.`,
        'Name a kernel, or declare a host function with `launcher` and `args`.',
      );
}

/** An error in the generated lines means that the plan names something the source lacks. */
function failInProbe(request: BuildRequest, { line, message }: Diagnostic): never {
  const entry = request.entries[Math.floor(line / LINES_PER_ENTRY) - 1] ?? request.entries[0]!;
  const field = entry.fields[(line % LINES_PER_ENTRY) - 1];
  if (field) {
    fail(
      'bad-declaration',
      `Argument ${field.parameter + 1} of ${entry.kernel} sets ${field.path}, which that parameter does not have (${message}).`,
      "Give a struct as an object with the struct's own field names.",
    );
  }
  if (functionNamed(request, entry.kernel)?.isKernel === false && !request.host)
    failNotKernel(request, entry.kernel, false);
  const what = request.host ? 'launcher' : 'kernel';
  const all = functionsIn(request).filter(({ isKernel }) => isKernel !== Boolean(request.host));
  const known = all.map((own) => {
    const { name, templateParameters } = own;
    const isOverloaded = own.isKernel && all.some((other) => other !== own && other.name === name);
    const values = templateParameters.length
      ? `<${templateParameters.map((p) => p.name).join(', ')}>`
      : '';
    return name + values + (isOverloaded ? signatureOf(own, new Map()) : '');
  });
  return fail(
    'bad-declaration',
    `The ${what} "${entry.kernel}" is not one ${what} of ${shortPath(request.source)} (${message}).`,
    `Give the full name, with namespace and template arguments. The file has: ${unique(known).join(', ') || 'none'}.`,
  );
}

/** Where the attempt went without headers, blames the likeliest of them. */
function failForLack(
  request: BuildRequest,
  compiler: string,
  log: string,
  missing: string | undefined,
  details: string,
): void {
  const leftOut = unique([...headersLeftOut(log), ...(missing ? [missing] : [])]);
  failIfInProject(leftOut, request, details);
  // Where nvcc's message names nothing, the line of source below it does.
  const [first = '', line = ''] = details.split('\n');
  const blamed =
    first.replace(/^.*?:\d+: /, '') + (/followed by "::"|qualified name/.test(first) ? line : '');
  if (PYTORCH_NAME.test(blamed) && lacksTorch(request))
    fail(
      'unsupported',
      `${shortPath(request.source)} uses a part of PyTorch that the stand-in for its headers lacks:\n${details}`,
      'Define that part in the file, or leave out the kernel that uses it with --kernel.',
    );
  if (compiler.startsWith('NVRTC') && /\b(std|thrust)(::|")/.test(blamed))
    fail(
      'no-compiler',
      `${shortPath(request.source)} uses a part of the host's libraries that ${compiler} lacks:\n${details}`,
      "Install nvcc: the CUDA toolkit, or conda-forge's cuda-nvcc.",
    );
  // A library's names begin as its header's does.
  const other =
    leftOut.find(
      (header) => libraryOf(header) && details.toLowerCase().includes(libraryOf(header)!),
    ) ?? unknownAmong(leftOut);
  if (other) failMissingHeader(other, request, details);
}

const SHOWN_ERRORS = 5;

/** `missing` is a header that this attempt went without, which may be the cause. */
export function failCompile(
  request: BuildRequest,
  compiler: string,
  log: string,
  missing?: string,
): never {
  const header = missingHeaderIn(log);
  if (header) failMissingHeader(header, request);
  const errors = parseDiagnostics(log).filter(({ severity }) => severity === 'error');
  const own = errors.filter((error) => !isGenerated(error));
  if (errors.length && !own.length) {
    failInProbe(request, errors.find(({ file }) => file === PROBE_FILE) ?? errors[0]!);
  }
  const shown = unique(
    own.map(({ file, line, message }) => {
      const code = isFile(file) ? readText(file).split(/\r?\n/)[line - 1]?.trim() : undefined;
      return `${shortPath(file)}:${line}: ${message}${code ? `\n    ${code.slice(0, 160)}` : ''}`;
    }),
  );
  const more = shown.length > SHOWN_ERRORS ? `\n... and ${shown.length - SHOWN_ERRORS} more` : '';
  const fatal = log
    .split('\n')
    .filter((line) => /error|fatal|undefined reference|multiple definition/i.test(line));
  const details =
    shown.slice(0, SHOWN_ERRORS).join('\n') || fatal.slice(0, SHOWN_ERRORS).join('\n');
  const messages = own.length ? own.map(({ message }) => message) : fatal;
  const older = olderCudaFix(messages);
  if (!older) failForLack(request, compiler, log, missing, details);
  const knob = Object.keys(request.defines).find((name) =>
    new RegExp(`\\w\\s+${name}\\s*[={;]`).test(shown[0] ?? ''),
  );
  const linking = /undefined reference to .main/.test(log)
    ? 'It has no main function. Name the file that has one too, or check its kernels with `kw init`.'
    : /multiple definition/.test(log)
      ? 'Name only the files that are compiled on their own, and not those that another includes.'
      : /undefined reference/.test(log) && 'Name every source file that the code needs.';
  return fail(
    'compile-error',
    `${shortPath(request.source)} does not compile with ${compiler}:\n${details || lastLines(log, 8)}${more}`,
    knob
      ? `The knob ${knob} is a macro, and the source declares that name too. Rename one.`
      : linking ||
          older ||
          relocationFix(details) ||
          standardFix(messages[0], request.flags) ||
          macroFix(messages[0]) ||
          'Correct the source and run the command again.',
  );
}
