/** The generated half of the self-test: the problem's tensors, and where its right answers come from. */

import { Scope } from '../../core/collections.ts';
import { DTYPES } from '../../core/dtypes.ts';
import { sum } from '../../core/numbers.ts';
import type { Operator, Shape } from '../../core/operator.ts';
import { countOf, isInput, isOutput, sizeOf, tensorSpecs } from '../../core/tensors.ts';
import type { Target } from '../../core/tiers.ts';
import { CpuBackend } from '../../devices/cpu/backend.ts';
import { taskOf } from '../../runtime/executable.ts';
import { executorOn } from '../../runtime/executor.ts';
import { Oracle, referenceRecipe } from '../../runtime/reference.ts';
import { DISTRIBUTIONS, scaledRowLength } from '../../runtime/tensors/harness.ts';
import { distributionOf, fillInput, seedFor } from '../../runtime/tensors/inputs.ts';
import { limitsOf } from '../../runtime/tensors/tolerance.ts';
import { braces, identifier, numberLiteral } from './c-text.ts';
import { type Files, type Launcher, launcherOf } from './launcher.ts';

const SEED = 1;

/** The size of the files that the self-test needs: inputs that it cannot draw, and answers that it cannot work out. */
export function testDataBytes(operator: Operator, shape: Shape): number {
  const hasKernel = 'source' in operator.reference || operator.deviceReference;
  const sizes = Object.values(tensorSpecs(operator, shape)).map(
    (spec) =>
      (isInput(spec) && !distributionOf(spec) ? sizeOf(spec) : 0) +
      (isOutput(spec) && !hasKernel ? 8 * countOf(spec) : 0),
  );
  return sum(sizes);
}

/** A reference kernel goes into the test. Any other reference runs now, and its answers go in as files. */
export function selfTestOf(
  operator: Operator,
  shape: Shape,
  target: Target,
  name: string,
): { files: Files; reference: Launcher | null } {
  using scope = new Scope();
  const executor = executorOn(scope.use(new CpuBackend()));
  const task = taskOf(executor, operator, shape);
  const kernel = 'source' in operator.reference ? operator.reference : operator.deviceReference;
  const recipe = kernel && referenceRecipe(operator, kernel, shape, task.tensors, target);
  const reference = recipe
    ? launcherOf(recipe, target, `${name}_reference`, 'test/reference')
    : null;
  const answers = recipe ? {} : new Oracle(task, 'host').expected(SEED, {}, scope);
  const files: Files = { ...reference?.files };
  const store = (file: string, address: number, bytes: number) => {
    files[`test/data/${file}`] = executor.backend.read(address, bytes);
    return `"${file}"`;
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
  files['test/problem.cuh'] = `#include "${name}.h"

const Tensor TENSORS[] = {
${rows.map((row) => `    ${row},\n`).join('')}};
constexpr size_t SCRATCH_BYTES = ${name.toUpperCase()}_SCRATCH_BYTES;

int run(void* const* tensors, void* scratch, void* stream) {
  return ${name}_run(${rows.map((_, i) => `tensors[${i}], `).join('')}scratch, stream);
}

${reference?.declarations ?? ''}int run_reference(void* const* tensors) {
${reference ? `  void* scratch;\n  const cudaStream_t stream = nullptr;\n  cudaMalloc(&scratch, ${reference.scratchBytes + 1});\n  cudaMemset(scratch, 0, ${reference.scratchBytes});\n${reference.body}` : '  return 0;'}
}
`;
  return { files, reference };
}
