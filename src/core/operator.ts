import type { Dtype } from './dtypes.ts';
import type { Argument, PlanResult } from './plan.ts';
import type { MathUnit, Target } from './tiers.ts';

export type Value = number | string | boolean;

/** One problem of an operator: a flat record such as `{ m: 4096, dtype: 'bf16' }`. */
export type Shape = Record<string, Value>;

/** Values of knobs, passed to the compiler as `-D` defines. */
export type Knobs = Record<string, Value>;

/** A tensor stored in a `.npy`, `.npz` or `.safetensors` file, relative to the declaration. */
export interface TensorFile {
  file: string;
  /** The entry in a file that holds several. Defaults to the tensor's own name. */
  name?: string;
}

/** How an input is filled. Everything random is seeded, and fresh each round. */
export type Init =
  | 'normal'
  | 'zeros'
  | 'bits'
  | { normal: { mean?: number; std?: number } }
  | { uniform: readonly [low: number, high: number] }
  | { integers: readonly [low: number, beyond: number] }
  | { constant: number }
  | TensorFile
  | DerivedInit;

/** Fills `values`. `inputs` has the other inputs, as the kernel will see them, for those that follow from them. */
export type DerivedInit = (
  values: Float64Array,
  random: () => number,
  inputs: Readonly<Record<string, Float64Array>>,
) => void;

/** An element passes when |got − expected| ≤ rtol·|expected| + scaleTol·scale + atol. */
export interface Tolerance {
  rtol?: number;
  /** `scale` is the RMS of the expected values: of the row, where rows have 32 or more. */
  scaleTol?: number;
  atol?: number;
}

export interface TensorSpec {
  role: 'in' | 'out' | 'inout' | 'scratch';
  dtype: Dtype;
  shape: readonly number[];
  /** The step along each axis, in elements. Default: row-major, with no gaps. References see row-major values. */
  strides?: readonly number[];
  /** Set on loading, for a tensor with strides. Its `shape` is then that of its storage. */
  view?: { shape: readonly number[]; strides: readonly number[] };
  init?: Init;
  /** For outputs. Omitted parts follow the operator's tolerance, then the dtype. */
  tolerance?: Tolerance;
  /** An output in which NaN is the right answer wherever the reference says NaN. */
  allowNaN?: boolean;
  /** An output, such as a status, for which zero is a right answer: passing zeros is then no vacuous check. */
  mayBeZero?: boolean;
}

export type TensorSpecs = Record<string, TensorSpec>;

/** Fills the outputs. Inputs hold their values as the kernel sees them. */
export type HostReference<S, N extends string = string> = (
  tensors: Record<N, Float64Array>,
  shape: S,
) => void;

/** A plain CUDA kernel that gives the right answer. */
export interface KernelReference<S> {
  source: string;
  plan(shape: S, knobs: Knobs, target: Target): PlanResult;
  defines?(shape: S): Knobs;
  /** With `f64`, the kernel is given `double*` for every floating-point output. */
  precision?: 'f64';
}

/** Expected outputs by tensor name, or one safetensors file that holds them all. */
export interface FileReference<S> {
  files:
    | string
    | Record<string, string | TensorFile>
    | ((shape: S) => string | Record<string, string | TensorFile>);
}

/** `./file.py:function`. The function takes PyTorch tensors and the shape by keyword. */
export interface PythonFunction {
  python: string;
}

export type Reference<S, N extends string = string> =
  HostReference<S, N> | KernelReference<S> | FileReference<S> | PythonFunction;

/** Row-major C = act(alpha·A·B + beta·C + bias), on the operator's tensors. */
export interface CublasGemm {
  m: number;
  n: number;
  k: number;
  layout: 'nn' | 'nt' | 'tn' | 'tt';
  /** Tensor names. */
  a: string;
  b: string;
  c: string;
  bias?: string;
  scaleA?: string;
  scaleB?: string;
  /** `block`: the scales are [m, k/128] and [n/128, k/128]. */
  scaling?: 'block';
  lda?: number;
  ldb?: number;
  ldc?: number;
  strideA?: number;
  strideB?: number;
  strideC?: number;
  batch?: number;
  alpha?: number;
  beta?: number;
  activation?: string;
}

export type Peer<S> = { cublas(shape: S): CublasGemm } | PythonFunction;

/** One call of another operator, which gives some of this one's gradients. */
export interface BackwardStep {
  /** A built-in's name, or a declaration relative to this one. */
  operator: string;
  /** Those of its keys that its tensors' sizes do not give. */
  shape?: Partial<Shape>;
  /** For each of its inputs, one of our tensors, or `grad:NAME` for the gradient of that output. */
  inputs: Record<string, string>;
  /** For each of our inputs, the output that is its gradient. */
  gradients: Record<string, string>;
}

export interface Cost {
  flops?: number;
  /** The fewest bytes through device memory. Defaults to the tensors' sizes. */
  bytes?: number;
  /** Which ceiling bounds the flops. Default: the fastest unit that fits the inputs' dtype. */
  unit?: MathUnit;
  /** Tokens processed, for tokens per second. */
  tokens?: number;
}

/** Knob values as a plan sees them. Most are numbers, and TypeScript cannot infer them per variant. */
// biome-ignore lint/suspicious/noExplicitAny: see above
export type KnobValues = Record<string, any>;

export interface Variant<S = Shape> {
  /** Set where the variant was declared as a launcher, whose `plan` is then one call of it. */
  launcher?: string;
  /** Set where the variant was declared as a Python function. Its `source` is then that file. */
  python?: string;
  /** The `.cu` file, relative to the declaration. */
  source: string;
  summary?: string;
  /** Each knob's candidates. The first is the default. */
  knobs?: Readonly<Record<string, readonly Value[]>>;
  /** `true`, or the reason why this variant cannot run the shape on the target. */
  supports?(shape: S, target: Target): boolean | string;
  /** `false` where a later variant should be faster. Dispatch then tries this one after the others. */
  preferred?(shape: S, target: Target): boolean;
  /** `true`, or the reason why these knobs do not go together. */
  constraint?(knobs: KnobValues, shape: S, target: Target): boolean | string;
  /** Knobs that suit the shape, in place of the defaults. `given` are those that a rule or a flag has set. */
  suggest?(shape: S, target: Target, given: Knobs): Knobs;
  /** A rough time for these knobs, in any unit. The tuner tries the lowest first. */
  estimate?(knobs: KnobValues, shape: S, target: Target): number;
  /** Further `-D` defines, which follow from the shape. Each distinct set is one compilation. */
  defines?(shape: S, knobs: KnobValues, target: Target): Knobs;
  plan(shape: S, knobs: KnobValues, target: Target): PlanResult;
  /** A plain version kept for comparison. Dispatch takes it only when nothing else can run. */
  baseline?: boolean;
  /** Set to false where results may differ between runs, as with floating-point atomics. */
  deterministic?: boolean;
  /** Further include folders, relative to the declaration. */
  includeDirs?: readonly string[];
  /** Further source files, which define what `source` calls. They are compiled with it, as one unit. */
  extraSources?: readonly string[];
  /** Further compiler flags, such as `--use_fast_math`. The cpu device follows only `-D`, `-I` and `-std`. */
  flags?: readonly string[];
  /** Macros whose `#define` in the source is to be ignored. */
  undefine?: readonly string[];
}

/** A variant whose own host function does the launching. */
export interface LauncherVariant<S = Shape> extends Omit<Variant<S>, 'plan' | 'source'> {
  source: string;
  /** The function as C++ names it, with namespaces and template arguments. */
  launcher: string;
  /** Its arguments, without any `cudaStream_t`. A number for a pointer is passed by its address on the host. */
  args(shape: S, knobs: KnobValues, target: Target): readonly Argument[];
}

/** A variant that is a function on PyTorch tensors, such as one that launches Triton kernels. */
export interface PythonVariant<S = Shape> extends Omit<Variant<S>, 'plan' | 'source'> {
  /** `./file.py:function`. It takes tensors, shape keys and knobs by keyword, and fills or returns the outputs. */
  python: string;
}

export type AnyVariant<S = Shape> = Variant<S> | LauncherVariant<S> | PythonVariant<S>;

/** What `-I` and `-D` add to every variant. */
export interface Overrides {
  includeDirs: string[];
  defines: Knobs;
  /** `--reference`: the file that has a KernelBench problem's `Model`. */
  reference?: string;
}

export interface OperatorDefinition<
  S extends Shape = Shape,
  T extends TensorSpecs = TensorSpecs,
  V = Variant<S>,
> {
  name: string;
  summary?: string;
  /** The standard shapes. The first gives every key its default. */
  shapes: readonly S[];
  /** Shapes for the cpu device, which is thousands of times slower. Default: `shapes`. */
  cpuShapes?: readonly Partial<S>[];
  /** Further shapes that `check` runs: ragged sizes and edge cases. */
  checkShapes?: readonly Partial<S>[];
  /** Keys that shapes may leave out, with their values then. */
  optional?: Partial<S>;
  /** Defaults that follow from the keys that were given. */
  derive?(given: Partial<S>): Partial<S>;
  /** What is wrong with a shape, if anything. */
  validate?(shape: S): string | undefined;
  tensors(shape: S): T;
  reference: Reference<S, keyof T & string>;
  /** Stands in for a slow host reference on large shapes. */
  deviceReference?: KernelReference<S>;
  tolerance?: Tolerance | ((shape: S) => Tolerance);
  cost?(shape: S): Cost;
  /** Whether what only a probe finds is a fault, and not just a weakness. */
  strict?: boolean;
  /** In order of preference: dispatch takes the first that can run, baselines last. */
  variants: Readonly<Record<string, V>>;
  peers?: Readonly<Record<string, Peer<S>>>;
  /**
   * For PyTorch's autograd. A declaration's path stands for one step, whose tensors have our names,
   * and `dy`, `d_y` or `grad_y` for the gradient of `y`.
   */
  backward?: string | ((shape: S) => readonly BackwardStep[] | undefined);
}

/** A definition of any shape type, whose file paths are absolute. */
export interface Operator extends OperatorDefinition {
  /** The folder that relative paths were resolved against. */
  directory: string;
  /** The declaration's file; null for built-ins. */
  file: string | null;
  overrides?: Overrides;
}

/** Declares an operator. It returns its argument, typed; loading validates it. */
export function defineOperator<S extends Shape, const T extends TensorSpecs>(
  definition: OperatorDefinition<S, T>,
): OperatorDefinition<S, T>;
export function defineOperator<S extends Shape, const T extends TensorSpecs>(
  definition: OperatorDefinition<S, T, AnyVariant<S>>,
): OperatorDefinition<S, T, AnyVariant<S>>;
export function defineOperator(definition: unknown): unknown {
  return definition;
}

/** Adds variants to an operator. It keeps the shapes, reference and peers; the new ones come first. */
export function extendOperator<S extends Shape, T extends TensorSpecs>(
  base: OperatorDefinition<S, T>,
  changes: Partial<OperatorDefinition<S, T>> & Pick<OperatorDefinition<S, T>, 'variants'>,
): OperatorDefinition<S, T>;
export function extendOperator<S extends Shape, T extends TensorSpecs>(
  base: OperatorDefinition<S, T, AnyVariant<S>>,
  changes: Partial<typeof base> & Pick<typeof base, 'variants'>,
): typeof base;
export function extendOperator<S extends Shape, T extends TensorSpecs>(
  base: OperatorDefinition<S, T, AnyVariant<S>>,
  changes: Partial<typeof base> & Pick<typeof base, 'variants'>,
): typeof base {
  return {
    ...base,
    ...changes,
    variants: { ...changes.variants, ...base.variants, ...changes.variants },
    peers: { ...base.peers, ...changes.peers },
  };
}
