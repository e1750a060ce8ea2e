/** PTX instructions in which threads meet. */
import { warpgroupProduct } from './hopper.ts';
import { elementOf, type Instruction, type Translators } from './instruction.ts';
import { changeOf } from './memory.ts';

const MAX_DEPTH = 64;

function barrier(op: Instruction): string {
  if (op.has('cluster')) return `cluster_${op.has('arrive', 'wait') ?? op.refuse()}();`;
  if (op.has('warp')) return `warp_barrier(${op.word(0)});`;
  if (op.has('red')) {
    const vote = op.operands.length === 3 ? op.word(2) : op.refuse();
    return op.set(0, `__syncthreads_${op.has('and', 'or') ?? 'count'}(${vote}, 0)`);
  }
  if (op.operands.length === 1) return 'block_barrier(0, 0);';
  return `named_barrier(${op.word(0)}, ${op.word(1)}, ${!op.has('arrive')});`;
}

/** A token is the parity of the phase that it was taken in. */
function arrivals(op: Instruction): string {
  if (op.has('expect_tx')) {
    const at = op.has('arrive') ? 1 : 0;
    const arrival = at ? op.set(0, `arrive(${op.address(1)}, 1, false)`) : '';
    return `arrivals_expect(${op.address(at)}, ${op.word(at + 1)}); ${arrival}`;
  }
  if (op.has('complete_tx')) return `arrivals_expect(${op.address(0)}, -int(${op.word(1)}));`;
  if (op.has('inval')) return '';
  if (op.has('init')) return `arrivals_init(${op.address(0)}, ${op.word(1)});`;
  if (op.has('test_wait', 'try_wait'))
    return op.set(0, `has_passed(${op.address(1)}, ${op.word(2)}, false)`);
  if (!op.has('arrive', 'arrive_drop')) op.refuse();
  return op.set(
    0,
    `arrive(${op.address(1)}, ${op.operands[2] ? op.word(2) : 1}, ${Boolean(op.has('arrive_drop'))})`,
  );
}

function shuffle(op: Instruction): string {
  const [target, inRange = '_'] = op.operand(0).split('|');
  const mode = op.has('up', 'down', 'bfly', 'idx') ?? op.refuse();
  const call = `shfl('${mode[0]}', ${[1, 2, 3, 4].map((i) => op.word(i))}, inside)`;
  return `{ u64 inside; ${op.set(target!, call)} ${op.set(inRange, 'inside')} }`;
}

function multiply(op: Instruction): string {
  const [, m, k] =
    op.modifiers.map((modifier) => /^m(8|16)n8k(\d+)$/.exec(modifier)).find(Boolean) ?? op.refuse();
  const isVolta = m === '8' && op.types[1] === 'f16';
  if (op.types.length !== 4 || op.has('sp') || isVolta || Number(k) > MAX_DEPTH) op.refuse();
  const types = op.types.map(elementOf);
  const inputs = ['a', 'b', 'c'].map(
    (name, i) => `${name}[] = {${op.parts(i + 1).map((part) => op.word(part, op.types[i + 1]))}}`,
  );
  const results = op.parts(0).map((part, i) => op.set(part, `d[${i}]`));
  return `{ u64 d[4] = {}, ${inputs}; multiply_matrices({${m}, ${k}, ${types}, ${Boolean(op.has('satfinite'))}}, d, a, b, c); ${results.join(' ')} }`;
}

function moveMatrices(op: Instruction, stores: boolean): string {
  if (!op.has('m8n8')) op.refuse();
  const parts = op.parts(stores ? 1 : 0);
  const call = `move_matrices(${op.address(stores ? 0 : 1)}, held, ${parts.length}, ${Boolean(op.has('trans'))}, ${stores});`;
  return stores
    ? `{ u64 held[] = {${parts.map((part) => op.word(part))}}; ${call} }`
    : `{ u64 held[4] = {}; ${call} ${parts.map((part, i) => op.set(part, `held[${i}]`)).join(' ')} }`;
}

export const COLLECTIVE: Translators = {
  bar: barrier,
  barrier,
  mbarrier: arrivals,
  shfl: shuffle,
  vote: (op) =>
    op.set(0, `__${op.has('ballot', 'any', 'all', 'uni')}_sync(${op.word(2)}, ${op.word(1)})`),
  match: (op) =>
    op.has('any') ? op.set(0, `__match_any_sync(${op.word(2)}, ${op.value(1)})`) : op.refuse(),
  redux: (op) => op.set(0, `Lanes(${op.word(2)}, ${op.value(1, 'u32')}).combined(${changeOf(op)})`),
  activemask: (op) => op.set(0, 'active_lanes()'),
  elect: (op) => {
    const [leader, chosen] = op.operand(0).split('|');
    return `{ const int first = __ffs(__ballot_sync(${op.word(1)}, 1)) - 1; ${op.set(leader!, 'first')} ${op.set(chosen!, 'lane() == first')} }`;
  },
  mma: multiply,
  wgmma: warpgroupProduct,
  ldmatrix: (op) => moveMatrices(op, false),
  stmatrix: (op) => moveMatrices(op, true),
  movmatrix: (op) => op.set(0, `transposed(${op.word(1)})`),
  nanosleep: () => 'poll();',
  trap: () => '__trap();',
  brkpt: () => '__brkpt();',
  // Launches never overlap here, and registers are not counted.
  griddepcontrol: () => '',
  setmaxnreg: () => '',
};
