/** From flags to operators, shapes, rules and dispatch. Nothing here needs a device. */
import { join } from 'node:path';
import { stringify } from 'yaml';
import { variantNamed } from '../core/candidate.ts';
import { fail } from '../core/errors.ts';
import type { Knobs, Operator, Shape } from '../core/operator.ts';
import { parsePairs, resolveShape } from '../core/shape.ts';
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
  texts?.map((text) => resolveShape(operator, parsePairs(text)));

/** What `--variant` and `--knob` ask for, checked against the operator. */
export class Selection {
  readonly #knobs: Knobs;
  /** `undefined` stands for whichever variant dispatch chooses. */
  readonly #variants: (string | undefined)[];

  constructor(
    readonly operator: Operator,
    input: InputOf<typeof SELECTION>,
    readonly rules: readonly Rule[],
    byDefault: 'all' | 'dispatched',
  ) {
    this.#knobs = parsePairs((input.knob ?? []).join(','), 'knob');
    const asked = input.variant ?? (byDefault === 'all' ? 'all' : undefined);
    const names = asked && asked !== 'all' ? [asked] : Object.keys(operator.variants);
    for (const [knob, value] of Object.entries(this.#knobs)) {
      const problems = names.map((name) =>
        whyIllegal(name, variantNamed(operator, name), { [knob]: value }),
      );
      if (problems.includes(null)) continue;
      const problem =
        problems.find((_, i) => knob in (operator.variants[names[i]!]!.knobs ?? {})) ?? problems[0];
      fail(
        'usage',
        `Bad --knob: ${problem}.`,
        'Use a listed value, or add it to `knobs` in the declaration.',
      );
    }
    for (const name of names) variantNamed(operator, name);
    this.#variants = asked ? names : [undefined];
  }

  get isAll(): boolean {
    return this.#variants.length > 1;
  }

  /** With several variants, each takes those of the knobs that it has. */
  choices(shape: Shape, target: Target, context: Context, gpu?: string): Choice[] {
    return this.#variants.map((variant) => {
      const own = ([knob]: [string, unknown]) =>
        !this.isAll || knob in (this.operator.variants[variant!]!.knobs ?? {});
      const knobs = Object.fromEntries(Object.entries(this.#knobs).filter(own));
      const choice = dispatch(this.operator, shape, target, {
        variant,
        knobs,
        rules: this.rules,
        gpu,
      });
      for (const warning of choice.warnings) context.warn(warning);
      if (choice.kind === 'fallback')
        context.warn(`${this.operator.name} falls back to ${choice.variant}: ${choice.reason}.`);
      return choice;
    });
  }
}
