/** cuBLAS as a peer: cublasGemmEx where it can, cuBLASLt for fp8 and fused epilogues. */

import { dirname } from 'node:path';
import { Scope } from '../../core/collections.ts';
import type { Dtype } from '../../core/dtypes.ts';
import { fail, messageOf } from '../../core/errors.ts';
import { ceilDiv, roundUp } from '../../core/numbers.ts';
import type { CublasGemm, TensorSpecs } from '../../core/operator.ts';
import { bindFunctions, loadLibrary, receive, receiveInt, receiveWord } from '../native.ts';
import type { Addresses } from '../program.ts';
import type { CudaBackend } from './backend.ts';
import { findLibraries, findLibrary } from './toolkit.ts';

const BLAS = {
  cublasCreate_v2: 'p',
  cublasDestroy_v2: 'w',
  cublasGetVersion_v2: 'wp',
  cublasSetStream_v2: 'ww',
  cublasSetWorkspace_v2: 'www',
  cublasGemmEx: 'wiiiiipwiiwiipwiiii',
  cublasGemmStridedBatchedEx: 'wiiiiipwiiwwiiwpwiiwiii',
};
const LT = {
  cublasLtMatmulDescCreate: 'pii',
  cublasLtMatmulDescSetAttribute: 'wipw',
  cublasLtMatrixLayoutCreate: 'piwww',
  cublasLtMatrixLayoutSetAttribute: 'wipw',
  cublasLtMatmulPreferenceCreate: 'p',
  cublasLtMatmulPreferenceSetAttribute: 'wipw',
  cublasLtMatmulAlgoGetHeuristic: 'wwwwwwwipp',
  cublasLtMatmul: 'wwpwwwwpwwwwpwww',
};

/** What NVIDIA recommends for Hopper. With less, cuBLAS passes over its best kernels. */
const WORKSPACE_BYTES = 32 << 20;
const DATA_TYPES: Partial<Record<Dtype, number>> = { f32: 0, tf32: 0, f16: 2, bf16: 14, e4m3: 28 };
const [COMPUTE_F32, COMPUTE_TF32, DEFAULT_ALGORITHM] = [68, 77, -1];
const DESCRIPTOR = {
  transA: 3,
  transB: 4,
  epilogue: 7,
  bias: 8,
  scaleA: 17,
  scaleB: 18,
  biasType: 26,
  scalingA: 31,
  scalingB: 32,
};
const [BY_1_X_128, BY_128_X_128] = [4, 5];
const LAYOUT = { batch: 5, batchStride: 6 };
const [BIAS_EPILOGUE, MAX_WORKSPACE_PREFERENCE, HEURISTIC_BYTES] = [4, 1, 96];
const ACTIVATION_EPILOGUES: Record<string, number> = { none: 0, relu: 2, gelu: 32 };

function check(status: number): void {
  if (status === 0) return;
  const reason = status === 15 || status === 7 ? 'has no kernel for this problem' : 'failed';
  fail(
    'unsupported',
    `cuBLAS ${reason} (status ${status}).`,
    'Compare on a shape that cuBLAS supports.',
  );
}

/** cuBLAS is column-major, so it is asked for Cᵀ = Bᵀ·Aᵀ: its first operand is our B. */
function operandsOf({ m, n, k, layout, ...problem }: CublasGemm, tensors: TensorSpecs) {
  const operand = (
    name: string,
    transposed: boolean,
    rows: number,
    columns: number,
    given?: number,
    stride?: number,
  ) => {
    const [stored, inner] = transposed ? [columns, rows] : [rows, columns];
    const type = DATA_TYPES[tensors[name]!.dtype];
    if (type === undefined) check(15);
    const ld = given ?? inner;
    return { name, op: Number(transposed), inner, stored, ld, stride: stride ?? stored * ld, type };
  };
  return {
    first: operand(problem.b, layout[1] === 't', k, n, problem.ldb, problem.strideB),
    second: operand(problem.a, layout[0] === 't', m, k, problem.lda, problem.strideA),
    out: operand(problem.c, false, m, n, problem.ldc, problem.strideC),
    compute: tensors[problem.a]!.dtype === 'tf32' ? COMPUTE_TF32 : COMPUTE_F32,
    alpha: Float32Array.of(problem.alpha ?? 1),
    beta: Float32Array.of(problem.beta ?? 0),
  };
}

function loadLibraries(driverMajor: number) {
  const blas = findLibrary('cublas', driverMajor);
  const lt = findLibraries('cublasLt').find(
    ({ path, major }) => dirname(path) === dirname(blas?.path ?? '') && major === blas?.major,
  );
  const fix =
    "Install the CUDA toolkit, conda-forge's libcublas or NVIDIA's cuBLAS wheel, or set KW_CUDA_HOME.";
  if (!blas || !lt) return fail('no-tool', 'cuBLAS was not found.', fix);
  try {
    return {
      lt: bindFunctions(loadLibrary(lt.path), LT),
      blas: bindFunctions(loadLibrary(blas.path), BLAS),
    };
  } catch (error) {
    return fail('no-tool', `cuBLAS does not load: ${messageOf(error)}`, fix);
  }
}

export class Cublas implements Disposable {
  readonly version: string;
  readonly #scope = new Scope();
  readonly #api: ReturnType<typeof loadLibraries>;
  readonly #handle: bigint;
  readonly #workspace: number;

  constructor(readonly backend: CudaBackend) {
    this.#api = loadLibraries(backend.driverMajor);
    const { blas } = this.#api;
    this.#workspace = this.#scope.use(backend.allocate(WORKSPACE_BYTES)).address;
    this.#handle = receiveWord((out) => check(blas.cublasCreate_v2(out)));
    // Setting the stream resets the workspace, so it comes first.
    check(blas.cublasSetStream_v2(this.#handle, backend.stream));
    check(blas.cublasSetWorkspace_v2(this.#handle, this.#workspace, WORKSPACE_BYTES));
    const version = receiveInt((out) => blas.cublasGetVersion_v2(this.#handle, out));
    this.version = `cuBLAS ${Math.floor(version / 1e4)}.${Math.floor(version / 100) % 100}.${version % 100}`;
  }

  /**
   * Copies block scales into cuBLAS's own layouts: A's with m contiguous, and B's with rows padded to
   * four. It gives the addresses to run the product on.
   */
  withOwnScales(
    { m, n, k, scaling, scaleA, scaleB }: CublasGemm,
    addresses: Addresses,
    scope: Scope,
  ): Addresses {
    if (!scaling || !scaleA || !scaleB) return addresses;
    const depth = ceilDiv(k, 128);
    const moved = (name: string, rows: number, down: number, along: number) => {
      const from = new Float32Array(
        Uint8Array.from(this.backend.read(addresses[name]!, 4 * rows * depth)).buffer,
      );
      const to = new Float32Array(rows * roundUp(depth, 4));
      for (const [i, scale] of from.entries())
        to[Math.floor(i / depth) * down + (i % depth) * along] = scale;
      const { address } = scope.use(this.backend.allocate(to.byteLength));
      this.backend.write(address, new Uint8Array(to.buffer));
      return address;
    };
    return {
      ...addresses,
      [scaleA]: moved(scaleA, m, 1, m),
      [scaleB]: moved(scaleB, ceilDiv(n, 128), roundUp(depth, 4), 1),
    };
  }

  /** Returns a function that enqueues the product. */
  gemm(problem: CublasGemm, tensors: TensorSpecs): (addresses: Addresses) => void {
    const { m, n, k, batch = 1, bias, activation = 'none' } = problem;
    if (bias || activation !== 'none' || tensors[problem.a]!.dtype === 'e4m3')
      return this.#matmul(problem, tensors);
    const { first, second, out, compute, alpha, beta } = operandsOf(problem, tensors);
    return (addresses) => {
      const [a, b, c] = [first, second, out].map(({ name, type, ld, stride }) =>
        batch === 1 ? [addresses[name], type, ld] : [addresses[name], type, ld, stride],
      );
      const head = [this.#handle, first.op, second.op, n, m, k, alpha, ...a!, ...b!, beta, ...c!];
      const { blas } = this.#api;
      if (batch === 1) check(blas.cublasGemmEx(...head, compute, DEFAULT_ALGORITHM));
      else check(blas.cublasGemmStridedBatchedEx(...head, batch, compute, DEFAULT_ALGORITHM));
    };
  }

  #matmul(problem: CublasGemm, tensors: TensorSpecs): (addresses: Addresses) => void {
    const { lt } = this.#api;
    const { batch = 1, activation = 'none' } = problem;
    const { first, second, out, compute, alpha, beta } = operandsOf(problem, tensors);
    const epilogue = ACTIVATION_EPILOGUES[activation];
    if (epilogue === undefined)
      fail('unsupported', `cuBLAS cannot fuse ${activation}.`, 'Compare with relu or gelu.');
    const int = (value: number) => [Int32Array.of(value), 4];
    const word = (value: number) => [BigInt64Array.of(BigInt(value)), 8];

    const descriptor = receiveWord((to) =>
      check(lt.cublasLtMatmulDescCreate(to, compute, DATA_TYPES.f32)),
    );
    const set = (key: keyof typeof DESCRIPTOR, value: unknown[]) =>
      check(lt.cublasLtMatmulDescSetAttribute(descriptor, DESCRIPTOR[key], ...value));
    set('transA', int(first.op));
    set('transB', int(second.op));
    set('epilogue', int(epilogue + (problem.bias ? BIAS_EPILOGUE : 0) || 1));
    if (problem.bias) set('biasType', int(DATA_TYPES[tensors[problem.bias]!.dtype]!));
    if (problem.scaling) {
      if (batch > 1) check(15);
      set('scalingA', int(BY_128_X_128));
      set('scalingB', int(BY_1_X_128));
    }
    const [a, b, c] = [first, second, out].map(({ type, inner, stored, ld, stride }) => {
      const layout = receiveWord((to) =>
        check(lt.cublasLtMatrixLayoutCreate(to, type, inner, stored, ld)),
      );
      check(lt.cublasLtMatrixLayoutSetAttribute(layout, LAYOUT.batch, ...int(batch)));
      check(lt.cublasLtMatrixLayoutSetAttribute(layout, LAYOUT.batchStride, ...word(stride)));
      return layout;
    });
    const bestAlgorithm = () => {
      const preference = receiveWord((to) => check(lt.cublasLtMatmulPreferenceCreate(to)));
      check(
        lt.cublasLtMatmulPreferenceSetAttribute(
          preference,
          MAX_WORKSPACE_PREFERENCE,
          ...word(WORKSPACE_BYTES),
        ),
      );
      return receive((result) => {
        const found = receiveInt((count) =>
          check(
            lt.cublasLtMatmulAlgoGetHeuristic(
              this.#handle,
              descriptor,
              a,
              b,
              c,
              c,
              preference,
              1,
              result,
              count,
            ),
          ),
        );
        if (!found) check(15);
      }, HEURISTIC_BYTES);
    };
    let algorithm: Buffer | undefined;
    return (addresses) => {
      if (problem.bias) set('bias', word(addresses[problem.bias]!));
      if (problem.scaleB) set('scaleA', word(addresses[problem.scaleB]!));
      if (problem.scaleA) set('scaleB', word(addresses[problem.scaleA]!));
      algorithm ??= bestAlgorithm();
      const inputs = [alpha, addresses[first.name], a, addresses[second.name], b];
      const output = [addresses[out.name], c];
      const tail = [algorithm, this.#workspace, WORKSPACE_BYTES, this.backend.stream];
      check(
        lt.cublasLtMatmul(this.#handle, descriptor, ...inputs, beta, ...output, ...output, ...tail),
      );
    };
  }

  [Symbol.dispose](): void {
    this.#api.blas.cublasDestroy_v2(this.#handle);
    this.#scope[Symbol.dispose]();
  }
}
