/** Tries a candidate on what nobody declared: hard inputs, garbage, other sizes, and each knob value. */
import { type Candidate, completeKnobs, variantNamed, whyNot } from '../../core/candidate.ts';
import { unique } from '../../core/collections.ts';
import type { Fault, Weakness } from '../../core/faults.ts';
import type { Knobs, Shape } from '../../core/operator.ts';
import { formatPairs } from '../../core/shape.ts';
import { tensorSpecs } from '../../core/tensors.ts';
import { isFileInit } from '../../runtime/tensors/inputs.ts';
import { runOf } from '../../runtime/worker/protocol.ts';
import { launchFaults, shapeText } from './declared.ts';
import { INPUT_PROBES, type InputProbe, PROBE_NAMES, type ProbeName } from './input-probes.ts';
import { Sizes } from './sizes.ts';
import { isFree } from './trial.ts';
import { type Trials, type Tried, timedOut } from './trials.ts';

interface Case {
  title: string;
  shape: Shape;
  candidate: Candidate;
  probe?: ProbeName;
  values: boolean;
  /** Leaves out the analysis, which would take too long. */
  valuesOnly?: boolean;
}

export interface ProbeScope {
  /** Whether other sizes and knob values are tried, and not just other contents. */
  wide: boolean;
  /** Whether a slow reference is worth a call for each size. */
  thorough: boolean;
  /** The knobs that the user has set. */
  fixed: string[];
  /** Declared shapes that this device did not run. */
  tooLarge: Shape[];
  /** The start of a command that runs the same check. */
  command: string;
}

/** Sizes that are compiled in cost a build each. */
const MOST_SIZE_BUILDS = 3;
const MOST_SHRINKS = 12;

const placeOf = ({ kind, file, line, tensor }: Fault) =>
  String([kind, file, line, file ? '' : tensor]);

/** The probes of one candidate, around one small shape on which it is right. */
export class Probes {
  readonly weaknesses: Weakness[] = [];
  readonly notCovered: string[] = [];
  count = 0;
  readonly #sizes: Sizes;
  #scales: Record<string, number> = {};
  #hung = false;

  constructor(
    readonly trials: Trials,
    readonly base: Shape,
    readonly candidate: Candidate,
    readonly scope: ProbeScope,
  ) {
    this.#sizes = new Sizes(trials.operator, candidate, trials.runner.target);
  }

  #case(title: string, changes: Partial<Case> = {}): Case {
    return { title, shape: this.base, candidate: this.candidate, values: true, ...changes };
  }

  async #try({ shape, candidate, probe, values, valuesOnly }: Case): Promise<Tried> {
    const { trials } = this;
    const options = { probe, values, scales: this.#scales };
    if (trials.onDevice) return trials.run(shape, candidate, { ...options, analysed: !valuesOnly });
    // On a GPU, a knob value is judged by its results: analysing each would cost a second compiler's build.
    const analyses = !probe && !valuesOnly && candidate === this.candidate;
    const seen = analyses
      ? await trials.run(shape, candidate, { analysed: true, values: false })
      : null;
    if (seen?.faults.length && !timedOut(seen)) return seen;
    return trials.run(shape, candidate, { ...options, analysed: false });
  }

  /** The smallest shape, with no further build, on which the same fault shows. */
  async #shrink(start: Case, first: Fault): Promise<{ shape: Shape; fault: Fault }> {
    const sizes = new Sizes(this.trials.operator, start.candidate, this.trials.runner.target);
    let best = { shape: start.shape, fault: first };
    let keys = sizes.keysOf(start.shape);
    const slow = start.values && 'python' in this.trials.operator.reference;
    for (
      let tries = 0;
      keys.length && tries < MOST_SHRINKS && !slow && first.kind !== 'timeout';
      tries++
    ) {
      const [key, ...rest] = keys as [string, ...string[]];
      const shape = sizes.halved(best.shape, key);
      const usable = shape && sizes.buildKey(shape) === sizes.buildKey(start.shape);
      const fault =
        usable &&
        (await this.#try({ ...start, shape })).faults.find(
          (own) => placeOf(own) === placeOf(first),
        );
      // The probe must be the cause there too, and not the size.
      const plain = { ...start, shape: shape!, probe: undefined, candidate: this.candidate };
      const isSizeProbe = !start.probe && start.candidate === this.candidate;
      if (fault && (isSizeProbe || !(await this.#try(plain)).faults.length)) {
        best = { shape, fault };
        keys = [...rest, key];
      } else keys = rest;
    }
    return best;
  }

  #record({ title, candidate, probe }: Case, shape: Shape, fault: Fault): void {
    const knobs = Object.keys(candidate.knobs).length
      ? ` --knob ${formatPairs(candidate.knobs)}`
      : '';
    const reproduce = `${this.scope.command} --variant ${candidate.variant} --shape ${shapeText(this.trials.operator, shape)}${knobs}${probe ? ` --probe ${probe}` : ''}`;
    this.weaknesses.push({ ...fault, probe: title, reproduce });
  }

  async #run(own: Case): Promise<Tried> {
    const tried = await this.#try(own);
    if (tried.refusal) this.notCovered.push(`${own.title}: ${tried.refusal}`);
    else this.count++;
    this.#hung ||= timedOut(tried);
    const known = this.weaknesses.map(placeOf);
    const [first, ...others] = tried.faults.filter((fault) => !known.includes(placeOf(fault)));
    if (!first) return tried;
    const { shape, fault } = await this.#shrink(own, first);
    this.#record(own, shape, fault);
    for (const other of others) if (other.line !== first.line) this.#record(own, own.shape, other);
    return tried;
  }

  #contentCases(): Case[] {
    const { operator } = this.trials;
    const free = Object.values(tensorSpecs(operator, this.base)).some(isFree);
    if (!free)
      this.notCovered.push('extreme inputs: every input has its own init, or holds integers');
    return PROBE_NAMES.flatMap((probe) => {
      const { title, init }: InputProbe = INPUT_PROBES[probe];
      return init && (!free || 'files' in operator.reference) ? [] : this.#case(title, { probe });
    });
  }

  #sizeCases(): Case[] {
    const { operator } = this.trials;
    if (
      'files' in operator.reference ||
      Object.values(tensorSpecs(operator, this.base)).some(({ init }) => isFileInit(init))
    ) {
      this.notCovered.push('other sizes: inputs or answers come from files');
      return [];
    }
    const values = this.scope.thorough || !('python' in operator.reference);
    if (!values)
      this.notCovered.push(
        'values at other sizes: the reference is in Python, and --strict calls it for each',
      );
    const title = (shape: Shape) => `the shape ${shapeText(operator, shape)}`;
    const all = [
      ...this.#sizes.ragged(this.base).map((shape) => this.#case(title(shape), { shape, values })),
      ...this.#sizes
        .long(this.base, values ? this.scope.tooLarge : [])
        .map((shape) => this.#case(title(shape), { shape, valuesOnly: true })),
    ];
    const builds = unique(
      [this.base, ...all.map(({ shape }) => shape)].map((shape) => this.#sizes.buildKey(shape)),
    );
    const kept = all.filter(
      ({ shape }) => builds.indexOf(this.#sizes.buildKey(shape)) <= MOST_SIZE_BUILDS,
    );
    if (kept.length < all.length)
      this.notCovered.push(
        `${all.length - kept.length} further sizes, each of which needs a build of its own`,
      );
    return kept;
  }

  /** Each other value of each knob. Where it does not go with the rest, one more knob is changed to suit. */
  #knobCases(): Case[] {
    const { operator, runner } = this.trials;
    const { variant, knobs: own } = this.candidate;
    const choices = Object.entries(variantNamed(operator, variant).knobs ?? {})
      .filter(([knob]) => !this.scope.fixed.includes(knob))
      .flatMap(([knob, values]) =>
        values.filter((value) => value !== own[knob]).map((value): Knobs => ({ [knob]: value })),
      );
    const fixed = Object.fromEntries(
      this.scope.fixed.filter((knob) => knob in own).map((knob) => [knob, own[knob]!]),
    );
    const unfit: string[] = [];
    const cases = choices.flatMap((choice) => {
      const title = `the knob value ${formatPairs(choice)}`;
      const options = [
        { ...own, ...choice },
        completeKnobs(operator, variant, this.base, runner.target, { ...fixed, ...choice }),
        ...choices.map((other) => ({ ...own, ...other, ...choice })),
      ].map((knobs) => ({ variant, knobs }));
      const candidate = options.find(
        (option) => !whyNot(operator, option, this.base, runner.target),
      );
      if (candidate) return this.#case(title, { candidate });
      const [fault] = launchFaults(operator, options[0]!, this.base, runner.target);
      if (fault) this.#record(this.#case(title, { candidate: options[0] }), this.base, fault);
      else unfit.push(formatPairs(choice));
      return [];
    });
    if (unfit.length)
      this.notCovered.push(
        `knob values that the shape or the other knobs rule out: ${unfit.join(', ')}`,
      );
    return cases;
  }

  async run(progress: (title: string) => void): Promise<void> {
    const { operator, runner, onDevice } = this.trials;
    const wide = this.scope.wide ? [...this.#sizeCases(), ...this.#knobCases()] : [];
    const builds = wide.map(({ shape, candidate }) =>
      candidate === this.candidate
        ? undefined
        : runner.builders
            .build({ ...runOf(operator, shape, candidate), analysed: onDevice })
            .catch(() => {}),
    );
    const plain = await this.#run(this.#case(`the shape ${shapeText(operator, this.base)}`));
    if (plain.refusal || plain.faults.length) return;
    this.#scales = plain.scales;
    const contents = this.#contentCases();
    for (const [i, own] of [...contents, ...wide].entries()) {
      if (this.#hung) return void this.notCovered.push('the probes after the one that hung');
      progress(own.title);
      await builds[i - contents.length];
      await this.#run(own);
    }
  }
}
