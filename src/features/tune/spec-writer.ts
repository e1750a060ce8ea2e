import { Document, isMap, isSeq, type Node, visit, type YAMLMap, type YAMLSeq } from 'yaml';
import { capabilitiesOf } from '../../core/capabilities.ts';
import { fail } from '../../core/errors.ts';
import { formatPairs } from '../../core/shape.ts';
import { plainValue } from '../../formats/yaml.ts';
import { type RuleText, SPEC_VERSION } from '../../runtime/dispatch/spec-schema.ts';
import { holds, readSpec } from '../../runtime/dispatch/specs.ts';
import { isFile, readText, saveFile } from '../../system/files.ts';
import type { TuneResult } from './results.ts';

function ruleOf(
  operator: string,
  { shape, gpu, arch, tier, compiler, best }: TuneResult,
): RuleText {
  const { variant, knobs, medianUs, gain, source } = best!;
  const hardware: RuleText['match'] = tier
    ? { tier }
    : capabilitiesOf({ arch }).gpuTimes
      ? { arch, gpu }
      : { arch };
  return {
    name: [operator, ...Object.values(shape), tier ?? arch].join('-'),
    match: { operator, ...hardware, ...shape },
    exact: true,
    variant,
    knobs,
    tuned: { gpu, ...(compiler && { compiler }), source, medianUs, ...(gain && { gain }) },
  };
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
export function mergeIntoSpec(path: string, operator: string, results: TuneResult[]): void {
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
  for (const result of results.filter(({ best }) => best)) {
    const rule = ruleOf(operator, result);
    const facts: Record<string, unknown> = { arch: result.arch, gpu: result.gpu, ...rule.match };
    const sorted = (match: object = {}) =>
      formatPairs(Object.fromEntries(Object.entries(match).sort()));
    const existing: Partial<RuleText>[] = plainValue(document).rules;
    const same = existing.findIndex(({ match }) => sorted(match) === sorted(rule.match));
    const hiding = existing.findIndex(({ match = {} }) =>
      Object.entries(match).every(
        ([key, condition]) => !(key in facts) || holds(condition, facts[key] as string),
      ),
    );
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
