import { type Candidate, recipeOf } from '../../core/candidate.ts';
import { product } from '../../core/numbers.ts';
import type { Knobs, Operator, Shape } from '../../core/operator.ts';
import { briefShape } from '../../core/shape.ts';
import type { Target } from '../../core/tiers.ts';
import { buildCubin } from '../../devices/cuda/compiler.ts';
import { compileRecipe } from '../../devices/program.ts';
import { disassemble, type InstructionMix, mixOf } from './instructions.ts';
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
  warnings: string[];
  instructions: InstructionMix | null;
}

export interface InspectData {
  operator: string;
  tier: string | null;
  arch: string;
  kernels: KernelFacts[];
  skipped: { variant: string; status: 'skip'; note: string }[];
}

/** What the compiler makes of a candidate. It needs no GPU. */
export function inspectCandidate(
  operator: Operator,
  candidate: Candidate,
  shape: Shape,
  target: Target,
): KernelFacts[] {
  const recipe = recipeOf(operator, candidate, shape, target);
  return compileRecipe(recipe, (request) => ({
    build: buildCubin(request, target.capability),
  })).map(({ launch, kernel, module: { build } }) => {
    const resources = kernel.resources!;
    const { blocksPerSm, pct, limiter } = occupancyOf(launch, resources, target);
    const sass = disassemble(build.binary, kernel.symbol);
    return {
      kernel: launch.kernel,
      variant: candidate.variant,
      knobs: candidate.knobs,
      shape: briefShape(operator, shape),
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
      waves: blocksPerSm
        ? Math.round((100 * product(launch.grid)) / (blocksPerSm * target.smCount)) / 100
        : null,
      warnings: [
        ...(blocksPerSm
          ? []
          : [`it cannot launch: one block needs more ${limiter} than an SM has`]),
        ...warningsOf(build.log, kernel.symbol, resources),
      ],
      instructions: sass ? mixOf(sass) : null,
    };
  });
}
