/** Moves the elements of a strided tensor between its storage and row-major order. */
import { product } from './numbers.ts';
import type { TensorSpec } from './operator.ts';

type Viewed = Pick<TensorSpec, 'shape' | 'view'>;

/** The shape that was declared. A strided tensor's own `shape` is that of its storage. */
export const logicalShape = (spec: Viewed): readonly number[] => spec.view?.shape ?? spec.shape;

/** Calls `visit` with each element's row-major index and its index in the storage. */
function walk(view: NonNullable<Viewed['view']>, visit: (dense: number, stored: number) => void) {
  let dense = 0;
  const along = (axis: number, stored: number): void => {
    if (axis === view.shape.length) visit(dense++, stored);
    else
      for (let i = 0; i < view.shape[axis]!; i++) along(axis + 1, stored + i * view.strides[axis]!);
  };
  along(0, 0);
}

export function gather({ shape, view }: Viewed, storage: Uint8Array): Uint8Array {
  if (!view) return storage;
  const width = storage.length / product(shape);
  const result = new Uint8Array(product(view.shape) * width);
  walk(view, (dense, stored) => {
    for (let byte = 0; byte < width; byte++)
      result[dense * width + byte] = storage[stored * width + byte]!;
  });
  return result;
}

/** The gaps hold what `into` held: by default all ones, which is NaN in every float type. */
export function scatter(
  { shape, view }: Viewed,
  elements: Uint8Array,
  into?: Uint8Array,
): Uint8Array {
  if (!view) return elements;
  const width = elements.length / product(view.shape);
  const result = into ? Uint8Array.from(into) : new Uint8Array(product(shape) * width).fill(255);
  walk(view, (dense, stored) => {
    for (let byte = 0; byte < width; byte++)
      result[stored * width + byte] = elements[dense * width + byte]!;
  });
  return result;
}
