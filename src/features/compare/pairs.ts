/** Decides what races what: the answer to the question that the flags ask. */
import type { Operator, Shape } from '../../core/operator.ts';
import { briefShape, resolveShape } from '../../core/shape.ts';
import { type Choice, dispatch, failBlocked } from '../../runtime/dispatch/dispatch.ts';
import { Fingerprints } from '../../runtime/fingerprint.ts';
import type { openOperator } from '../../runtime/runner.ts';
import type { Input } from './command.ts';

export interface Pair {
  shape: Shape;
  choice: Choice;
  old: { shape: Shape; choice: Choice };
  /** Since the revision, neither the code nor the way it runs has changed, so there is nothing to time. */
  same: boolean;
}

type Opened = Awaited<ReturnType<typeof openOperator>>;

/** `past` is the operator at the revision, or null where the baseline is a variant. */
export async function pairsOf(
  { operator, shapes, planned, target, info, selection, builders }: Opened,
  input: Input<'compare'> & { against: string },
  past: Operator | null,
): Promise<Pair[]> {
  const rival = past ?? operator;
  const request = { rules: selection.rules, gpu: info.name };
  const fingerprints = new Fingerprints(builders);
  const isOpen = !input.variant && !input.knob?.length;

  async function pairFor(shape: Shape, choice: Choice, variant?: string): Promise<Pair> {
    const oldShape = past ? resolveShape(past, briefShape(operator, shape)) : shape;
    const old = dispatch(rival, oldShape, target, { ...request, variant });
    const same =
      isOpen &&
      past !== null &&
      old.kind !== 'blocked' &&
      (await fingerprints.of(operator, shape, choice)) ===
        (await fingerprints.of(rival, oldShape, old));
    return { shape, choice, old: { shape: oldShape, choice: old }, same };
  }
  const withCounterpart = (shape: Shape, choice: Choice) =>
    pairFor(
      shape,
      choice,
      past
        ? Object.hasOwn(past.variants, choice.variant)
          ? choice.variant
          : undefined
        : input.against,
    );

  async function pairsAt(shape: Shape): Promise<Pair[]> {
    const given = planned.filter((item) => item.shape === shape).map(({ choice }) => choice);
    const runs = ({ kind }: Choice) => kind !== 'blocked';
    if (!given.some(runs)) failBlocked(operator, shape, target, given[0]!);
    const every = Object.keys(operator.variants).map((variant) =>
      dispatch(operator, shape, target, { ...request, variant }),
    );
    const isBaseline = ({ variant }: Choice) => !past && variant === input.against;
    const widens = isOpen && (past || isBaseline(given[0]!));
    const able = (widens ? every : given).filter(runs);
    const others = able.filter((choice) => !isBaseline(choice));
    const choices = (widens || selection.isAll) && others.length ? others : able;
    const pairs = await Promise.all(choices.map((choice) => withCounterpart(shape, choice)));
    if (isOpen && past) {
      // Dispatch may have moved to another variant, with no change to either.
      const dispatched = await pairFor(shape, given[0]!);
      const changed = pairs.filter(({ same, old }) => !same && runs(old.choice));
      const moved =
        !dispatched.same && !changed.some(({ choice }) => choice.variant === given[0]!.variant);
      return moved || !changed.length ? [dispatched, ...changed] : changed;
    }
    const comparable = pairs.filter(({ old }) => runs(old.choice));
    return comparable.length ? comparable : pairs;
  }

  const pairs: Pair[] = [];
  for (const shape of shapes) pairs.push(...(await pairsAt(shape)));
  for (const { old } of pairs)
    if (old.choice.kind === 'blocked') failBlocked(rival, old.shape, target, old.choice);
  return pairs;
}
