export * from './app/functions.ts';
export { type Dtype, roundTo, type TypedArray } from './core/dtypes.ts';
export { type ErrorCode, KernelwrightError } from './core/errors.ts';
export type { Fault, FaultKind, Weakness } from './core/faults.ts';
export { ceilDiv, roundUp } from './core/numbers.ts';
export {
  type BackwardStep,
  type Cost,
  defineOperator,
  extendOperator,
  type Init,
  type Knobs,
  type LauncherVariant,
  type Operator,
  type OperatorDefinition,
  type Peer,
  type PythonVariant,
  type Reference,
  type Shape,
  type TensorSpec,
  type Tolerance,
  type Variant,
} from './core/operator.ts';
export {
  type Argument,
  at,
  type Launch,
  type Plan,
  type TensorMapSpec,
  type TextureSpec,
  tensorMap,
  texture,
} from './core/plan.ts';
export { type Target, TIERS as tiers, type Tier } from './core/tiers.ts';
export type { DeviceInfo } from './devices/backend.ts';
export { readTensorFile, type StoredTensor } from './formats/tensor-files.ts';
export {
  type AttentionGradients,
  type AttentionOptions,
  appendToCache,
  attention,
  attentionBackward,
  attentionPacked,
  type ScoreOptions,
} from './library/attention.ts';
export { Device, type Dispatch, openDevice } from './library/device.ts';
export { type GemmOptions, gemm } from './library/gemm.ts';
export type { Graph } from './library/graph.ts';
export { type GroupedGemmOptions, groupedGemm } from './library/grouped-gemm.ts';
export {
  type GrpoBatch,
  type GrpoOptions,
  type GrpoResult,
  grpoLoss,
  type LinearGradients,
  linearLogpBackward,
} from './library/grpo-loss.ts';
export { type LogpOptions, type LogpResult, linearLogp, logp } from './library/logp.ts';
export { matvecQ4, type Q4Weights, uploadQ4 } from './library/matvec-q4.ts';
export { type BlockScaled, type QuantizeFp8Options, quantizeFp8 } from './library/quantize-fp8.ts';
export { reduce } from './library/reduce.ts';
export type { CallOptions, DeviceOptions } from './library/runtime.ts';
export { type SampleOptions, sample } from './library/sample.ts';
export { Tensor, type Values } from './library/tensor.ts';
export type { AttentionShape } from './operators/attention/problem.ts';
export { operators } from './operators/built-in.ts';
export type { GemmShape } from './operators/gemm/problem.ts';
export type { GroupedGemmShape } from './operators/grouped-gemm/problem.ts';
export { type CheckpointOptions, readQ4 } from './operators/matvec-q4/checkpoints.ts';
export { dequantizeQ4, packQ4, type Quantized, quantizeQ4 } from './operators/matvec-q4/packing.ts';
export { loadOperator } from './runtime/load.ts';
export type { TraceOptions } from './runtime/recording/recorder.ts';
