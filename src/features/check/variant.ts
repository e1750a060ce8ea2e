/** Everything that `check` does with one variant: its shapes, the analysis, and the probes. */
import { variantNamed } from '../../core/candidate.ts';
import { capabilitiesOf } from '../../core/capabilities.ts';
import type { Fault } from '../../core/faults.ts';
import type { Shape } from '../../core/operator.ts';
import { counted } from '../../formats/text.ts';
import type { Planned } from '../../runtime/runner.ts';
import { checkEnds, checkShape, failed, shapeText } from './declared.ts';
import type { ProbeName } from './input-probes.ts';
import { type ProbeScope, Probes } from './probes.ts';
import { type CheckRow, emptyRow } from './rows.ts';
import { BUDGETS, isWithin, Sizes } from './sizes.ts';
import { type Trials, timedOut } from './trials.ts';

export interface VariantOptions extends Omit<ProbeScope, 'tooLarge'> {
  strict: boolean;
  probes: boolean;
  /** Whether the user named the shapes, which then run however large they are. */
  explicit: boolean;
  /** The declared shapes that this device's own smaller ones stand in for. */
  large: Planned[];
  progress(text: string): void;
}

export type Checked = Planned & { row: CheckRow };

/** These do not depend on a size, unless the kernel is also out of bounds at it. */
const isSizeFree = ({ kind }: Fault) => ['race', 'barrier', 'uninitialised'].includes(kind);

/** `--probe`: one probe on the shape as it is. */
export async function checkProbe(
  trials: Trials,
  { shape, choice }: Planned,
  probe: ProbeName,
): Promise<CheckRow> {
  const row = emptyRow(trials.operator, shape, choice);
  if (choice.kind === 'blocked') return { ...row, note: choice.reason };
  const options = { analysed: trials.onDevice, values: true };
  const { scales } = await trials.run(shape, choice, options, Infinity);
  const { faults, refusal } = await trials.run(
    shape,
    choice,
    { ...options, probe, scales },
    Infinity,
  );
  return refusal ? { ...row, note: refusal } : failed({ ...row, status: 'pass' }, faults);
}

export class VariantCheck {
  readonly checked: Checked[] = [];
  readonly #notCovered: string[] = [];
  readonly #unanalysed: Planned[] = [];
  readonly #tooLarge: Planned[];
  #analysed = false;
  probeCount = 0;

  constructor(
    readonly trials: Trials,
    readonly options: VariantOptions,
  ) {
    this.#tooLarge = [...options.large];
  }

  #sizes({ choice }: Planned): Sizes {
    return new Sizes(this.trials.operator, choice, this.trials.runner.target);
  }

  #text(shape: Shape): string {
    return shapeText(this.trials.operator, shape);
  }

  async add(declared: Planned): Promise<Checked> {
    const { operator, runner } = this.trials;
    let planned = declared;
    const slow =
      !capabilitiesOf(runner.info).gpuTimes &&
      !this.options.explicit &&
      declared.choice.kind !== 'blocked';
    if (slow && !isWithin(operator, declared.shape, BUDGETS.cpuDevice)) {
      planned = { ...declared, shape: this.#sizes(declared).shrunk(declared.shape, BUDGETS.long) };
      this.#tooLarge.push(declared);
    }
    if (planned.choice.kind !== 'blocked') this.options.progress(this.#text(planned.shape));
    const { row, analysed } = await checkShape(this.trials, planned);
    this.#analysed ||= analysed;
    if (row.status === 'pass' && !analysed) this.#unanalysed.push(planned);
    this.checked.push({ ...planned, row });
    return this.checked.at(-1)!;
  }

  async #checkLarge(): Promise<void> {
    const { operator } = this.trials;
    const unrun: string[] = [];
    for (const planned of this.#tooLarge) {
      const { faults, sampled } = await checkEnds(this.trials, planned);
      if (faults.length)
        this.checked.push({
          ...planned,
          row: failed(emptyRow(operator, planned.shape, planned.choice), faults),
        });
      else if (planned.choice.kind !== 'blocked')
        unrun.push(
          this.#text(planned.shape) +
            (sampled ? ' (its first and last blocks stay in bounds)' : ''),
        );
    }
    const named =
      unrun.length > 2 ? `${counted(unrun.length, 'declared shape')}` : unrun.join(' and ');
    if (unrun.length) this.#notCovered.push(`values at ${named}: too large for the cpu device`);
  }

  /** Shapes that ran without the analysis get it on their ends, and on a small shape like them. */
  async #analyseSmall(item: Checked, base: Shape): Promise<void> {
    for (const own of this.checked.filter(({ shape }) =>
      this.#unanalysed.some((other) => other.shape === shape),
    ))
      own.row = failed(own.row, (await checkEnds(this.trials, own)).faults);
    if (!this.#unanalysed.length) return;
    const seen = this.#analysed
      ? null
      : await this.trials.run(base, item.choice, { analysed: true, values: false });
    if (seen && (seen.refusal || timedOut(seen))) {
      this.#notCovered.push(
        `races, barriers and bounds of each access: ${seen.refusal ?? 'the cpu device took too long'}`,
      );
      return;
    }
    this.#notCovered.push(
      `races and barriers at ${counted(this.#unanalysed.length, 'large shape')}: smaller ones were analysed`,
    );
    if (seen?.faults.every(isSizeFree)) item.row = failed(item.row, seen.faults);
  }

  async #probe(item: Checked, base: Shape): Promise<void> {
    const { options, trials } = this;
    if (!options.probes) return void this.#notCovered.push('probes: --no-probes was given');
    if (this.checked.some(({ row }) => row.status === 'fail')) return;
    if (!options.wide) {
      const knobs = variantNamed(trials.operator, item.choice.variant).knobs
        ? ' and knob values'
        : '';
      this.#notCovered.push(`other sizes${knobs}: with --shape, --strict adds them`);
    }
    const tooLarge = this.#tooLarge.map(({ shape }) => shape);
    const probes = new Probes(trials, base, item.choice, { ...options, tooLarge });
    await probes.run(options.progress);
    this.probeCount = probes.count;
    this.#notCovered.push(...probes.notCovered);
    item.row.weaknesses = probes.weaknesses;
    if (options.strict) item.row = failed(item.row, probes.weaknesses);
  }

  /** Follows the last `add`. What concerns the whole variant goes on the row of its first shape. */
  async finish(): Promise<void> {
    await this.#checkLarge();
    const item = this.checked.find(({ row }) => row.status === 'pass');
    if (item) {
      const base = this.#sizes(item).shrunk(item.shape, BUDGETS.probe);
      await this.#analyseSmall(item, base);
      if (isWithin(this.trials.operator, base, BUDGETS.analysis)) await this.#probe(item, base);
      else this.#notCovered.push('probes: the declaration admits no small shape');
    }
    (item ?? this.checked[0]!).row.notCovered = this.#notCovered;
  }
}
