import { lazy } from '../../core/collections.ts';
import { bytesOf, DTYPES, type Dtype, decode, viewAs } from '../../core/dtypes.ts';
import { ceilDiv, seededRandom } from '../../core/numbers.ts';
import type { Argument, Launch } from '../../core/plan.ts';
import { countOf, type TensorType } from '../../core/tensors.ts';
import type { Address, Backend, Memory } from '../../devices/backend.ts';
import { KernelSet } from '../../devices/kernel-set.ts';
import { packageFile } from '../../system/paths.ts';
import type { Limits } from './tolerance.ts';

/** A typed stretch of device memory. */
export interface Placed extends TensorType {
  address: Address;
}

export interface Distribution {
  kind: 'normal' | 'uniform' | 'integers' | 'constant' | 'bits';
  a: number;
  b: number;
}

export interface Comparison {
  wrong: number;
  unwritten: number;
  expectedNaN: number;
  worst: { index: number; got: number | bigint; expected: number | bigint } | null;
  zerosWouldFail: boolean;
  nudgeWouldFail: boolean;
  /** ‖output − expected‖ / ‖expected‖ over the finite elements. */
  relativeError: number | null;
  /** The RMS of the expected values. */
  scale: number;
  /** One bit an element, where there are mismatches and the tensor is small enough to study. */
  marks: { wrong: Uint8Array; unwritten: Uint8Array } | null;
}

/** In the order of `Distribution` in harness.cu. */
export const DISTRIBUTIONS = ['normal', 'uniform', 'integers', 'constant', 'bits'];
const RUN = 64;
const FINDINGS_BYTES = 64;
const SHORTEST_SCALED_ROW = 32;
const MOST_MARKS = 2 ** 27;
const STIR_THREADS = 1024;
const LIMITS = {
  rtol: 0,
  scale_tol: 0,
  atol: 0,
  nudge: 0,
  poison: 0,
  allow_nan: false,
  only_finite: false,
};

/** How many elements share one scale: a row, or the whole tensor where rows are short. */
export function scaledRowLength(type: TensorType): number {
  const last = type.shape.at(-1) ?? 1;
  return last >= SHORTEST_SCALED_ROW ? last : countOf(type);
}

/** The host's side of harness.cu. */
export class Harness {
  readonly #kernels = lazy(
    () =>
      new KernelSet(this.backend, packageFile('src/runtime/tensors/harness.cu'), {
        fill: [],
        widen: [],
        evict: [],
        stir: [],
        checksum: [],
        row_scales: [],
        compare: [0, 0, 0, 0, 0, 0, 0, LIMITS],
      }),
  );

  readonly #random = seededRandom(1);

  constructor(readonly backend: Backend) {}

  #run(kernel: string, items: number, args: Argument[], addresses: Record<string, Address>): void {
    const launch: Launch = {
      kernel,
      ...this.backend.strideLoop(items),
      args,
    };
    this.#kernels().run(launch, addresses);
  }

  fill(tensor: Placed, { kind, a, b }: Distribution, seed: number): void {
    const [count, code] = [countOf(tensor), DTYPES[tensor.dtype].code];
    this.#run('fill', count, ['data', count, code, DISTRIBUTIONS.indexOf(kind), a, b, seed], {
      data: tensor.address,
    });
  }

  /** Copies a tensor into one of f64. */
  widen(from: Placed, to: Address): void {
    const count = countOf(from);
    this.#run('widen', count, ['from', 'to', count, DTYPES[from.dtype].code], {
      from: from.address,
      to,
    });
  }

  /** Fills L2 with this memory, which should be twice its size. */
  evict({ address, bytes }: Memory): void {
    this.#run('evict', bytes / 8, ['data', bytes / 8], { data: address });
  }

  /** Changes the order in which the GPU deals out later blocks. */
  stir(): void {
    const { smCount, maxThreadsPerSm } = this.backend.target;
    const resident = smCount * Math.floor(maxThreadsPerSm / STIR_THREADS);
    const grid = [resident + Math.ceil(this.#random() * smCount)];
    const args = [Math.floor(this.#random() * 2 ** 30)];
    this.#kernels().run({ kernel: 'stir', grid, block: [STIR_THREADS], args }, {});
  }

  checksum(address: Address, bytes: number): string {
    using sum = this.#zeroed(8);
    this.#run('checksum', bytes / 8, ['data', bytes, 'sum'], { data: address, sum: sum.address });
    return Buffer.from(this.backend.read(sum.address, 8)).toString('hex');
  }

  compare(output: Placed, expected: Placed, limits: Limits, poison: number): Comparison {
    const count = countOf(output);
    const rowLength = scaledRowLength(output);
    const markBytes = 8 * ceilDiv(count, RUN);
    using scales = this.#zeroed((16 * count) / rowLength);
    using findings = this.#zeroed(FINDINGS_BYTES);
    using marks = this.backend.allocate(2 * markBytes);
    const addresses = {
      output: output.address,
      expected: expected.address,
      scales: scales.address,
      marks: marks.address,
      findings: findings.address,
    };
    const { rtol, scaleTol, atol, nudge, allowNaN } = limits;
    const packed: typeof LIMITS = {
      rtol,
      scale_tol: scaleTol,
      atol,
      nudge,
      poison,
      allow_nan: allowNaN,
      only_finite: limits.onlyFinite ?? false,
    };
    const rows = ['expected', DTYPES[expected.dtype].code, count, rowLength, 'scales'];
    this.#run('row_scales', count / RUN, rows, addresses);
    this.#run(
      'compare',
      count / RUN,
      ['output', DTYPES[output.dtype].code, ...rows, packed, 'marks', 'findings'],
      addresses,
    );

    const found = Buffer.from(this.backend.read(findings.address, FINDINGS_BYTES));
    const word = (i: number) => found.readBigUInt64LE(8 * i);
    const [wrong, unwritten] = [Number(word(0)), Number(word(1))];
    const [errorSquares, expectedSquares] = [found.readDoubleLE(48), found.readDoubleLE(56)];
    const index = Number(BigInt.asUintN(40, word(3)));
    const readMarks = (half: number) =>
      this.backend.read(marks.address + half * markBytes, markBytes);
    return {
      wrong,
      unwritten,
      expectedNaN: Number(word(2)),
      worst: wrong
        ? { index, got: this.#element(output, index), expected: this.#element(expected, index) }
        : null,
      zerosWouldFail: word(4) > 0,
      nudgeWouldFail: word(5) > 0,
      relativeError: expectedSquares > 0 ? Math.sqrt(errorSquares / expectedSquares) : null,
      scale: Math.sqrt(expectedSquares / count),
      marks:
        wrong + unwritten > 0 && count <= MOST_MARKS
          ? { wrong: readMarks(0), unwritten: readMarks(1) }
          : null,
    };
  }

  #element({ address, dtype }: { address: Address; dtype: Dtype }, index: number): number | bigint {
    const stored = this.backend.read(address + index * bytesOf(dtype), bytesOf(dtype));
    return (DTYPES[dtype].float ? decode(dtype, stored) : viewAs(dtype, stored))[0]!;
  }

  #zeroed(bytes: number) {
    const memory = this.backend.allocate(bytes);
    this.backend.fill(memory.address, 0, bytes);
    return memory;
  }
}
