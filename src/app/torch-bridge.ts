/** What the Python package asks of `kw`. Requests and replies are JSON lines, until standard input ends. */
import { createInterface } from 'node:readline';
import { remember } from '../core/collections.ts';
import { KernelwrightError, messageOf } from '../core/errors.ts';
import type { Knobs, Operator, Shape } from '../core/operator.ts';
import { CPU_TARGET } from '../core/tiers.ts';
import { describeGpu } from '../devices/cuda/describe.ts';
import { majorOf } from '../devices/cuda/driver.ts';
import { gpuIndexOf } from '../devices/open.ts';
import { describeOperator, planForTorch } from '../features/export/torch/plans.ts';
import { type Given, inferShape } from '../features/export/torch/shapes.ts';
import { dispatch } from '../runtime/dispatch/dispatch.ts';
import { linkSpecs } from '../runtime/dispatch/specs.ts';
import { loadOperator } from '../runtime/load.ts';

interface Request {
  operator: string;
  specs: string[];
  variant: string | null;
  knobs: Knobs;
  /** Absent where the operator is being loaded. */
  call?: { device: string; tensors: Given; keys: Shape; compiles: boolean };
}

const operators = new Map<string, Promise<Operator>>();

async function answer({ operator: name, specs, variant, knobs, call }: Request) {
  if (!call) operators.delete(name);
  const operator = await remember(operators, name, () => loadOperator(name));
  if (!call) return { result: describeOperator(operator), warnings: [] };
  const { device, tensors, keys, compiles } = call;
  const inferred = inferShape(operator, tensors, keys);
  const gpu = device.startsWith('cuda') ? describeGpu(gpuIndexOf(device)) : undefined;
  const target = gpu?.target ?? CPU_TARGET;
  const request = {
    variant: variant ?? undefined,
    knobs,
    rules: linkSpecs({ specs }),
    gpu: gpu?.info.name,
  };
  const choice = dispatch(operator, inferred.shape, target, request);
  const fallback =
    choice.kind === 'fallback'
      ? [`${operator.name} falls back to ${choice.variant}: ${choice.reason}.`]
      : [];
  const driverMajor = gpu && majorOf(gpu.info.cudaVersion)!;
  return {
    result: await planForTorch(operator, inferred, tensors, {
      choice,
      target,
      driverMajor,
      compiles,
    }),
    warnings: compiles ? [...choice.warnings, ...fallback] : [],
  };
}

export async function serveTorch(): Promise<void> {
  // A declaration's own prints must not mix with the replies.
  console.log = console.error;
  // Ctrl-C is Python's to handle.
  process.on('SIGINT', () => {});
  for await (const line of createInterface({ input: process.stdin })) {
    const reply = await answer(JSON.parse(line)).catch((error) => ({
      error:
        error instanceof KernelwrightError
          ? { code: error.code, message: error.message, fix: error.fix }
          : { code: 'internal', message: messageOf(error), fix: '' },
    }));
    process.stdout.write(`${JSON.stringify(reply)}\n`);
  }
}
