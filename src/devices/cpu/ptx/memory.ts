/** PTX instructions that touch memory. */
import { bulkCopy } from './hopper.ts';
import {
  bitsOf,
  formatOf,
  type Instruction,
  integerOf,
  isReal,
  type Translators,
} from './instruction.ts';

const CHANGES: Record<string, string> = {
  add: 'adding',
  min: 'minimising',
  max: 'maximising',
  and: 'anding',
  or: 'oring',
  xor: 'xoring',
  inc: 'incrementing',
  dec: 'decrementing',
  exch: 'exchanging',
  cas: 'swapping',
};

export function changeOf(op: Instruction): string {
  const change = CHANGES[op.has(...Object.keys(CHANGES)) ?? ''] ?? op.refuse();
  if (!isReal(op.type)) return `${change}<${integerOf(op.type)}>`;
  return change === 'adding'
    ? `adding_reals<${formatOf(op.type)}, ${op.type.endsWith('x2') ? 2 : 1}>`
    : op.refuse();
}

function atomically(
  op: Instruction,
  address: number,
  change: string,
  ordering: string,
  a = '0',
  b = '0',
): string {
  const releases = op.has('release', 'acq_rel') ? ' | RELEASE' : '';
  return `${integerOf(op.type)}(atomic(${op.address(address)}, ${bitsOf(op.type) / 8}, ${change}, ${a}, ${b}, ${ordering}${releases}))`;
}

const isOrdered = (op: Instruction) => op.has('volatile', 'relaxed', 'acquire', 'release', 'cv');
const vectorOf = (op: Instruction, count: number) => `Vector<${integerOf(op.type)}, ${count}>`;

function load(op: Instruction): string {
  const targets = op.parts(0);
  if (op.has('param', 'local')) op.refuse();
  if (isOrdered(op) && targets.length === 1)
    return op.set(targets[0]!, atomically(op, 1, 'keeping<u64>', 'ONLY_READS'));
  const spread = targets.map((target, i) => op.set(target, `all.parts[${i}]`));
  return `{ const auto all = *(${vectorOf(op, targets.length)}*)${op.address(1)}; ${spread.join(' ')} ${isOrdered(op) ? 'poll();' : ''} }`;
}

function store(op: Instruction): string {
  const values = op.parts(1).map((part) => `${integerOf(op.type)}(${op.word(part, op.type)})`);
  if (op.has('param', 'local', 'bulk') || (op.has('async') && !op.has('mbarrier'))) op.refuse();
  if (isOrdered(op) && values.length === 1 && !op.has('async'))
    return `(void)${atomically(op, 0, 'exchanging<u64>', 'ONLY_WRITES', values[0])};`;
  const type = vectorOf(op, values.length);
  const put = op.has('async')
    ? `async_store(${op.address(0)}, &all, sizeof all, ${op.address(2)})`
    : `*(${type}*)${op.address(0)} = all`;
  return `{ const ${type} all{{${values.join(', ')}}}; ${put}; }`;
}

/** `first` is the address's place among the operands. */
function update(op: Instruction, first: number): string {
  if (op.has('v2', 'v4', 'v8', 'async')) op.refuse();
  const values = op.operands
    .slice(first + 1, first + (op.has('cas') ? 3 : 2))
    .map((operand) => `u${integerOf(op.type).replace(/^u/, '')}(${op.word(operand, op.type)})`);
  const ordering = op.has('cas', 'min', 'max')
    ? 'OFTEN_PEEKED'
    : op.has('exch')
      ? 'ONLY_WRITES'
      : 'RELAXED';
  return atomically(op, first, changeOf(op), ordering, ...values);
}

function copy(op: Instruction, isPredicate: (name: string) => boolean): string {
  if (op.has('bulk')) return bulkCopy(op);
  if (op.has('commit_group')) return 'async_commit();';
  if (op.has('wait_group')) return `async_wait(${op.word(0)});`;
  if (op.has('wait_all')) return 'async_commit(); async_wait(0);';
  if (op.has('mbarrier'))
    return `async_commit(); async_wait(0); ${op.has('noinc') ? `arrive(${op.address(0)}, 1, false);` : ''}`;
  const extra = op.operands.slice(3, op.modifiers.includes('L2::cache_hint') ? -1 : undefined)[0];
  const valid = !extra
    ? op.word(2)
    : isPredicate(extra.replace('!', ''))
      ? `${op.word(extra)} ? 0 : ${op.word(2)}`
      : op.word(extra);
  return `async_copy(${op.address(0)}, ${op.address(1, false)}, ${op.word(2)}, ${valid});`;
}

export const memoryInstructions = (isPredicate: (name: string) => boolean): Translators => ({
  ld: load,
  ldu: load,
  st: store,
  atom: (op) => op.set(0, update(op, 1)),
  red: (op) => `(void)${update(op, 0)};`,
  cp: (op) => copy(op, isPredicate),
  cvta: (op) =>
    op.set(
      0,
      !op.has('shared')
        ? op.word(1)
        : op.has('to')
          ? `shared_address((char*)${op.word(1)})`
          : `shared(${op.word(1)})`,
    ),
  isspacep: (op) =>
    op.set(
      0,
      op.modifiers.includes('shared::cluster')
        ? `__isClusterShared((char*)${op.word(1)})`
        : `space_of((char*)${op.word(1)}) == Space::${(op.has('shared', 'global', 'local') ?? op.refuse()).toUpperCase()}`,
    ),
  mapa: (op) => {
    const moved = `in_rank(${op.address(1)}, ${op.word(2)})`;
    return op.set(0, op.has('shared') ? `shared_address(${moved})` : moved);
  },
  getctarank: (op) => op.set(0, `rank_of(${op.address(1)})`),
  membar: () => 'fence();',
  fence: () => 'fence();',
  // Hints.
  prefetch: () => '',
  prefetchu: () => '',
  applypriority: () => '',
  discard: () => '',
  createpolicy: (op) => op.set(0, '0'),
});
