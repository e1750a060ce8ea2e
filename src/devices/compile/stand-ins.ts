/** Our own headers, which take the place of a library's where that is absent or has dropped something. */
import { packageFile } from '../../system/paths.ts';

const own = (name: string) => packageFile(`src/devices/compile/${name}.h`);

export const TORCH_STAND_IN = own('torch');
export const CUB_OPERATORS = own('cub_operators');

export const isTorchHeader = (name: string): boolean =>
  /^(torch|ATen|c10|THC|pybind11)\//.test(name);

/** C++'s, C's and the operating system's. */
export const isSystemHeader = (name: string): boolean =>
  /^(\w+|(std\w+|assert|ctype|errno|fcntl|fenv|float|getopt|inttypes|limits|m(alloc|ath|emory)|omp|pthread|signal|strings?|time|unistd|windows|sys\/\w+)\.h)$/.test(
    name,
  );

export const PYTORCH_NAME = /\b(at|c10|torch)(::|["'’])|\b(AT|C10|TORCH|THC)_[A-Z]/;

/** These headers declare global names, which a file that does without them often defines itself. */
const TORCH_PARTS: [RegExp, string][] = [
  [/Atomics?\.cuh$|(native\/cuda\/KernelUtils|CUDAApplyUtils)\.cuh$/, own('torch_atomics')],
  [/(DeviceUtils|block_reduce)\.cuh$/, own('torch_warps')],
];

/** Only sources that need the 8-bit floats pay for compiling them. */
export const standInsFor = (header: string, texts: string[]): string[] =>
  isTorchHeader(header)
    ? [
        TORCH_PARTS.find(([pattern]) => pattern.test(header))?.[1] ?? TORCH_STAND_IN,
        ...(texts.some((text) => text.includes('Float8_e')) ? [own('torch_fp8')] : []),
      ]
    : [];
