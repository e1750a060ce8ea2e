import { ceilDiv } from '../../core/numbers.ts';
import { type GemmShape, matricesOf, SCALE_BLOCK } from './problem.ts';

const ACTIVATE = {
  none: (x: number) => x,
  relu: (x: number) => Math.max(x, 0),
  gelu: (x: number) => 0.5 * x * (1 + Math.tanh(Math.sqrt(2 / Math.PI) * (x + 0.044715 * x ** 3))),
  silu: (x: number) => x / (1 + Math.exp(-x)),
};

export function gemmReference(
  { a, b, c, bias, scaleA, scaleB }: Record<string, Float64Array>,
  shape: GemmShape,
): void {
  const stored = matricesOf(shape);
  const [[aAlong, aDeep], [bAlong, bDeep]] = [stored.a, stored.b].map(({ mn, ld }) =>
    mn ? [1, ld] : [ld, 1],
  ) as [[number, number], [number, number]];
  const alpha = Math.fround(shape.alpha);
  const [across, depth] = [ceilDiv(shape.n, SCALE_BLOCK), ceilDiv(shape.k, SCALE_BLOCK)];
  const scaleAt = (batch: number, row: number, column: number, block: number) =>
    shape.scaling === 'block'
      ? scaleA![(batch * shape.m + row) * depth + block]! *
        scaleB![(batch * across + Math.floor(column / SCALE_BLOCK)) * depth + block]!
      : (scaleA?.[0] ?? 1) * (scaleB?.[0] ?? 1);
  const beta = Math.fround(shape.beta);
  for (let batch = 0; batch < shape.batch; batch++) {
    for (let row = 0; row < shape.m; row++) {
      for (let column = 0; column < shape.n; column++) {
        const aAt = batch * stored.a.stride + row * aAlong;
        const bAt = batch * stored.b.stride + column * bAlong;
        const cAt = batch * stored.c.stride + row * stored.c.ld + column;
        let sum = 0;
        for (let block = 0; block < depth; block++) {
          let part = 0;
          for (let k = block * SCALE_BLOCK; k < Math.min(shape.k, (block + 1) * SCALE_BLOCK); k++)
            part += a![aAt + k * aDeep]! * b![bAt + k * bDeep]!;
          sum += part * scaleAt(batch, row, column, block);
        }
        c![cAt] = ACTIVATE[shape.activation](
          alpha * sum + (beta ? beta * c![cAt]! : 0) + (bias?.[column] ?? 0),
        );
      }
    }
  }
}
