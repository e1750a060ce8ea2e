/** Which of the cpu device's headers stands for each of the toolkit's. */
import { join } from 'node:path';
import { lazy, unique } from '../../core/collections.ts';
import { isFile, saveFile } from '../../system/files.ts';
import { isInside } from '../../system/paths.ts';
import { includeIfThere, includeLine } from '../compile/prepare.ts';
import { HEADERS, textsUnder } from './toolchain.ts';

const STAND_INS: [RegExp, string][] = [
  [/^thrust\//, 'thrust/thrust.h'],
  [/^cub\//, 'cub/cub.cuh'],
  [/^cooperative_groups\//, 'cooperative_groups.h'],
  [/^cuda\/std\/(atomic|barrier)$/, 'cuda/$1'],
  [/^cuda\/latch$/, 'cuda/semaphore'],
  [/^cudaTypedefs\.h$/, 'cuda.h'],
  [/^cuda\/cmath$/, 'cuda/barrier'],
  [/^cuda_pipeline_primitives\.h$/, 'cuda_pipeline.h'],
  [/^cuda_(fp16|bf16|fp[468])\.hpp$/, 'cuda_$1.h'],
  [/^cublas(_api)?\.h$/, 'cublas_v2.h'],
  [/^curand\.h$/, 'curand_kernel.h'],
  [/^nvtx3\/(nvToolsExt\w*\.h|nvtx3\.hpp)$|^nvToolsExt\w+\.h$/, 'nvToolsExt.h'],
  [
    /^(cuda_(runtime_api|profiler_api|device_runtime_api)|(device|driver|vector|texture|surface|library|builtin|host|math|common|sm_\d+)_\w+|channel_descriptor|crt\/\w+)\.h(pp)?$/,
    'cuda_runtime.h',
  ],
];

/** Libraries that only a GPU has. A program that includes one and does not use it still runs. */
const GPU_ONLY =
  /^(cu(blas\w+|dnn\w*|fft\w*|sparse\w*|solver\w*|tensor|pti\w*|rand_\w+|da[A-Z_]\w+)|nccl|npp\w*|nv(ml|rtc|jpeg|graph))\.h$|^(cute|cutlass|nvtx3)\/|^cuda\/[^.]+$/;

/** The names that our headers give to templates' parameters and to constants. Programs have macros of such names. */
const ownNames = lazy(() => {
  const declared =
    /\b(?:int|unsigned|bool|size_t|class|typename)(?:\.\.\.)?\s+([A-Z]\w*)\s*(?=[,>=)])/g;
  const text = textsUnder(HEADERS).join('\n');
  return unique([...text.matchAll(declared)].map(([, name]) => name!));
});

/** Includes one of ours, with the program's macros of those names set aside. */
const shielded = (header: string) =>
  [
    ...ownNames().map((name) => `#pragma push_macro("${name}")\n#undef ${name}`),
    includeLine(join(HEADERS, header)),
    ...ownNames().map((name) => `#pragma pop_macro("${name}")`),
    '',
  ].join('\n');

/** The text of the header that stands for this one, where we have its contents. */
function standInFor(name: string): string | undefined {
  const [pattern, own] = STAND_INS.find(([known]) => known.test(name)) ?? [];
  const standard = /^cuda\/std\/(\w+)$/.exec(name)?.[1];
  if (isFile(join(HEADERS, name))) return shielded(name);
  if (pattern) return shielded(own!.includes('$') ? name.replace(pattern, own!) : own!);
  return standard && `${shielded('cuda/functional')}${includeIfThere(standard)}\n`;
}

export const hasStandIn = (name: string): boolean => Boolean(standInFor(name));

/** Writes a header into `folder` for each name that needs one. Gives the names that it left empty. */
export function writeStandIns(names: string[], folder: string): string[] {
  const lacking: string[] = [];
  for (const name of new Set(names)) {
    const path = join(folder, name);
    if (!isInside(folder, path)) continue;
    const text = standInFor(name);
    if (text) saveFile(path, text);
    else if (GPU_ONLY.test(name)) {
      saveFile(path, name.startsWith('cuda/') ? 'namespace cuda {}\n' : '');
      lacking.push(name);
    }
  }
  return lacking;
}
