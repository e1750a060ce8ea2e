/** The generated half of the self-test: the problem's tensors, and where its right answers come from. */

import { Scope } from '../../core/collections.ts';
import { DTYPES } from '../../core/dtypes.ts';
import { formatBytes, seededRandom, sum } from '../../core/numbers.ts';
import type { Operator, Shape } from '../../core/operator.ts';
import { countOf, isInput, isOutput, sizeOf, tensorSpecs, workOf } from '../../core/tensors.ts';
import type { Target } from '../../core/tiers.ts';
import { CpuBackend } from '../../devices/cpu/backend.ts';
import type { Context } from '../../runtime/command.ts';
import { taskOf } from '../../runtime/executable.ts';
import { executorOn } from '../../runtime/executor.ts';
import { Oracle, referenceRecipe } from '../../runtime/reference.ts';
import { DISTRIBUTIONS, scaledRowLength } from '../../runtime/tensors/harness.ts';
import { distributionOf, fillInput, seedFor } from '../../runtime/tensors/inputs.ts';
import { limitsOf } from '../../runtime/tensors/tolerance.ts';
import { mayWaitForMemory } from '../bench/rotation.ts';
import { braces, identifier, numberLiteral } from './c-text.ts';
import { HOST_INCLUDES } from './host-code.ts';
import { type Files, type Launcher, launcherOf } from './launcher.ts';
import { type Coverage, sizesOf } from './sizes.ts';

const SEED = 1;
const [MOST_TEST_BYTES, MOST_TESTED] = [32e6, 50];

/** The size of the files that the self-test needs: inputs that it cannot draw, and answers that it cannot work out. */
function testDataBytes(operator: Operator, shape: Shape): number {
  const hasKernel = 'source' in operator.reference || operator.deviceReference;
  const sizes = Object.values(tensorSpecs(operator, shape)).map(
    (spec) =>
      (isInput(spec) && !distributionOf(spec) ? sizeOf(spec) : 0) +
      (isOutput(spec) && !hasKernel ? 8 * countOf(spec) : 0),
  );
  return sum(sizes);
}

/** Both ends, and sizes drawn from between them, as far as their data stays small. They are in order. */
export function shapesToTest(
  operator: Operator,
  shapes: Shape[],
  large: boolean,
  context: Context,
): Shape[] {
  const random = seededRandom(SEED);
  const drawn = new Set([0, shapes.length - 1]);
  while (drawn.size < Math.min(MOST_TESTED, shapes.length))
    drawn.add(Math.floor(random() * shapes.length));
  let bytes = 0;
  const fitting = [...drawn].filter((i) => {
    const own = testDataBytes(operator, shapes[i]!);
    if (!large && bytes + own > MOST_TEST_BYTES) return false;
    bytes += own;
    return true;
  });
  if (!fitting.length)
    context.warn(
      `There is no self-test, since its data would take ${formatBytes(testDataBytes(operator, shapes[0]!))}. --large-test writes it.`,
    );
  return fitting.sort((a, b) => a - b).map((i) => shapes[i]!);
}

/** A reference kernel goes into the test. Any other reference runs now, and its answers go into `files`. */
function problemOf(operator: Operator, shape: Shape, target: Target, folder: string, files: Files) {
  using scope = new Scope();
  const executor = executorOn(scope.use(new CpuBackend()));
  const task = taskOf(executor, operator, shape);
  const kernel = 'source' in operator.reference ? operator.reference : operator.deviceReference;
  const recipe = kernel && referenceRecipe(operator, kernel, shape, task.tensors, target);
  const answers = recipe ? {} : new Oracle(task, 'host').expected(SEED, {}, scope);
  const store = (file: string, address: number, bytes: number) => {
    files[`test/data/${folder}${file}`] = executor.backend.read(address, bytes);
    return `"${folder}${file}"`;
  };

  const rows = Object.entries(task.tensors).map(([tensor, spec]) => {
    const own = identifier(tensor);
    const drawn = distributionOf(spec);
    let file = 'nullptr';
    if (isInput(spec) && !drawn) {
      const { address, bytes } = scope.use(executor.backend.allocate(sizeOf(spec)));
      fillInput(task, tensor, address, SEED);
      file = store(`${own}.bin`, address, bytes);
    }
    const answer = answers[tensor];
    const { rtol, scaleTol, atol, nudge, allowNaN } = limitsOf(operator, shape, spec);
    return braces([
      `"${own}"`,
      isInput(spec),
      isOutput(spec),
      DTYPES[spec.dtype].code,
      countOf(spec),
      scaledRowLength(spec),
      drawn ? DISTRIBUTIONS.indexOf(drawn.kind) : -1,
      ...[drawn?.a ?? 0, drawn?.b ?? 0].map((x) => `double(${numberLiteral(x)})`),
      `${seedFor(SEED, tensor)}u`,
      file,
      DTYPES[(answer ?? recipe?.tensors[tensor] ?? spec).dtype].code,
      answer ? store(`${own}.expected.bin`, answer.address, sizeOf(answer)) : 'nullptr',
      braces([...[rtol, scaleTol, atol, nudge].map(numberLiteral), '0xffff', allowNaN]),
    ]);
  });
  return { rows, recipe };
}

export function selfTestOf(
  operator: Operator,
  coverage: Coverage,
  shapes: Shape[],
  target: Target,
  name: string,
): { files: Files; reference: Launcher | null } {
  const files: Files = {};
  const problems = shapes.map((shape) => {
    const sizes = sizesOf(coverage, shape);
    const label = coverage.keys.map((key, i) => `${identifier(key)}=${sizes[i]}`).join(',');
    const waits = mayWaitForMemory(workOf(operator, shape));
    return {
      sizes,
      label,
      waits,
      ...problemOf(operator, shape, target, label && `${label}/`, files),
    };
  });
  const recipes = problems.flatMap(({ sizes, recipe }) => (recipe ? { sizes, recipe } : []));
  const reference = recipes.length
    ? launcherOf(recipes, target, `${name}_reference`, 'test/reference')
    : null;
  const given = [
    ...problems[0]!.rows.map((_, i) => `tensors[${i}]`),
    ...coverage.keys.map((_, i) => `sizes[${i}]`),
  ];
  files['test/problem.cuh'] = `${HOST_INCLUDES}
#include "${name}.h"

const Problem PROBLEMS[] = {
${problems.map(({ label, waits, sizes, rows }) => `    {"${label}", ${waits}, ${braces(sizes)}, {\n${rows.map((row) => `        ${row},\n`).join('')}    }},\n`).join('')}};
constexpr size_t SCRATCH_BYTES = ${name.toUpperCase()}_SCRATCH_BYTES, REFERENCE_SCRATCH_BYTES = ${reference?.scratchBytes ?? 0};

int run(void* const* tensors, const long long* sizes, void* scratch, void* stream) {
  return ${name}_run(${given.join(', ')}, scratch, stream);
}

${reference?.code ?? 'static int enqueue(void* const*, const long long*, void*) { return 0; }\n'}`;
  return { files: { ...files, ...reference?.files }, reference };
}
