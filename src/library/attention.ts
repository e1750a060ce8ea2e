import { fail } from '../core/errors.ts';
import { refuseUnknown } from '../core/options.ts';
import type { AttentionShape } from '../operators/attention/problem.ts';
import { refuseShapes, resultOf, runBuiltIn, runtimeFor } from './call.ts';
import { CALL_OPTIONS, type CallOptions, type Runtime } from './runtime.ts';
import type { Tensor } from './tensor.ts';

const SCORES = ['causal', 'scale', 'window', 'softCap', 'sinks', 'validate', ...CALL_OPTIONS];
const DENSE = ['layout', 'lengths', 'mask', ...SCORES];
const FORWARD = ['out', 'lse', 'table', 'sharedPrefix', ...DENSE];
const PACKED = ['out', 'lse', ...SCORES];
const BACKWARD = ['starts', 'deterministic'];

export interface ScoreOptions extends CallOptions {
  /** Aligned at the bottom right: the last query sees every key of its sequence. */
  causal?: boolean;
  /** Default: 1/√dim. */
  scale?: number;
  /** How many keys a query sees behind it, its own included. */
  window?: number;
  /** Scores become softCap·tanh(score / softCap). */
  softCap?: number;
  /** f32[heads]: a logit that joins each head's softmax, and has no value. */
  sinks?: Tensor;
  /** Waits for the device, and throws if a page or a start is out of range. */
  validate?: boolean;
}

export interface AttentionOptions extends ScoreOptions {
  /** `bhsd`, the default, is [batch, heads, seq, dim]; `bshd` is [batch, seq, heads, dim]. */
  layout?: AttentionShape['layout'];
  /** i32[batch]: how many keys each sequence has. What lies beyond them may be anything, even NaN. */
  lengths?: Tensor;
  /** [batch or 1, heads or 1, seq or 1, keys]: booleans that say what is seen, or a bias of q's type. */
  mask?: Tensor;
  /** i32[batch, most pages]: each sequence's pages. k and v are then [pages, page, kvHeads, dim]. */
  table?: Tensor;
  /** About how many first tokens neighbouring sequences share. Decoding then finds such pages in `table`, and reads them once. */
  sharedPrefix?: number;
  /** Receives the result, in place of a new tensor. */
  out?: Tensor;
  /** f32[batch, heads, seq]: receives each query's log-sum-exp. */
  lse?: Tensor;
}

export interface AttentionGradients {
  dQ: Tensor;
  dK: Tensor;
  dV: Tensor;
  dSinks?: Tensor;
}

function scoreShape(
  name: string,
  q: Tensor,
  { causal = false, scale, window = 0, softCap = 0, sinks }: ScoreOptions,
) {
  if (scale === 0) refuseShapes(name, 'a scale above 0', q);
  return {
    dim: q.shape.at(-1),
    dtype: q.dtype,
    causal,
    scale: scale ?? 0,
    window,
    softCap,
    sinks: sinks !== undefined,
  };
}

function denseShape(name: string, q: Tensor, k: Tensor, v: Tensor, options: AttentionOptions) {
  const { layout = 'bhsd', lengths, mask, table } = options;
  const [headAxis, rowAxis] = layout === 'bshd' ? [2, 1] : [1, 2];
  const [batch, , , dim] = q.shape;
  const isOneBatch = (table ?? k).shape[0] === batch;
  if (
    q.shape.length !== 4 ||
    k.shape.length !== 4 ||
    !isOneBatch ||
    k.shape[3] !== dim ||
    k.shape.some((size, i) => size !== v.shape[i])
  )
    refuseShapes(
      name,
      `four dimensions (${layout}), with one batch and head size, and k and v alike`,
      q,
      k,
      v,
      ...(table ? [table] : []),
    );
  if (mask && mask.shape.length !== 4) refuseShapes(name, 'a mask of four dimensions', mask);
  return {
    batch,
    heads: q.shape[headAxis],
    kvHeads: k.shape[table ? 2 : headAxis],
    seq: q.shape[rowAxis],
    kvSeq: table ? (table.length / batch!) * k.shape[1]! : k.shape[rowAxis],
    ...scoreShape(name, q, options),
    layout,
    lengths: lengths !== undefined,
    masking: mask ? (mask.dtype === 'bool' ? 'bool' : 'bias') : 'none',
    maskAxes: mask ? `${[...'bhq'].filter((_, axis) => mask.shape[axis]! > 1).join('')}k` : 'qk',
  };
}

function packedShape(
  name: string,
  runtime: Runtime,
  [q, k, v, starts]: Tensor[],
  options: ScoreOptions,
) {
  const [tokens = 0, heads, dim] = q!.shape;
  if (
    q!.shape.length !== 3 ||
    k!.shape[0] !== tokens ||
    k!.shape[2] !== dim ||
    String(k!.shape) !== String(v!.shape)
  )
    refuseShapes(name, '[tokens, heads, dim], with one head size, and k and v alike', q!, k!, v!);
  const values = options.validate && !runtime.capture ? starts!.toArray() : [];
  const wrong = values.findIndex((start, i) => start < (values[i - 1] ?? 0) || start > tokens);
  if (wrong >= 0)
    fail(
      'bad-argument',
      `starts[${wrong}] of ${name} is ${values[wrong]}.`,
      `Starts never fall, and lie from 0 to the ${tokens} tokens.`,
    );
  return {
    sequences: starts!.length - 1,
    tokens,
    heads,
    kvHeads: k!.shape[1],
    ...scoreShape(name, q!, options),
  };
}

/** Entries beyond a sequence's length may hold anything. */
function requirePages(
  name: string,
  cache: Tensor,
  table: Tensor,
  lengths: Tensor | undefined,
): void {
  const [pages = 0, page = 1] = cache.shape;
  const [numbers, ends, width] = [table.toArray(), lengths?.toArray(), table.shape.at(-1)!];
  const long = ends?.findIndex((end) => end < 0 || end > width * page) ?? -1;
  if (long >= 0)
    fail(
      'bad-argument',
      `lengths[${long}] of ${name} is ${ends![long]}.`,
      `The table has room for 0 to ${width * page} tokens.`,
    );
  const wrong = numbers.findIndex(
    (number, i) =>
      (number < 0 || number >= pages) &&
      (i % width) * page < (ends?.[Math.floor(i / width)] ?? Number.POSITIVE_INFINITY),
  );
  if (wrong >= 0)
    fail(
      'bad-argument',
      `table[${Math.floor(wrong / width)}, ${wrong % width}] of ${name} is ${numbers[wrong]}.`,
      `The cache has pages 0 to ${pages - 1}.`,
    );
}

/** softmax(scale·q·kᵀ)·v. k and v may have fewer heads than q. A query that sees no key gives zeros. */
export function attention(q: Tensor, k: Tensor, v: Tensor, options: AttentionOptions = {}): Tensor {
  const runtime = runtimeFor('attention', q, k, v);
  refuseUnknown('attention', options, FORWARD);
  const { lengths, table, sinks, mask, out, lse } = options;
  const shape = {
    ...denseShape('attention', q, k, v, options),
    lse: lse !== undefined,
    page: table ? k.shape[1] : 0,
    pages: table ? k.shape[0] : 0,
    sharedPrefix: options.sharedPrefix ?? 0,
  };
  if (table && options.validate && !runtime.capture) requirePages('attention', k, table, lengths);
  return runBuiltIn(
    runtime,
    'attention',
    shape,
    { q, k, v, lengths, table, sinks, mask, o: out, lse },
    options,
  ).o!;
}

/** The same within each of several sequences that lie end to end. `starts` is i32[sequences + 1], and `lse` is [heads, tokens]. */
export function attentionPacked(
  q: Tensor,
  k: Tensor,
  v: Tensor,
  starts: Tensor,
  options: ScoreOptions & Pick<AttentionOptions, 'out' | 'lse'> = {},
): Tensor {
  const runtime = runtimeFor('attentionPacked', q, k, v, starts);
  refuseUnknown('attentionPacked', options, PACKED);
  const { sinks, out, lse } = options;
  const shape = {
    ...packedShape('attentionPacked', runtime, [q, k, v, starts], options),
    lse: lse !== undefined,
  };
  return runBuiltIn(
    runtime,
    'attention-packed',
    shape,
    { q, k, v, starts, sinks, o: out, lse },
    options,
  ).o!;
}

/** The options are the forward's. With `starts`, it is the backward of `attentionPacked`. */
export function attentionBackward(
  tensors: Record<'q' | 'k' | 'v' | 'o' | 'lse' | 'dO', Tensor>,
  options: Omit<AttentionOptions, 'table' | 'sharedPrefix' | 'out' | 'lse'> & {
    starts?: Tensor;
    /** Every run then gives the same bits. On Hopper, that takes seven matrix products in place of five. */
    deterministic?: boolean;
  } = {},
): AttentionGradients & Disposable {
  const { q, k, v, o, lse, dO } = tensors;
  const runtime = runtimeFor('attentionBackward', q, k, v, o, lse, dO);
  const { starts, lengths, sinks, mask } = options;
  refuseUnknown('attentionBackward', options, [...BACKWARD, ...(starts ? SCORES : DENSE)]);
  const [name, shape] = starts
    ? [
        'attention-packed-backward',
        packedShape('attentionBackward', runtime, [q, k, v, starts], options),
      ]
    : ['attention-backward', denseShape('attentionBackward', q, k, v, options)];
  return resultOf(
    runBuiltIn(
      runtime,
      name,
      { ...shape, deterministic: options.deterministic ?? false },
      { q, k, v, o, lse, dO, starts, lengths, sinks, mask },
      options,
    ),
    ['dQ', 'dK', 'dV', 'dSinks'],
  );
}

/** Writes k and v, [batch, seq, kvHeads, dim], as each sequence's last tokens. `lengths` counts them already. */
export function appendToCache(
  k: Tensor,
  v: Tensor,
  cache: Record<'k' | 'v' | 'table' | 'lengths', Tensor>,
  options: CallOptions & Pick<ScoreOptions, 'validate'> = {},
): void {
  const { table, lengths } = cache;
  const runtime = runtimeFor('appendToCache', k, v, cache.k, cache.v, table, lengths);
  refuseUnknown('appendToCache', options, ['validate', ...CALL_OPTIONS]);
  const [[batch, seq, kvHeads, dim], [pages, page = 0]] = [k.shape, cache.k.shape];
  if (k.shape.length !== 4 || String(k.shape.slice(2)) !== String(cache.k.shape.slice(2)))
    refuseShapes(
      'appendToCache',
      '[batch, seq, kvHeads, dim] and a cache of [pages, page, kvHeads, dim]',
      k,
      cache.k,
    );
  if (options.validate && !runtime.capture) requirePages('appendToCache', cache.k, table, lengths);
  const shape = {
    batch,
    seq,
    kvHeads,
    dim,
    page,
    pages,
    kvSeq: table.shape.at(-1)! * page,
    dtype: k.dtype,
  };
  runBuiltIn(
    runtime,
    'cache-append',
    shape,
    { k, v, table, lengths, kCache: cache.k, vCache: cache.v },
    options,
  );
}
