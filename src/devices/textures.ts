/** Texture objects over tensors, in the form of the driver's own descriptors, which the cpu device takes too. */
import { bytesOf, type Dtype } from '../core/dtypes.ts';
import type { TextureSpec } from '../core/plan.ts';
import { countOf, type TensorType } from '../core/tensors.ts';
import type { Address } from './backend.ts';
import { alignedBuffer } from './native.ts';

/** CUarray_format. */
const FORMATS: Partial<Record<Dtype, number>> = {
  u8: 1,
  u16: 2,
  u32: 3,
  i8: 8,
  i16: 9,
  i32: 10,
  f16: 16,
  f32: 32,
};
const ADDRESS_MODES = ['wrap', 'clamp', 'mirror', 'border'];
const [LINEAR, PITCHED, PITCH_ALIGNMENT] = [2, 3, 32];
const [RESOURCE_BYTES, SAMPLING_BYTES] = [144, 104];

export function whyNoTexture(
  { tensor, width, height, channels = 1, address = 'clamp' }: TextureSpec,
  type: TensorType,
): string | undefined {
  if (!FORMATS[type.dtype]) return `a texture cannot hold ${type.dtype}`;
  if (![1, 2, 4].includes(channels) || !ADDRESS_MODES.includes(address))
    return `a texture has 1, 2 or 4 channels, and an address of ${ADDRESS_MODES.join(', ')}`;
  if (!(width * (height ?? 1) * channels <= countOf(type)))
    return `the texture is larger than the tensor ${tensor}`;
  return height && (width * channels * bytesOf(type.dtype)) % PITCH_ALIGNMENT
    ? `a texture's row must be a multiple of ${PITCH_ALIGNMENT} bytes`
    : undefined;
}

/** A CUDA_RESOURCE_DESC and a CUDA_TEXTURE_DESC. */
export function textureDescriptors(
  spec: TextureSpec,
  dtype: Dtype,
  base: Address,
): [Buffer, Buffer] {
  const { width, height, channels = 1, address = 'clamp' } = spec;
  const [resource, sampling] = [alignedBuffer(RESOURCE_BYTES), alignedBuffer(SAMPLING_BYTES)];
  const rowBytes = width * channels * bytesOf(dtype);
  resource.writeUInt32LE(height ? PITCHED : LINEAR);
  resource.writeBigUInt64LE(BigInt(base), 8);
  resource.writeUInt32LE(FORMATS[dtype]!, 16);
  resource.writeUInt32LE(channels, 20);
  for (const [i, size] of (height ? [width, height, rowBytes] : [rowBytes]).entries())
    resource.writeBigUInt64LE(BigInt(size), 24 + 8 * i);
  const mode = ADDRESS_MODES.indexOf(address);
  const flags = Number(!spec.normalizedValues) + 2 * Number(Boolean(spec.normalizedCoordinates));
  for (const [i, word] of [mode, mode, mode, Number(spec.filter === 'linear'), flags].entries())
    sampling.writeUInt32LE(word, 4 * i);
  return [resource, sampling];
}
