/** Plans and their binaries as a Python package that needs no Node. */
import { readFileSync } from 'node:fs';
import { extname } from 'node:path';
import { mapValues } from '../../../core/collections.ts';
import { fail } from '../../../core/errors.ts';
import type { Operator, Shape } from '../../../core/operator.ts';
import { logicalShape } from '../../../core/strides.ts';
import { isInput, tensorSpecs } from '../../../core/tensors.ts';
import type { Target } from '../../../core/tiers.ts';
import { type Choice, dispatch } from '../../../runtime/dispatch/dispatch.ts';
import type { Rule } from '../../../runtime/dispatch/specs.ts';
import { loadOperator } from '../../../runtime/load.ts';
import { readText, sha256 } from '../../../system/files.ts';
import { packageFile, packageVersion } from '../../../system/paths.ts';
import type { Files } from '../launcher.ts';
import { describeOperator, PLAN_SCHEMA, planForTorch, type TorchPlan } from './plans.ts';
import { type Given, inferShape } from './shapes.ts';

const RUNTIME = ['errors', 'operator', 'plan', 'packed', 'frozen', 'on_cpu', 'on_gpu'];

export async function frozenPackage(
  name: string,
  operator: Operator,
  planned: { shape: Shape; choice: Choice }[],
  target: Target,
  rules: readonly Rule[],
): Promise<Files> {
  const files: Files = {};
  const store = (path: string) => {
    const bytes = readFileSync(path);
    const own = `binaries/${sha256(bytes).slice(0, 16)}${extname(path)}`;
    files[`${name}/${own}`] = bytes;
    return own;
  };
  const operators: Record<string, ReturnType<typeof describeOperator> & { plans: object[] }> = {};

  async function add(
    own: Operator,
    given: Given,
    keys: Partial<Shape>,
    chosen?: Choice,
  ): Promise<TorchPlan> {
    const inferred = inferShape(own, given, keys);
    const choice = chosen ?? dispatch(own, inferred.shape, target, { rules });
    const plan = await planForTorch(own, inferred, given, { choice, target, compiles: true });
    if (plan.python)
      fail(
        'usage',
        'A Python variant cannot be frozen.',
        'Import its file, or export a CUDA variant.',
      );
    const backward = [];
    for (const step of (chosen && plan.backward) || []) {
      const other = await loadOperator(step.operator);
      await add(
        other,
        mapValues(step.inputs, (source) => typeOf(plan.tensors[source.replace('grad:', '')]!)),
        step.shape ?? {},
      );
      backward.push({ ...step, operator: other.name });
    }
    operators[own.name] ??= { ...describeOperator(own), plans: [] };
    operators[own.name]!.plans.push({
      ...plan,
      // Every size is fixed here.
      tensors: mapValues(plan.tensors, (tensor) => ({
        ...tensor,
        follows: tensor.shape.map(() => null),
      })),
      backward: backward.length ? backward : null,
      launches: plan.launches.map((launch) => ({ ...launch, binary: store(launch.binary) })),
      cpu: plan.cpu && { ...plan.cpu, library: store(plan.cpu.library) },
    });
    return plan;
  }
  const typeOf = ({
    dtype,
    shape,
  }: {
    dtype: Given[string]['dtype'];
    shape: readonly number[];
  }) => ({ dtype, shape: [...shape] });

  for (const { shape, choice } of planned) {
    const inputs = Object.entries(tensorSpecs(operator, shape)).filter(([, spec]) => isInput(spec));
    const given = Object.fromEntries(
      inputs.map(([tensor, spec]) => [tensor, typeOf({ ...spec, shape: logicalShape(spec) })]),
    );
    await add(operator, given, shape, choice);
  }
  for (const module of RUNTIME)
    files[`${name}/${module}.py`] = readText(packageFile('python/kernelwright', `${module}.py`));
  const callable = operator.name.replace(/\W/g, '_').replace(/^(?=\d)/, '_');
  return {
    ...files,
    [`${name}/plans.json`]: JSON.stringify({ schema: PLAN_SCHEMA, main: operator.name, operators }),
    [`${name}/__init__.py`]: `"""An operator that Kernelwright has frozen, at the shapes in plans.json."""

from .frozen import load_frozen

run = load_frozen(__file__)
globals()["${callable}"] = run
`,
    'pyproject.toml': `[build-system]
requires = ["setuptools>=64"]
build-backend = "setuptools.build_meta"

[project]
name = "${name.replace(/^_+|_+$/g, '')}"
version = "${packageVersion()}"
dependencies = ["torch>=2.5"]

[tool.setuptools]
packages = ["${name}"]
package-data = { "${name}" = ["plans.json", "binaries/*"] }
`,
  };
}
