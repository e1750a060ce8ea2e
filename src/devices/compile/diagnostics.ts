import { unique } from '../../core/collections.ts';
import { fail } from '../../core/errors.ts';
import { findKernels } from '../../formats/cuda-source.ts';
import { isFile, readText } from '../../system/files.ts';
import { shortPath } from '../../system/paths.ts';
import { lastLines } from '../../system/programs.ts';
import { type BuildRequest, includePath } from './build.ts';
import { LINES_PER_ENTRY, PROBE_FILE, PROBE_HEADER } from './probe.ts';
import { readSources } from './sources.ts';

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

/** The kernels that a source and its headers declare, as far as reading the text can tell. */
export const kernelsIn = (request: BuildRequest) =>
  [...readSources(request.source, includePath(request)).values()].flatMap(findKernels);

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
  const known = kernelsIn(request).map(({ name, templateParameters }) =>
    templateParameters.length
      ? `${name}<${templateParameters.map((p) => p.name).join(', ')}>`
      : name,
  );
  return fail(
    'bad-declaration',
    `The plan's kernel "${entry.kernel}" is not one kernel of ${shortPath(request.source)} (${message}).`,
    `Give the full name, with namespace and template arguments. The file has: ${unique(known).join(', ') || 'no kernels'}.`,
  );
}

const SHOWN_ERRORS = 5;

export function failCompile(request: BuildRequest, compiler: string, log: string): never {
  const errors = parseDiagnostics(log).filter(({ severity }) => severity === 'error');
  const generated = ({ file }: Diagnostic) => file === PROBE_FILE || file === PROBE_HEADER;
  const own = errors.filter((error) => !generated(error));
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
  const fatal = log.split('\n').filter((line) => /error|fatal/i.test(line));
  const details =
    shown.slice(0, SHOWN_ERRORS).join('\n') || fatal.slice(0, SHOWN_ERRORS).join('\n');
  return fail(
    'compile-error',
    `${shortPath(request.source)} does not compile with ${compiler}:\n${details || lastLines(log, 8)}${more}`,
    'Correct the source and run the command again.',
  );
}
