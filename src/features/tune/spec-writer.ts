import { Document, isMap, isSeq, type Node, visit, type YAMLMap, type YAMLSeq } from 'yaml';
import type { Candidate } from '../../core/candidate.ts';
import { capabilitiesOf } from '../../core/capabilities.ts';
import { fail } from '../../core/errors.ts';
import type { Operator, Value } from '../../core/operator.ts';
import { plainValue } from '../../formats/yaml.ts';
import { whyIllegal } from '../../runtime/dispatch/dispatch.ts';
import { type Condition, type RuleText, SPEC_VERSION } from '../../runtime/dispatch/spec-schema.ts';
import { holds, readSpec } from '../../runtime/dispatch/specs.ts';
import { isFile, readText, saveFile } from '../../system/files.ts';
import type { TunedRange, TuneResult } from './results.ts';

/** A rule to merge, with what is known of the GPU that it is for. */
interface Entry {
  rule: RuleText;
  facts: Record<string, Value>;
  /** The key that it gives a range of. */
  ranged?: string;
}

function entryOf(
  operator: Operator,
  { variant, knobs }: Candidate,
  { gpu, arch, tier, shape }: Pick<TuneResult, 'gpu' | 'arch' | 'tier' | 'shape'>,
  tuned: RuleText['tuned'],
  range?: TunedRange,
): Entry {
  const hardware: RuleText['match'] = tier
    ? { tier }
    : capabilitiesOf({ arch }).gpuTimes
      ? { arch, gpu }
      : { arch };
  const span = range ? [`${range.key}${range.min}..${range.max}`] : [];
  const declared = operator.variants[variant];
  const unlisted = declared && whyIllegal(variant, declared, knobs) !== null;
  const rule = {
    name: [operator.name, ...span, ...Object.values(shape), tier ?? arch].join('-'),
    match: {
      operator: operator.name,
      ...hardware,
      ...(range && { [range.key]: { min: range.min, max: range.max } }),
      ...shape,
    },
    exact: true,
    variant,
    knobs,
    tuned: { gpu, ...tuned, ...(unlisted && { unlisted }) },
  };
  return {
    rule,
    facts: { operator: operator.name, arch, gpu, ...(tier && { tier }), ...shape },
    ranged: range?.key,
  };
}

function winnerEntry(operator: Operator, result: TuneResult): Entry {
  const { source, medianUs, gain } = result.best!;
  const { compiler } = result;
  return entryOf(operator, result.best!, result, {
    ...(compiler && { compiler }),
    source,
    medianUs,
    ...(gain && { gain }),
  });
}

const matchText = (match: object = {}) => JSON.stringify(Object.entries(match).sort());

const boundsOf = (condition: Condition | undefined) =>
  typeof condition === 'object' && !Array.isArray(condition) ? condition : undefined;

/** Whether a rule ahead of the entry would take its shapes. A rule for single sizes may stay ahead of a range. */
function hides({ match = {} }: Partial<RuleText>, { rule, facts, ranged }: Entry): boolean {
  if (ranged && ranged in match) {
    const [own, other] = [boundsOf(rule.match[ranged])!, boundsOf(match[ranged])];
    if (!other || other.min! > own.max! || other.max! < own.min!) return false;
  }
  return Object.entries(match).every(
    ([key, condition]) => !(key in facts) || holds(condition, facts[key]),
  );
}

/** Whether it is an earlier sweep's range, and lies wholly within those that replace it. */
function isOutdated({ match = {}, tuned }: Partial<RuleText>, entries: Entry[]): boolean {
  const alike = entries.filter(
    ({ rule, ranged }) =>
      ranged && matchText({ ...rule.match, [ranged]: 0 }) === matchText({ ...match, [ranged]: 0 }),
  );
  if (
    !tuned?.checkedAt ||
    !alike.length ||
    alike.some(({ rule }) => matchText(rule.match) === matchText(match))
  )
    return false;
  const { min = 0, max = 0 } = boundsOf(match[alike[0]!.ranged!]) ?? {};
  const spans = alike.map(({ rule, ranged }) => boundsOf(rule.match[ranged!])!);
  return spans.some((span) => span.min! <= min) && spans.some((span) => span.max! >= max);
}

/** Whether there is a spec to merge into. It fails, before any search, on one that is malformed. */
export function hasRules(path: string): boolean {
  return (
    isFile(path) && readText(path).replace(/#.*/g, '').trim() !== '' && Boolean(readSpec(path))
  );
}

/** Writes out every alias that leads into or out of rule `index`, so that it can change and move alone. */
function detach(document: Document, list: YAMLSeq, index: number): void {
  const inside = new Set<unknown>();
  visit(list.items[index] as Node, { Node: (_, node) => void inside.add(node) });
  const anchored = new Map<string, Node>();
  visit(document, {
    Value(_, node) {
      if (node.anchor) anchored.set(node.anchor, node);
    },
    Alias(_, alias) {
      const source = anchored.get(alias.source);
      if (!inside.has(alias) && !inside.has(source)) return undefined;
      return Object.assign(
        document.createNode(alias.toJS(document), { flow: true, aliasDuplicateObjects: false }),
        {
          comment: alias.comment,
          commentBefore: alias.commentBefore,
        },
      );
    },
  });
}

/** Sets a field in place, so that the comments on it and inside it stay. */
function update(document: Document, node: YAMLMap, key: string, value: unknown): void {
  const old = node.get(key, true);
  if (typeof value !== 'object' || !value) node.set(key, value);
  else if (!isMap(old) || old.items.some(({ key: own }) => String(own).includes('<<')))
    node.set(key, document.createNode(value, { flow: true }));
  else {
    for (const stale of Object.keys(old.toJSON())) if (!(stale in value)) old.delete(stale);
    for (const [inner, item] of Object.entries(value)) old.set(inner, item);
  }
}

/** A winner replaces the rule with the same match, or goes ahead of the first rule that would hide it. */
export function mergeIntoSpec(
  path: string,
  operator: Operator,
  results: TuneResult[],
  ranges: TunedRange[] = [],
): void {
  const entries = [
    ...ranges.map((own) =>
      entryOf(operator, own, own, { source: own.source, checkedAt: own.checkedAt }, own),
    ),
    ...results.filter(({ best }) => best).map((result) => winnerEntry(operator, result)),
  ];
  if (!entries.length) return;
  const blank = !hasRules(path);
  const document = blank
    ? new Document({ version: SPEC_VERSION, rules: [] })
    : readSpec(path).yaml.document;
  const list = document.get('rules', true) as YAMLSeq;
  if (!isSeq(list))
    fail(
      'bad-spec',
      `${path}: rules must be a plain list to be merged into.`,
      'Write it without an alias.',
    );
  if (!list.items.length) list.flow = false;
  else if (list.commentBefore && isMap(list.items[0])) {
    // A comment above the first rule is read as the list's. It must move with that rule.
    list.items[0].commentBefore = list.commentBefore;
    list.commentBefore = undefined;
  }
  const existing = (): Partial<RuleText>[] => plainValue(document).rules;
  for (const [index, old] of [...existing().entries()].reverse()) {
    if (!isOutdated(old, entries)) continue;
    detach(document, list, index);
    list.items.splice(index, 1);
  }
  for (const entry of entries) {
    const { rule } = entry;
    const rules = existing();
    const same = rules.findIndex(({ match }) => matchText(match) === matchText(rule.match));
    const hiding = rules.findIndex((other) => hides(other, entry));
    if (same >= 0) detach(document, list, same);
    const [found] = same >= 0 ? list.items.splice(same, 1) : [];
    const node = isMap(found) ? found : (document.createNode({}) as YAMLMap);
    for (const [key, value] of Object.entries(rule)) {
      if (node !== found || (key !== 'name' && key !== 'match' && key !== 'exact'))
        update(document, node, key, value);
    }
    list.items.splice(hiding >= 0 ? hiding : list.items.length, 0, node);
  }
  const comments = blank && isFile(path) ? readText(path).replace(/\s*$/, '\n').trimStart() : '';
  const text = path.endsWith('.json')
    ? `${JSON.stringify(plainValue(document), null, 2)}\n`
    : comments + document.toString({ lineWidth: 0 });
  saveFile(path, text);
}
