/** Reads one linear layer of a 4-bit GPTQ or AWQ checkpoint. */
import { dirname, join } from 'node:path';
import { decode, roundTo, viewAs } from '../../core/dtypes.ts';
import { fail, messageOf } from '../../core/errors.ts';
import { readTensorFile, safetensorsNames } from '../../formats/tensor-files.ts';
import { isFile, readText } from '../../system/files.ts';
import { shortPath } from '../../system/paths.ts';
import { GROUPS, type Quantized } from './packing.ts';

export interface CheckpointOptions {
  /** The first format of GPTQ stores each zero point less one. Default: as the configuration beside the file says, else by the tensors' shapes. */
  format?: 'gptq' | 'gptq_v2' | 'awq';
  /** Default: that of the stored scales. */
  dtype?: Quantized['dtype'];
}

/** Where each of eight neighbouring columns lies in a word, in AWQ. */
const AWQ_NIBBLES = [0, 4, 1, 5, 2, 6, 3, 7];

function configurationBeside(path: string): Record<string, unknown> {
  const files = ['config.json', 'quant_config.json', 'quantize_config.json'].map((name) =>
    join(dirname(path), name),
  );
  const parts = files.filter(isFile).map((file) => {
    try {
      const parsed = JSON.parse(readText(file));
      return file === files[0] ? parsed.quantization_config : parsed;
    } catch (error) {
      return fail(
        'bad-file',
        `${shortPath(file)} is not valid JSON: ${messageOf(error)}.`,
        'Correct it, or download it again.',
      );
    }
  });
  return Object.assign({}, ...parts);
}

/** `layer` is such as `model.layers.0.mlp.up_proj`. A layer's own bias is given apart, as it is stored. */
export function readQ4(
  path: string,
  layer: string,
  options: CheckpointOptions = {},
): Quantized & { layerBias?: Float64Array } {
  const refuse = (problem: string, fix: string): never =>
    fail('bad-file', `${layer} in ${shortPath(path)} ${problem}.`, fix);
  const names = safetensorsNames(path);
  if (!names.includes(`${layer}.qweight`)) {
    const layers = names.flatMap((name) => /^(.*)\.qweight$/.exec(name)?.[1] ?? []);
    refuse(
      'has no qweight',
      layers.length
        ? `The file has such layers as ${layers.slice(0, 3).join(', ')}.`
        : 'Name a GPTQ or AWQ checkpoint, or the shard that has the layer.',
    );
  }
  const part = (name: string) => readTensorFile(path, `${layer}.${name}`);
  const optional = (name: string) =>
    names.includes(`${layer}.${name}`) ? decode(part(name).dtype, part(name).bytes) : undefined;
  const [codes, zeros, scales] = [part('qweight'), part('qzeros'), part('scales')];
  const said = configurationBeside(path);
  const layout = String(
    said.checkpoint_format ?? said.format ?? said.version ?? 'gemm',
  ).toLowerCase();
  if (/marlin|bitblas|gemv|exllama/.test(layout))
    refuse(`is stored in the ${layout} layout`, 'Save it as gptq, gptq_v2, or AWQ gemm.');

  const [groups = 0, n = 0] = scales.shape;
  const isAwq = options.format ? options.format === 'awq' : codes.shape[1] !== n;
  const bits = (32 * zeros.shape[1]!) / n;
  if (bits !== 4)
    refuse(
      `has ${Number.isInteger(bits) ? `${bits}-bit weights` : 'zero points of an unknown layout'}`,
      'Quantise it to 4 bits.',
    );
  const k = codes.shape[0]! * (isAwq ? 1 : 8);
  if (codes.dtype !== 'i32' || codes.shape[1] !== (isAwq ? n / 8 : n) || zeros.shape[0] !== groups)
    refuse(
      `has a qweight of ${codes.dtype}[${codes.shape.join(', ')}] beside scales of [${scales.shape.join(', ')}]`,
      'Check the format.',
    );
  const order = optional('g_idx');
  const stored = order?.includes(1) ? order.indexOf(1) : k / groups;
  if (order?.some((index, column) => index !== Math.floor(column / (k / groups))))
    refuse(
      stored * groups === k || !order.every((index, i) => !i || index >= order[i - 1]!)
        ? 'has its columns in order of activation (desc_act)'
        : 'has groups of unequal size',
      'Quantise it with desc_act=False or static_groups, and a group size that divides its input size.',
    );
  // A larger group is several of ours with one scale.
  const group =
    GROUPS.findLast((size) => stored % size === 0) ??
    refuse(`has groups of ${stored}`, 'Use a multiple of 32.');

  const dtype = options.dtype ?? (scales.dtype === 'bf16' ? 'bf16' : 'f16');
  const [codeWords, zeroWords, steps] = [
    viewAs('u32', codes.bytes),
    viewAs('u32', zeros.bytes),
    decode(scales.dtype, scales.bytes),
  ];
  const nibble = (words: typeof codeWords, word: number, place: number) =>
    (Number(words[word]) >>> (4 * place)) & 15;
  const alongRow = (words: typeof codeWords, row: number, column: number) =>
    nibble(words, (row * n) / 8 + (column >> 3), isAwq ? AWQ_NIBBLES[column & 7]! : column & 7);
  const lessOne = !isAwq && (options.format ?? layout) !== 'gptq_v2';
  const eachGroup = (of: (storedGroup: number, row: number) => number) =>
    Float64Array.from({ length: (n * k) / group }, (_, i) =>
      of(Math.floor(((i * group) % k) / stored), Math.floor((i * group) / k)),
    );
  const rounded = roundTo(dtype, steps);
  return {
    n,
    k,
    group,
    dtype,
    codes: new Uint8Array(n * k).map((_, i) => {
      const [row, column] = [Math.floor(i / k), i % k];
      return isAwq
        ? alongRow(codeWords, column, row)
        : nibble(codeWords, (column >> 3) * n + row, column & 7);
    }),
    scales: eachGroup((at, row) => rounded[at * n + row]!),
    biases: roundTo(
      dtype,
      eachGroup(
        (at, row) =>
          -((alongRow(zeroWords, at, row) + Number(lessOne)) & 15) * rounded[at * n + row]!,
      ),
    ),
    layerBias: optional('bias'),
  };
}
