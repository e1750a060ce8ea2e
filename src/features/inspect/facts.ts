import { type Candidate, type Recipe, recipeOf } from '../../core/candidate.ts';
import { unique } from '../../core/collections.ts';
import { product } from '../../core/numbers.ts';
import type { Knobs, Operator, Shape } from '../../core/operator.ts';
import type { Launch } from '../../core/plan.ts';
import { briefShape } from '../../core/shape.ts';
import type { Target } from '../../core/tiers.ts';
import type { LaunchNotice } from '../../devices/backend.ts';
import type { Build, BuiltKernel } from '../../devices/compile/build.ts';
import { buildCubin } from '../../devices/cuda/compiler.ts';
import { compileRecipe } from '../../devices/program.ts';
import type { KernelChange } from './changes.ts';
import { disassemble, type InstructionMix, mixOf } from './instructions.ts';
import { type Emit, listingOf } from './listing.ts';
import { type Occupancy, occupancyOf } from './occupancy.ts';
import { warningsOf } from './warnings.ts';

export interface KernelFacts {
  kernel: string;
  variant: string;
  knobs: Knobs;
  shape: Shape;
  compiler: string;
  grid: number[];
  block: number[];
  registers: number;
  spillBytes: number;
  stackBytes: number;
  /** Static and dynamic together. */
  sharedBytes: number;
  occupancyPct: number;
  blocksPerSm: number;
  occupancyLimiter: Occupancy['limiter'];
  /** The grid over the blocks that the GPU holds at once. */
  waves: number | null;
  /** For a bare file: what its occupancy takes for granted, since the file does not say. */
  assumed?: string[];
  warnings: string[];
  instructions: InstructionMix | null;
  /** With `--emit`. */
  code?: string;
}

export interface InspectData {
  operator: string;
  tier: string | null;
  arch: string;
  kernels: KernelFacts[];
  skipped: { variant: string; status: 'skip'; note: string }[];
  /** For the mi300x: the lines that would break, or may, on waves of 64 lanes. */
  wave64?: { file: string; line: number; message: string }[];
  /** With `--against`. */
  against?: { revision: string; commit: string; changes: KernelChange[] };
}

export function factsOf(
  launch: Pick<Launch, 'kernel' | 'grid' | 'block' | 'sharedBytes'>,
  kernel: BuiltKernel,
  build: Build,
  target: Target,
  emit?: Emit,
) {
  const resources = kernel.resources!;
  const { blocksPerSm, pct, limiter } = occupancyOf(launch, resources, target);
  const sass = disassemble(build.binary, kernel.symbol);
  return {
    kernel: launch.kernel,
    compiler: build.compiler,
    grid: [...launch.grid],
    block: [...launch.block],
    registers: resources.registers,
    spillBytes: resources.spillBytes,
    stackBytes: resources.stackBytes,
    sharedBytes: resources.staticSharedBytes + (launch.sharedBytes ?? 0),
    occupancyPct: pct,
    blocksPerSm,
    occupancyLimiter: limiter,
    waves:
      blocksPerSm && launch.grid.length
        ? Math.round((100 * product(launch.grid)) / (blocksPerSm * target.smCount)) / 100
        : null,
    warnings: [
      ...(blocksPerSm ? [] : [`it cannot launch: one block needs more ${limiter} than an SM has`]),
      ...warningsOf(build.log, kernel.symbol, resources),
    ],
    instructions: sass ? mixOf(sass) : null,
    ...(emit && { code: listingOf(emit, build.binary, kernel.symbol) }),
  };
}

/**
 * What the compiler makes of a candidate. It needs no GPU. A launcher's kernels are known only by
 * running it, so `observed` gives its launches.
 */
export function inspectCandidate(
  operator: Operator,
  candidate: Candidate,
  shape: Shape,
  target: Target,
  observed: LaunchNotice[] = [],
  emit?: Emit,
): KernelFacts[] {
  const recipe = recipeOf(operator, candidate, shape, target);
  const own = {
    variant: candidate.variant,
    knobs: candidate.knobs,
    shape: briefShape(operator, shape),
  };
  if (recipe.host) {
    const names = unique(observed.map(({ kernel }) => kernel));
    const build = buildCubin(
      {
        ...sourceOf(recipe),
        entries: names.map((kernel) => ({
          kernel: kernel.replace(/(\{anonymous\}|\(anonymous namespace\))::/g, ''),
          fields: [],
        })),
      },
      target.capability,
    );
    return observed.map((launch) => ({
      ...factsOf(launch, build.kernels[names.indexOf(launch.kernel)]!, build, target),
      ...own,
    }));
  }
  return compileRecipe(recipe, (request) => ({
    build: buildCubin(request, target.capability),
  })).map(({ launch, kernel, module: { build } }) => ({
    ...factsOf(launch, kernel, build, target, emit),
    ...own,
  }));
}

export const sourceOf = ({ source, defines, includeDirs, flags, undefine }: Recipe) => ({
  source,
  defines,
  includeDirs,
  flags,
  undefine,
});
