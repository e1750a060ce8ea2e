import { operators } from 'kernelwright';
import { expect } from 'vitest';
import { mapValues, Scope } from '../../dist/core/collections.js';
import { decode } from '../../dist/core/dtypes.js';
import { resolveShape } from '../../dist/core/shape.js';
import { sizeOf } from '../../dist/core/tensors.js';
import { openBackend } from '../../dist/devices/open.js';
import { taskOf } from '../../dist/runtime/executable.js';
import { executorOn } from '../../dist/runtime/executor.js';
import { Oracle } from '../../dist/runtime/reference.js';
import { fillInput } from '../../dist/runtime/tensors/inputs.js';
import { DEVICE } from './kw.ts';

/** Holds a built-in's device reference against its host reference, to float64's precision. */
export function expectReferencesAgree(name, partial) {
  const operator = Object.values(operators).find((one) => one.name === name);
  using scope = new Scope();
  const executor = executorOn(scope.use(openBackend(DEVICE).backend));
  const task = taskOf(executor, operator, resolveShape(operator, partial));
  const inputs = mapValues(task.tensors, (spec, tensor) => {
    const { address } = scope.use(executor.backend.allocate(sizeOf(spec)));
    fillInput(task, tensor, address, 5);
    return address;
  });
  const [host, device] = ['host', 'device'].map((kind) =>
    Object.values(new Oracle(task, kind).expected(5, inputs, scope)).flatMap((placed) => [
      ...decode(placed.dtype, executor.backend.read(placed.address, sizeOf(placed))),
    ]),
  );
  expect(host.some((value) => Math.abs(value) > 0.1)).toBe(true);
  expect(
    host.filter((value, i) => value !== device[i] && !(Math.abs(value - device[i]) < 1e-10)),
  ).toEqual([]);
}
