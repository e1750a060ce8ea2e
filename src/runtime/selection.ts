/** From flags to operators, shapes, rules and dispatch. Nothing here needs a device. */
import { join } from 'node:path';
import { stringify } from 'yaml';
import { variantNamed, whyUnsupported } from '../core/candidate.ts';
import { fail } from '../core/errors.ts';
import { product } from '../core/numbers.ts';
import type { Knobs, Operator, Shape, Value } from '../core/operator.ts';
import { resolveShape } from '../core/shape.ts';
import { MOST_IN_SWEEP, parseSweep, pointsOf, type Sweep } from '../core/sweep.ts';
import type { Target } from '../core/tiers.ts';
import { saveFile } from '../system/files.ts';
import type { Context, InputOf } from './command.ts';
import { type Choice, dispatch, whyIllegal } from './dispatch/dispatch.ts';
import { SPEC_VERSION } from './dispatch/spec-schema.ts';
import { linkSpecs, type Rule } from './dispatch/specs.ts';
import type { SELECTION, SPECS } from './parameters.ts';

export function linkedYaml(rules: readonly Rule[]): string {
  const entries = rules.map(({ origin, file, line, ...rule }) => {
    const text = stringify([rule]).trimEnd().replace(/^/gm, '  ');
    return `  # ${origin}: ${file.replaceAll('\n', ' ')}:${line}\n${text}\n`;
  });
  return `version: ${SPEC_VERSION}\nrules:${rules.length ? '' : ' []'}\n${entries.join('')}`;
}

export function rulesOf(input: InputOf<typeof SPECS>, context: Context): Rule[] {
  const rules = linkSpecs({ specs: input.spec, defaultSpecs: !input.noDefaultSpecs });
  if (input.dumpSpecs === '-') context.print(linkedYaml(rules));
  else if (input.dumpSpecs) saveFile(join(input.dumpSpecs, 'linked.yaml'), linkedYaml(rules));
  return rules;
}

export const givenShapes = (operator: Operator, texts: string[] | undefined): Shape[] | undefined =>
  texts?.flatMap((text) => pointsOf(parseSweep(text)).map((own) => resolveShape(operator, own)));

export const knobSweep = (input: InputOf<typeof SELECTION>): Sweep =>
  parseSweep((input.knob ?? []).join(','), 'knob');

const isEvery = (values: Value[]) => values.length === 1 && values[0] === 'all';

/** What `--variant` and `--knob` ask for, checked against the operator. */
export class Selection {
  readonly #knobs: Sweep;
  /** `undefined` stands for whichever variant dispatch chooses. */
  readonly #variants: (string | undefined)[];
  /** The one variant that `--variant` names, or that alone has the knobs. */
  readonly variant: string | undefined;

  constructor(
    readonly operator: Operator,
    input: InputOf<typeof SELECTION>,
    readonly rules: readonly Rule[],
    byDefault: 'all' | 'dispatched',
  ) {
    this.#knobs = knobSweep(input);
    const named = input.variant && input.variant !== 'all' ? input.variant : undefined;
    const names = named ? [named] : Object.keys(operator.variants);
    for (const name of names) variantNamed(operator, name);
    for (const [knob, values] of Object.entries(this.#knobs))
      this.#requireKnob(names, knob, values);
    const knobs = Object.keys(this.#knobs);
    const owners = names.filter((name) => knobs.every((knob) => this.#listed(name, knob)));
    const implied = !input.variant && knobs.length && owners.length === 1 ? owners[0] : undefined;
    this.variant = named ?? implied;
    const isAll = input.variant === 'all' || byDefault === 'all';
    if (!owners.length && !isAll)
      fail(
        'usage',
        `Bad --knob: no one variant has all of ${knobs.join(', ')}.`,
        `\`kw list ${operator.name}\` shows the knobs of each.`,
      );
    this.#variants = this.variant ? [this.variant] : isAll ? names : [undefined];
  }

  #listed(variant: string, knob: string): readonly Value[] | undefined {
    const { knobs = {} } = this.operator.variants[variant]!;
    return Object.hasOwn(knobs, knob) ? knobs[knob] : undefined;
  }

  #requireKnob(names: string[], knob: string, values: Value[]): void {
    const owners = names.filter((name) => this.#listed(name, knob));
    if (owners.length && isEvery(values)) return;
    for (const value of values) {
      const problems = (owners.length ? owners : names).map((name) =>
        whyIllegal(name, this.operator.variants[name]!, { [knob]: value }, true),
      );
      if (!problems.includes(null))
        fail(
          'usage',
          `Bad --knob: ${problems[0]}.`,
          `\`kw list ${this.operator.name}\` shows the knobs and their values.`,
        );
    }
  }

  get isAll(): boolean {
    return this.#variants.length > 1;
  }

  get sweptKnobs(): string[] {
    return Object.entries(this.#knobs).flatMap(([knob, values]) =>
      values.length > 1 || isEvery(values) ? knob : [],
    );
  }

  /** The values asked for, of those knobs that the variant has. */
  knobsOf(variant: string): Sweep {
    return Object.fromEntries(
      Object.entries(this.#knobs).flatMap(([knob, values]) => {
        const listed = this.#listed(variant, knob);
        if (!listed) return [];
        const every = listed.toSorted((a, b) => Number(a) - Number(b) || 0);
        return [[knob, isEvery(values) && !listed.includes('all') ? every : values]];
      }),
    );
  }

  #settings(variant: string | undefined): Knobs[] {
    const sweep = variant ? this.knobsOf(variant) : this.#knobs;
    const count = product(Object.values(sweep).map(({ length }) => length));
    if (count > MOST_IN_SWEEP)
      fail(
        'usage',
        `The knobs have ${count} combinations, and the limit is ${MOST_IN_SWEEP}.`,
        'Sweep fewer knobs, or search them with `kw tune`.',
      );
    return pointsOf(sweep);
  }

  /** A sweep of knobs stays on one variant: the one that dispatch prefers with the others set. */
  #variantToSweep(shape: Shape, target: Target): string | undefined {
    if (!this.sweptKnobs.length) return undefined;
    const owners = Object.keys(this.operator.variants).filter((name) =>
      Object.keys(this.#knobs).every((knob) => this.#listed(name, knob)),
    );
    const { variant } = dispatch(this.operator, shape, target, { rules: this.rules });
    if (owners.includes(variant)) return variant;
    return owners.find((name) => !whyUnsupported(this.operator, name, shape, target)) ?? owners[0];
  }

  choices(shape: Shape, target: Target, context: Context, gpu?: string): Choice[] {
    const { operator, rules } = this;
    return this.#variants.flatMap((asked) => {
      const variant = asked ?? this.#variantToSweep(shape, target);
      return this.#settings(variant).map((knobs) => {
        const request = { variant, knobs, rules, gpu, unlisted: true };
        const choice = dispatch(operator, shape, target, request);
        for (const warning of choice.warnings) context.warn(warning);
        if (choice.kind === 'fallback')
          context.warn(`${operator.name} falls back to ${choice.variant}: ${choice.reason}.`);
        return choice;
      });
    });
  }
}
