/** What a kernel would need on an MI300X, and what in it takes a warp to have 32 lanes. */
import { minBy } from '../../core/collections.ts';
import { ceilDiv, product } from '../../core/numbers.ts';
import type { Launch } from '../../core/plan.ts';
import { type BuildRequest, includePath } from '../../devices/compile/build.ts';
import { readSources } from '../../devices/compile/sources.ts';
import { AMD, type AmdKernel, buildForAmd } from '../../devices/hip/compiler.ts';
import { Tokens } from '../../formats/cuda/tokens.ts';
import { shortPath } from '../../system/paths.ts';
import type { InspectData, KernelFacts } from './facts.ts';

type Geometry = Pick<Launch, 'kernel' | 'grid' | 'block' | 'sharedBytes'>;
export type WaveFinding = { file: string; line: number; message: string };

const WAVE = 64;
const RULES: [RegExp, string][] = [
  [
    /\b__(ballot_sync|ballot|activemask|match_(any|all)_sync)\s*\(|\blanemask_/,
    "a wave's mask has 64 bits, so 32-bit variables, __popc and __ffs lose half of it",
  ],
  [
    /\b__(shfl\w*|any|all|reduce_\w+)_sync\s*\((?![^;]*,[^;]*,[^;]*,)/,
    'with no width, this spans 64 lanes, and its 32-bit mask names half of them',
  ],
  [
    /\b(threadIdx\.x|tid|thread\w*)\s*(%\s*32|&\s*(31|0x1f)|\/\s*32|>>\s*5)\b/i,
    'this takes a warp to have 32 lanes: use warpSize',
  ],
  [/(#\s*define\s+\w*warp_?size\w*\s+\(?|\b\w*warp_?size\w*\s*=\s*)32\b/i, 'a wave has 64 lanes'],
  [
    /\[\s*warpSize\s*\]|\btiled_partition\s*<\s*32\s*>/,
    'this is sized for 32 lanes, or by a warpSize that is 64 there',
  ],
  [/\basm\b|\bwmma::/, "inline PTX and WMMA are NVIDIA's alone"],
];

/** The text with its comments blanked, line for line. */
function codeLines(text: string): string[] {
  const { list, directives } = new Tokens(text);
  const kept = text.split('').map((char): string => (char === '\n' ? char : ' '));
  for (const { text: own, start } of [...list, ...directives])
    kept.splice(start, own.length, ...own.split(''));
  return kept.join('').split('\n');
}

export function waveFindings(request: BuildRequest): WaveFinding[] {
  return [...readSources(request.source, includePath(request))].flatMap(([path, text]) =>
    codeLines(text).flatMap((code, i) =>
      RULES.flatMap(([pattern, message]) =>
        pattern.test(code) ? { file: shortPath(path), line: i + 1, message } : [],
      ),
    ),
  );
}

function factsOf(launch: Geometry, kernel: AmdKernel, compiler: string) {
  const { registers, spillBytes, stackBytes, staticSharedBytes, waves } = kernel;
  const [threads, sharedBytes] = [
    product(launch.block),
    staticSharedBytes + (launch.sharedBytes ?? 0),
  ];
  const own = ceilDiv(threads, WAVE);
  const limits: [KernelFacts['occupancyLimiter'], number][] = [
    ['threads', Math.floor(AMD.wavesPerUnit / own)],
    ['shared memory', Math.floor(AMD.sharedBytes / sharedBytes)],
    ['registers', Math.floor(waves / own)],
  ];
  const [occupancyLimiter, blocksPerSm] = minBy(limits, ([, blocks]) => blocks)!;
  return {
    kernel: launch.kernel,
    compiler,
    grid: [...launch.grid],
    block: [...launch.block],
    registers,
    spillBytes,
    stackBytes,
    sharedBytes,
    occupancyPct: (100 * blocksPerSm * own) / AMD.wavesPerUnit,
    blocksPerSm,
    occupancyLimiter,
    waves:
      blocksPerSm && launch.grid.length
        ? Math.round((100 * product(launch.grid)) / (blocksPerSm * AMD.computeUnits)) / 100
        : null,
    warnings: [
      !blocksPerSm &&
        `it cannot launch: one block needs more ${occupancyLimiter} than a compute unit has`,
      threads % WAVE > 0 &&
        `a block of ${threads} threads leaves ${WAVE - (threads % WAVE)} lanes of a wave idle`,
      spillBytes > 0 && `${spillBytes} bytes of registers spill`,
    ].filter((text) => text !== false),
    instructions: null,
  };
}

/** One request's kernels. Where it does not compile, that is said, and the findings stand alone. */
export function inspectForAmd(
  request: BuildRequest,
  launches: (Geometry & Pick<KernelFacts, 'variant' | 'knobs' | 'shape' | 'assumed'>)[],
): Required<Pick<InspectData, 'kernels' | 'skipped' | 'wave64'>> {
  const { compiler, kernels, refusal } = buildForAmd(request);
  return {
    kernels: launches.flatMap(({ variant, knobs, shape, assumed, ...launch }) =>
      kernels
        .filter(({ name }) => name === launch.kernel)
        .slice(0, 1)
        .map((kernel) => ({
          ...factsOf(launch, kernel, compiler),
          variant,
          knobs,
          shape,
          assumed,
        })),
    ),
    skipped: refusal
      ? [
          {
            variant: launches[0]?.variant ?? shortPath(request.source),
            status: 'skip',
            note: `${compiler} does not compile it: ${refusal}`,
          },
        ]
      : [],
    wave64: waveFindings(request),
  };
}
