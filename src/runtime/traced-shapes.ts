/** `--shapes-from`: the shapes that a real run had, from a PyTorch trace or a list. */
import { groupBy } from '../core/collections.ts';
import { fail, hasCode } from '../core/errors.ts';
import { sum } from '../core/numbers.ts';
import type { Operator, Shape } from '../core/operator.ts';
import { formatPairs, resolveShape } from '../core/shape.ts';
import { isJsonProfile, readProfile } from '../formats/profiles.ts';
import { Callers } from '../formats/timeline/callers.ts';
import { usesOf } from '../formats/timeline/operators.ts';
import { shortPath } from '../system/paths.ts';
import type { Context } from './command.ts';
import { shapesIn } from './dispatch/recorded-shapes.ts';

export interface Traced {
  gpu: string | null;
  /** Of all the trace's kernels. */
  kernelsUs: number;
  /** The most time first. */
  shapes: { shape: Shape; calls: number; us: number }[];
}

const MOST_SHAPES = 32;

/** null for a shape that is not this operator's. So a declaration that extends a built-in takes its shapes. */
function resolved(operator: Operator, shape: Shape): Shape | null {
  try {
    return resolveShape(operator, shape);
  } catch (error) {
    if (hasCode(error, 'bad-shape')) return null;
    throw error;
  }
}

async function readTraced(path: string, operator: Operator, context: Context): Promise<Traced> {
  const { timelines, warnings } = await readProfile(path);
  for (const warning of warnings) context.warn(warning);
  const { work, host, kernels, gpus } = timelines[0]!;
  const uses = usesOf(work, new Callers(host));
  const own = uses.flatMap(({ product, calls, us }) => {
    const shape = product?.builtIn && resolved(operator, product.builtIn.shape);
    return shape ? { shape, calls, us } : [];
  });
  if (!own.length)
    fail(
      'bad-file',
      `${shortPath(path)} has no shape of ${operator.name}.`,
      uses.some(({ shapes }) => shapes)
        ? "A trace gives shapes for gemm and attention, from PyTorch's matrix products and scaled_dot_product_attention."
        : 'Record it with record_shapes=True.',
    );
  const shapes = [...groupBy(own, ({ shape }) => formatPairs(shape)).values()]
    .map((same) => ({
      shape: same[0]!.shape,
      calls: sum(same.map(({ calls }) => calls)),
      us: sum(same.map(({ us }) => us)),
    }))
    .sort((a, b) => b.us - a.us);
  if (shapes.length > MOST_SHAPES)
    context.warn(
      `${shortPath(path)} has ${shapes.length} shapes of ${operator.name}. The ${MOST_SHAPES} with the most time are taken.`,
    );
  const gpu = gpus.get(work[0]!.device)?.name ?? null;
  return { gpu, kernelsUs: kernels.us, shapes: shapes.slice(0, MOST_SHAPES) };
}

export async function shapesFrom(
  path: string | undefined,
  operator: Operator,
  context: Context,
): Promise<{ shapes: Shape[]; traced: Traced | null }> {
  if (!path) return { shapes: [], traced: null };
  if (!(await isJsonProfile(path))) return { shapes: shapesIn(path, operator), traced: null };
  const traced = await readTraced(path, operator, context);
  return { shapes: traced.shapes.map(({ shape }) => shape), traced };
}
