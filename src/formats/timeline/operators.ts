/** Charges kernels to the PyTorch operators that launched them. */
import { remember } from '../../core/collections.ts';
import type { Callers } from './callers.ts';
import { dtypeOf, type Inputs, isProduct, type Product, productOf, sizesOf } from './products.ts';
import type { GpuWork, HostWork } from './timeline.ts';

/** All calls of one operator with the same inputs, in the same pass. */
export interface Use {
  operator: string;
  pass: 'forward' | 'backward' | 'optimizer';
  /** null where the trace was recorded without shapes. */
  shapes: number[][] | null;
  dtype: string | null;
  product: Product | null;
  calls: number;
  us: number;
  /** Time by kernel. */
  kernels: Map<string, number>;
}

function passOf(stack: HostWork[]): Use['pass'] {
  const within = (pattern: RegExp) => stack.some(({ name }) => pattern.test(name));
  if (within(/^autograd::engine|Backward\d*$/)) return 'backward';
  return within(/^Optimizer\./) ? 'optimizer' : 'forward';
}

function newUse({ name, inputs: text }: HostWork, pass: Use['pass']): Use {
  const inputs: Inputs | null = text && JSON.parse(text);
  const product = inputs && productOf(name, inputs);
  return {
    operator: name,
    pass,
    shapes: inputs?.dims.map(sizesOf).filter(({ length }) => length) ?? null,
    dtype: inputs && dtypeOf(inputs),
    product,
    calls: 0,
    us: 0,
    kernels: new Map(),
  };
}

/** The most time first. */
export function usesOf(work: GpuWork[], callers: Callers): Use[] {
  const byInputs = new Map<string | null, Use[]>();
  const counted = new Set<HostWork>();
  for (const kernel of work) {
    const stack = kernel.isCopy ? [] : callers.stackOf(kernel);
    const operators = stack.filter(
      ({ kind, name }) => kind === 'operator' && !name.startsWith('ProfilerStep'),
    );
    const owner = operators.find(({ name }) => isProduct(name)) ?? operators[0];
    if (!owner) continue;
    const pass = passOf(stack);
    const alike = remember(byInputs, owner.inputs, () => []);
    let use = alike.find((one) => one.operator === owner.name && one.pass === pass);
    if (!use) {
      use = newUse(owner, pass);
      alike.push(use);
    }
    if (counted.size < counted.add(owner).size) use.calls++;
    use.us += kernel.us;
    use.kernels.set(kernel.name, (use.kernels.get(kernel.name) ?? 0) + kernel.us);
  }
  const uses = [...byInputs.values()].flat();
  for (const use of uses) {
    // Only its kernel's name shows that an f32 product ran as TF32.
    if (use.dtype !== 'f32' || !use.product) continue;
    if (![...use.kernels.keys()].some((name) => /tf32|s1688|tensorop|_sss_/i.test(name))) continue;
    use.dtype = 'tf32';
    if (use.product.builtIn) use.product.builtIn.shape.dtype = 'tf32';
  }
  return uses.sort((a, b) => b.us - a.us);
}
