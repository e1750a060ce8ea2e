/** Decides whether a source that the host's compiler refused is wrong, or beyond the cpu device. */
import { join } from 'node:path';
import { fail } from '../../core/errors.ts';
import { tempFolder } from '../../system/files.ts';
import { isInside, shortPath } from '../../system/paths.ts';
import { runProgram } from '../../system/programs.ts';
import { type BuildRequest, includeFlags } from '../compile/build.ts';
import {
  type Diagnostic,
  failCompile,
  isGenerated,
  parseDiagnostics,
} from '../compile/diagnostics.ts';
import { olderCudaFix } from '../compile/fixes.ts';
import { failMissingHeader, missingHeaderIn } from '../compile/missing-headers.ts';
import { defineLines } from '../compile/probe.ts';
import { findTool } from '../cuda/toolkit.ts';
import { HEADERS, hostCompiler } from './toolchain.ts';
import type { Refused } from './unit.ts';

const UNKNOWN =
  /not declared|not been declared|does not name a|is not a member|no member named|undeclared identifier|unknown type|no (type|template) named|no arguments to/;
const CUDA_NAME =
  /^(cu(da|blas|dnn|fft|rand|sparse|solver|tensor)?[A-Z]|curand_|CU[a-z]|CU(DA|BLAS|DNN|FFT|RAND|SPARSE|SOLVER|TENSOR)?_|CUB_|THRUST_|nccl|npp|nv(ml|rtc|tx)|__[a-z]|tex\w*\d|surf\w*\d)|^(cub|thrust|cuda|cute|cutlass|cooperative_groups|nvcuda)\b/;

export const LACKS_FIX = 'Run it on a GPU, or give that part a plain body under #ifdef KW_CPU.';

/** The part of CUDA that an error says is unknown, if it says that. */
function unknownFeature({ message }: Diagnostic): string | undefined {
  const names = [
    ...message.split(/; did you mean| \{aka/)[0]!.matchAll(/['‘](?:struct |class )?([\w:]+)/g),
  ].map(([, name]) => name!);
  if (!UNKNOWN.test(message) || !names.some((name) => CUDA_NAME.test(name))) return undefined;
  const [first, second] = names as [string, string?];
  if (!second || first === second) return first;
  return /has no member/.test(message) ? `${first}::${second}` : `${second}::${first}`;
}

/** What nvcc says of the source; nothing where it is absent, or itself lacks a header. */
function secondOpinion(
  request: BuildRequest,
  capability: number,
): { accepts: boolean; log: string } | undefined {
  const nvcc = findTool('nvcc');
  if (!nvcc) return undefined;
  using folder = tempFolder();
  const defines = defineLines(request.defines).map((line) =>
    line.replace(/#define (\w+) /, '-D$1='),
  );
  const flags = [
    '-std=c++17',
    `-arch=sm_${capability}`,
    '-rdc=true',
    '--extended-lambda',
    '--expt-relaxed-constexpr',
    ...defines,
    ...includeFlags(request),
    ...request.flags,
  ];
  const { status, stdout, stderr } = runProgram(nvcc, [
    ...flags,
    '-x',
    'cu',
    '-ptx',
    request.source,
    '-o',
    join(folder.path, 'out.ptx'),
  ]);
  return missingHeaderIn(stderr) ? undefined : { accepts: status === 0, log: stdout + stderr };
}

/** `missing` is a header that an earlier attempt, which left nothing out, did not find. */
export function failRefused(
  request: BuildRequest,
  capability: number,
  { log, lacking }: Refused,
  missing?: string,
): never {
  const errors = parseDiagnostics(log).filter(({ severity }) => severity === 'error');
  // CUTLASS is only headers, which run here when they are given.
  const cutlass = lacking.find((header) => /^(cute|cutlass)\//.test(header));
  if (cutlass) failMissingHeader(cutlass, request);
  if (!errors.every(isGenerated) && !missingHeaderIn(log)) {
    const opinion = secondOpinion(request, capability);
    // With no second opinion, an unknown name of CUDA's further down is the likelier cause.
    const first = (opinion ? undefined : errors.find(unknownFeature)) ?? errors[0]!;
    const feature = unknownFeature(first);
    // nvcc may stop at another line only because its release has dropped what the source uses there.
    const objections = parseDiagnostics(opinion?.accepts ? '' : (opinion?.log ?? '')).filter(
      ({ line }) => !feature || errors.some((own) => own.line === line),
    );
    if (objections.length) failCompile(request, 'nvcc', opinion!.log);
    const inOurs = isInside(HEADERS, first.file);
    if (feature || inOurs || opinion?.accepts) {
      const places = [
        ...log.matchAll(/^(.+?):(\d+):\d+: +(?:required from|note: in instantiation)/gm),
      ];
      const [, file = first.file, line = first.line] =
        (inOurs && places.find(([, path]) => !isInside(HEADERS, path!))) || [];
      const what = feature
        ? `${feature}, which the cpu device lacks`
        : `something that the cpu device lacks (${first.message})`;
      fail(
        'unsupported',
        `${shortPath(file)}:${line} uses ${what}.${lacking.length ? ` It has no ${lacking.join(', ')}.` : ''}`,
        olderCudaFix([first, ...errors].map(({ message }) => message)) ?? LACKS_FIX,
      );
    }
  }
  return failCompile(request, hostCompiler().version, log, missing);
}
