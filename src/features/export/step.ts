/** One launch as the body of a C++ function. Its numbers are set apart, so that other sizes can share it. */

import { bytesOf, DTYPES, encode } from '../../core/dtypes.ts';
import { fail } from '../../core/errors.ts';
import { type Leaf, leavesOf, xyz } from '../../core/plan.ts';
import { sizeOf, type TensorType } from '../../core/tensors.ts';
import type { Slot } from '../../devices/compile/probe.ts';
import { encodeTensorMap } from '../../devices/cuda/tensor-map.ts';
import type { CompiledLaunch } from '../../devices/program.ts';
import { addressOf } from '../../formats/cuda/functions.ts';
import { braces, numberLiteral } from './c-text.ts';

/** Stands in the text for each of the numbers, in their order. */
export const HOLE = '\0';

/** Where a tensor or a scratch space lies: in which of the caller's buffers, and how far in. */
export type Places = Record<string, TensorType & { buffer: number; offset: number }>;

export function stepOf(
  { launch, kernel }: CompiledLaunch,
  overlap: boolean,
  places: Places,
): { text: string; numbers: number[] } {
  const numbers: number[] = [];
  const hole = (value: number) => {
    numbers.push(value);
    return HOLE;
  };
  const list = (type: string, values: readonly number[]) =>
    braces(values.map((value) => `${type}(${hole(value)})`));
  const place = (tensor: string, elements = 0) => {
    const { buffer, offset, dtype } = places[tensor]!;
    return `kw_buffers[${buffer}], ${hole(offset + elements * bytesOf(dtype))}`;
  };

  function assignment(field: string, leaf: Leaf, { dtype }: Slot): string[] {
    if (leaf.kind === 'texture')
      return fail(
        'usage',
        'A plan that makes textures cannot be exported.',
        'Create the texture in your own host code.',
      );
    if (leaf.kind === 'null') return [];
    if (leaf.kind === 'pointer')
      return [`kw_export::point(${field}, ${place(leaf.tensor, leaf.offset)});`];
    if (leaf.kind === 'tensorMap') {
      const start = place(leaf.map.tensor, leaf.map.offset);
      const { dataType, dims, strideBytes, box, swizzle, l2Promotion } = encodeTensorMap(
        leaf.map,
        places[leaf.map.tensor]!.dtype,
      );
      const extents = [
        list('cuuint64_t', dims),
        list('cuuint64_t', strideBytes),
        list('cuuint32_t', box),
      ];
      return [
        `KW_TRY(kw_export::encode_map(&${field}, ${start}, ${braces([dataType, dims.length, ...extents, swizzle, l2Promotion])}));`,
      ];
    }
    const { value } = leaf;
    if (!dtype || !DTYPES[dtype].format)
      return [
        `kw_export::set(${field}, ${typeof value === 'bigint' ? numberLiteral(value) : hole(Number(value))});`,
      ];
    const [low = 0, high = 0] = encode(dtype, [Number(value)]);
    return [`kw_export::set_bits(${field}, ${hole(low + 256 * high)});`];
  }

  const clears = (launch.clear ?? []).map(
    (name) =>
      `KW_TRY(kw_export::clear(${place(name)}, ${hole(sizeOf(places[name]!))}, kw_stream));`,
  );
  const geometry = braces([
    ...[launch.grid, launch.block, launch.cluster].map((dims) => list('unsigned', xyz(dims))),
    `unsigned(${hole(launch.sharedBytes ?? 0)})`,
    overlap,
  ]);
  const fields = kernel.signature.fields.values();
  const assignments = launch.args.flatMap((argument, i) =>
    leavesOf(argument).flatMap(({ path, leaf }) =>
      assignment(
        `std::get<${i}>(kw_arguments)${path}`,
        leaf,
        path ? fields.next().value! : kernel.signature.parameters[i]!,
      ),
    ),
  );
  const statements = [
    ...clears,
    `const auto kw_kernel = ${addressOf(launch.kernel)};`,
    `const kw_export::Geometry kw_geometry = ${geometry};`,
    'KW_TRY(kw_export::prepare(kw_kernel, kw_geometry));',
    'auto kw_arguments = kw_export::arguments_of(kw_kernel);',
    ...assignments,
    'return kw_export::launch(kw_kernel, kw_arguments, kw_geometry, kw_stream);',
  ];
  return { text: statements.map((line) => `  ${line}\n`).join(''), numbers };
}
