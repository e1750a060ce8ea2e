/** What to do about a compiler's error, where its message tells. nvcc, g++ and clang each word it their own way. */
import { unique } from '../../core/collections.ts';

/** The name that a message says is not declared. */
const undeclaredIn = (message: string) =>
  /identifier "(\w+)" is undefined|['‘](\w+)['’] was not declared|(?:undeclared identifier|no arguments to) ['‘](\w+)/
    .exec(message)
    ?.slice(1)
    .find(Boolean);

/** A name that the source never defines is often a macro that its build sets. */
export function macroFix(message = ''): string | undefined {
  const name = undeclaredIn(message);
  return name && /^[A-Z_]/.test(name)
    ? `Correct the source, or if its build sets ${name}, add -D ${name}=VALUE (in a declaration, \`defines\`).`
    : undefined;
}

const CXX20 =
  /['‘"](concept|requires|consteval|constinit)['’"]|^(?=.*\bstd\b).*['‘":](span|ranges|bit_cast|numbers)['’"]/;

export const standardFix = (
  message: string | undefined,
  flags: readonly string[],
): string | undefined =>
  CXX20.test(message ?? '') && !flags.some((flag) => /std=/.test(flag))
    ? 'It is built as C++17. For C++20, add --compiler-flag=-std=c++20 (in a declaration, `flags`).'
    : undefined;

/** Device code that calls across files, or launches kernels, must be relocatable. */
export const needsRelocation = (log: string): boolean =>
  /Unresolved extern|separate compilation|device-side kernel launch/.test(log);

export const relocationFix = (log: string): string | undefined =>
  needsRelocation(log)
    ? "Its device code calls into another file, or launches kernels. Give `kw run` every file, or declare a launcher with `extraSources` and `flags: ['-rdc=true']`."
    : undefined;

const TEXTURE_REFERENCES =
  'CUDA 12 removed texture and surface references: pass a cudaTextureObject_t or cudaSurfaceObject_t.';

/** Names that a release took away. In the advice, `$1` is the pattern's group. */
const REMOVED_NAMES: [RegExp, string][] = [
  [
    /^(__(?:shfl(?:_up|_down|_xor)?|any|all|ballot))$/,
    'From sm_70 on, $1(...) is $1_sync(mask, ...), whose mask is 0xffffffff for a whole warp.',
  ],
  [
    /^(?:cuda(?:Bind|Unbind)(?:Texture|Surface)\w*|(?:texture|surface)Reference)$/,
    TEXTURE_REFERENCES,
  ],
  [/^cudaThreadExit$/, 'CUDA 13 removed cudaThreadExit: call cudaDeviceReset.'],
  [
    /^cudaThread(Synchronize|[GS]et(?:Limit|CacheConfig))$/,
    'CUDA 13 removed cudaThread$1: call cudaDevice$1.',
  ],
];

/** Changes that show in other kinds of message. */
const CHANGED: [RegExp, string][] = [
  [
    /^(?:['‘]?(?:texture|surface)['’]? (?:is not a template|does not name a type)|no template named '(?:texture|surface)').*/,
    TEXTURE_REFERENCES,
  ],
  [
    /^class "cudaDeviceProp" has no member "(clockRate|memoryClockRate|computeMode|deviceOverlap|kernelExecTimeoutEnabled|singleToDoublePrecisionPerfRatio)"$/,
    'CUDA 13 removed cudaDeviceProp::$1: ask cudaDeviceGetAttribute.',
  ],
  [
    /^.*convert from "int" to "cudaMemLocation"$/,
    "In CUDA 13, cudaMemPrefetchAsync and cudaMemAdvise take a cudaMemLocation in place of a device's number.",
  ],
  [
    /^.*Instruction '(vote|shfl)' without '\.sync'.*/,
    'From sm_70 on, PTX has only $1.sync: use the functions that end in _sync, such as __ballot_sync(0xffffffff, ...).',
  ],
  [
    /^calling a __host__ function\("cudaDeviceSynchronize.*/,
    'Since CUDA 12 a kernel cannot wait for its children: launch the rest into cudaStreamTailLaunch.',
  ],
];

function adviceIn(table: [RegExp, string][], text = ''): string | undefined {
  const row = table.find(([pattern]) => pattern.test(text));
  return row && text.replace(...row);
}

const MOST_CHANGES = 4;

/** For a source whose first error comes from what CUDA has since taken away. */
export function olderCudaFix(messages: string[]): string | undefined {
  const advice = messages.map(
    (message) => adviceIn(REMOVED_NAMES, undeclaredIn(message)) ?? adviceIn(CHANGED, message),
  );
  const changes = unique(advice.flatMap((own) => own ?? [])).slice(0, MOST_CHANGES);
  return advice[0] && `It was written for an older CUDA. ${changes.join(' ')}`;
}
