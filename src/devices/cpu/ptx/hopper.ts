/** Hopper's PTX: bulk copies, TMA and wgmma. */
import { elementOf, type Instruction, isReal, registerName } from './instruction.ts';

/** `[map, {x, y}]` as a `Box`. */
function boxOf(op: Instruction, index: number): string {
  const [map, ...place] = op
    .operand(index)
    .replace(/[[\]{}]/g, '')
    .split(',');
  return `{(const void*)${op.word(map!)}, {${place.map((part) => `int(${op.word(part)})`)}}}`;
}

export function bulkCopy(op: Instruction): string {
  if (op.has('prefetch')) return '';
  if (op.has('commit_group')) return 'bulk_commit();';
  if (op.has('wait_group')) return `bulk_wait(${op.word(0)});`;
  const [loads, adds] = [op.has('mbarrier'), op.has('reduce')];
  const isGlobal = Boolean(op.has('global'));
  const isPlain = (isGlobal || !adds) && !op.has('im2col', 'gather4', 'scatter4');
  const ranks = (index: number) => (op.has('multicast') ? `uint16_t(${op.word(index)})` : 0);
  if (!isPlain || (adds && !(op.has('add') && (op.has('tensor') || op.type === 'f32'))))
    op.refuse();
  if (op.has('tensor'))
    return loads
      ? `bulk_load_box(${op.address(0)}, ${boxOf(op, 1)}, ${op.address(2)}, ${ranks(3)});`
      : `bulk_store_box(${boxOf(op, 0)}, ${op.address(1)}, ${Boolean(adds)});`;
  return loads
    ? `bulk_load(${op.address(0)}, ${op.address(1, !isGlobal)}, ${op.word(2)}, ${op.address(3)}, ${ranks(4)});`
    : `bulk_store(${op.address(0, false)}, ${op.address(1)}, ${op.word(2)}, ${Boolean(adds)});`;
}

/** The sums are written by the wait, so they are passed by address. */
export function warpgroupProduct(op: Instruction): string {
  if (op.has('fence')) return '';
  if (op.has('commit_group')) return 'warpgroup_commit();';
  if (op.has('wait_group')) return `warpgroup_wait(${op.word(0)});`;
  const [sums, a] = [op.parts(0), op.parts(1)];
  if (op.types.length !== 3 || op.has('sp') || !sums.every((sum) => /^%\d+$/.test(sum)))
    op.refuse();
  const inRegisters = a.length > 1;
  const [transposesA = '0', transposesB = '0'] = [
    ...(inRegisters ? ['0'] : []),
    ...op.operands.slice(6),
  ];
  const fields = [
    ...op.types.map(elementOf),
    inRegisters,
    Boolean(op.has('satfinite')),
    ...[3, transposesA, transposesB].map((flag) => `bool(${op.word(flag)})`),
    isReal(op.types[0]!) ? `int(${op.word(4)}) * int(${op.word(5)})` : 1,
    `{${a.map((part) => op.word(part))}}`,
    op.word(2),
  ];
  const addresses = sums.map((sum) => `&${registerName(sum)}_to`);
  return `{ void* const kw_sums[] = {${addresses}}; warpgroup_multiply({${fields}}, kw_sums, ${sums.length}); }`;
}
