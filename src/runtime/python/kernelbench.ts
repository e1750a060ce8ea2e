/** A Python file in KernelBench's convention, as an operator. kw_kernelbench.py is the other half. */
import { readFileSync, rmSync } from 'node:fs';
import { dirname, join, parse } from 'node:path';
import { mapValues, remember } from '../../core/collections.ts';
import { decode } from '../../core/dtypes.ts';
import { fail, hasCode } from '../../core/errors.ts';
import type { Operator, Shape, TensorSpecs } from '../../core/operator.ts';
import { wholeNumbers } from '../../core/shape.ts';
import { locate } from '../../operators/declaration.ts';
import { readText } from '../../system/files.ts';
import { shortPath } from '../../system/paths.ts';
import { pythonFor } from './process.ts';

/** Triton's interpreter gets through about this many in a few seconds. */
const CPU_ELEMENTS = 1 << 16;

function requireDefined(file: string, names: string[], fix: string): void {
  const text = readText(file);
  const absent = names.filter(
    (name) =>
      !new RegExp(`^((class|def) +${name}\\b|${name} *=|from .* import .*\\b${name}\\b)`, 'm').test(
        text,
      ),
  );
  if (absent.length)
    fail('bad-declaration', `${shortPath(file)} does not define ${absent.join(', ')}.`, fix);
}

export function kernelBenchOperator(file: string, reference = file): Operator {
  requireDefined(
    file,
    ['ModelNew'],
    `Follow KernelBench's convention, or have \`kw init ${shortPath(file)}\` write a declaration.`,
  );
  requireDefined(
    reference,
    ['Model', 'get_inputs', 'get_init_inputs'],
    'Name the file that does with --reference FILE.py.',
  );
  const ask = <T>(request: object): T => {
    try {
      return pythonFor(file, 'ModelNew').ask<T>({ ...request, file: reference });
    } catch (error) {
      if (!hasCode(error, 'kernel-fault')) throw error;
      const message = error.message.replace(
        /^ModelNew raised/,
        `The problem in ${shortPath(reference)} raised`,
      );
      return fail(
        'bad-declaration',
        message,
        'Correct it, or choose sizes that it takes with --shape.',
      );
    }
  };
  const { written, small } = ask<Record<string, Shape>>({ do: 'sizes', most: CPU_ELEMENTS });
  const described = new Map<string, TensorSpecs>();

  // get_inputs() makes all inputs at once, and they may depend on each other. So they share one seed.
  const tensors = (sizes: Shape): TensorSpecs => ({
    ...mapValues(
      remember(described, JSON.stringify(sizes), () => ask<TensorSpecs>({ do: 'describe', sizes })),
      (spec, name) =>
        spec.role === 'out'
          ? spec
          : {
              ...spec,
              init(
                values: Float64Array,
                _: unknown,
                inputs: Readonly<Record<string, Float64Array>>,
              ) {
                const to = join(pythonFor(file, 'ModelNew').folder.path, 'drawn');
                ask({ do: 'draw', sizes, seed: inputs.seed![0], name, to });
                values.set(decode('f64', readFileSync(to)));
                rmSync(to);
              },
            },
    ),
    seed: { role: 'in', dtype: 'i32', shape: [1], init: { integers: [0, 2 ** 31] } },
  });
  const variant = { python: `${file}:ModelNew`, defines: () => ({ problem: reference }) };
  const definition = {
    name: parse(file).name.replace(/[^\w-]+/g, '-'),
    shapes: [written!],
    cpuShapes: [small!],
    validate: (shape: Shape) => wholeNumbers(shape, Object.keys(shape), 0),
    tensors,
    reference: { python: `${reference}:Model` },
    variants: { ModelNew: variant as never },
    peers: { torch: { python: `${reference}:Model` } },
  };
  return {
    ...locate(definition, dirname(file), file),
    overrides: { includeDirs: [], defines: {}, reference },
  };
}
