/** Gives a program's buffers the types and names of the PyTorch tensors that lie in them. */
import { bytesOf } from '../../core/dtypes.ts';
import { sizeOf } from '../../core/tensors.ts';
import type {
  TraceBuffer,
  TraceLaunch,
  TraceResults,
  TraceTensor,
} from '../../runtime/recording/model.ts';

type Bare = Omit<TraceBuffer, 'before' | 'after'>;

export function adoptTensor(buffer: Bare, tensors: TraceTensor[]): boolean {
  const { variable, dtype, shape } =
    tensors.find(({ address }) => address === buffer.address) ?? {};
  if (!variable) return false;
  Object.assign(buffer, { variable, kind: undefined });
  if (!dtype || buffer.bytes % bytesOf(dtype)) return true;
  buffer.dtype = dtype;
  if (shape && sizeOf({ dtype, shape }) === buffer.bytes) buffer.shape = shape;
  return true;
}

export function adoptResults(launches: TraceLaunch[], results: TraceResults): void {
  const met = new Set<string | null>();
  for (const { buffers } of launches.slice(Math.max(0, launches.length - results.launches))) {
    for (const buffer of buffers) {
      const { dtype, address, before, after } = buffer;
      if (!adoptTensor(buffer, results.tensors)) continue;
      // Its statistics were taken of bytes.
      if (before?.statistics || after?.statistics) buffer.dtype = dtype;
      // What new memory held is nobody's input.
      if (!met.has(address)) buffer.read = false;
      met.add(address);
    }
  }
}
