/** PyTorch's matrix products and attention, as work that can be counted and as a built-in operator's shape. */
import { product } from '../../core/numbers.ts';
import type { Shape } from '../../core/operator.ts';

/** What PyTorch records of an operator's arguments, each a list with one item for each. */
export interface Inputs {
  dims: unknown[];
  types: string[];
  strides?: unknown[];
  values?: string[];
}

export interface Product {
  flops: number;
  /** The fewest that it must move. */
  bytes: number;
  /** null where no built-in operator does this. */
  builtIn: { operator: 'gemm' | 'attention'; shape: Shape } | null;
}

const DTYPES = new Map<string, [name: string, bytes: number]>([
  ['c10::BFloat16', ['bf16', 2]],
  ['c10::Half', ['f16', 2]],
  ['float', ['f32', 4]],
  ['double', ['f64', 8]],
  ['c10::Float8_e4m3fn', ['e4m3', 1]],
  ['c10::Float8_e5m2', ['e5m2', 1]],
  ['long int', ['i64', 8]],
  ['int', ['i32', 4]],
  ['signed char', ['i8', 1]],
  ['unsigned char', ['u8', 1]],
  ['bool', ['bool', 1]],
]);

/** The index of the first of the two factors among the arguments. */
const MATRIX_PRODUCTS = new Map(
  Object.entries({
    mm: 0,
    bmm: 0,
    _scaled_mm: 0,
    _int_mm: 0,
    addmm: 1,
    addmm_: 1,
    baddbmm: 1,
    _addmm_activation: 1,
  }).map(([name, first]) => [`aten::${name}`, first]),
);
const ATTENTION = /^aten::_scaled_dot_product_(flash|efficient|cudnn)_attention(_backward)?$/;

export const isProduct = (operator: string): boolean =>
  MATRIX_PRODUCTS.has(operator) || ATTENTION.test(operator);

export const sizesOf = (value: unknown): number[] =>
  Array.isArray(value) && value.every(Number.isInteger) ? value : [];

export const dtypeOf = ({ types }: Inputs): string | null =>
  types.map((type) => DTYPES.get(type)?.[0]).find(Boolean) ?? null;

function matrixProduct({ dims, types, strides }: Inputs, first: number): Product | null {
  const [a, b] = [sizesOf(dims[first]), sizesOf(dims[first + 1])];
  const [dtype, size] = DTYPES.get(types[first]!) ?? [];
  if (a.length < 2 || a.length !== b.length || a.at(-1) !== b.at(-2) || !size) return null;
  const [m, k, n, batch] = [a.at(-2)!, a.at(-1)!, b.at(-1)!, product(a.slice(0, -2))];
  // Older traces have no strides. A linear layer's product is the commonest.
  const letter = (i: number, usual: string) => {
    const steps = sizesOf(strides?.[i]);
    return steps.length ? (steps.at(-1) === 1 ? 'n' : 't') : usual;
  };
  const layout = letter(first, 'n') + letter(first + 1, 't');
  const shape = { m, n, k, dtype: dtype!, layout, ...(batch > 1 && { batch }) };
  return {
    flops: 2 * batch * m * n * k,
    bytes: batch * (size * k * (m + n) + Math.max(size, 2) * m * n),
    builtIn: ['bf16', 'f16', 'f32', 'e4m3'].includes(dtype!) ? { operator: 'gemm', shape } : null,
  };
}

function attention({ dims, types, values = [] }: Inputs, backward: boolean): Product | null {
  const [q, k] = [sizesOf(dims[Number(backward)]), sizesOf(dims[Number(backward) + 1])];
  const [dtype, size] = DTYPES.get(types[0]!) ?? [];
  if (q.length !== 4 || k.length !== 4 || !size) return null;
  const [batch, heads, seq, dim, , kvHeads, kvSeq] = [...q, ...k] as [
    number,
    number,
    number,
    number,
    number,
    number,
    number,
  ];
  // In each of these operators, is_causal is the first flag after the dropout.
  const dropout = values.findIndex((value) => value.startsWith('0.'));
  const causal =
    dropout >= 0 && values.slice(dropout + 1).find((value) => /^[TF]/.test(value)) === 'True';
  const rows = Math.min(seq, kvSeq);
  const pairs = causal ? (rows * (rows + 1)) / 2 + (seq - rows) * kvSeq : seq * kvSeq;
  const shape = { batch, heads, kvHeads, seq, kvSeq, dim, causal, dtype: dtype! };
  const isOurs = !backward && size === 2 && [64, 128, 256].includes(dim);
  return {
    flops: (backward ? 10 : 4) * batch * heads * pairs * dim,
    bytes: (backward ? 4 : 2) * size * (product(q) + product(k)),
    builtIn: isOurs ? { operator: 'attention', shape } : null,
  };
}

export function productOf(operator: string, inputs: Inputs): Product | null {
  const first = MATRIX_PRODUCTS.get(operator);
  if (first !== undefined) return matrixProduct(inputs, first);
  return ATTENTION.test(operator) ? attention(inputs, operator.endsWith('backward')) : null;
}
