/** Tunes on this machine's devices. */
import { capabilitiesOf } from '../../core/capabilities.ts';
import { groupBy, mapValues, remember, Scope } from '../../core/collections.ts';
import { hasCode } from '../../core/errors.ts';
import { range } from '../../core/numbers.ts';
import type { Operator, Shape } from '../../core/operator.ts';
import { briefShape, formatPairs, resolveShape, standardShapes } from '../../core/shape.ts';
import { parseSweep, pointsOf, sweptKeys } from '../../core/sweep.ts';
import type { Context } from '../../runtime/command.ts';
import { dispatch, enforce, failBlocked } from '../../runtime/dispatch/dispatch.ts';
import { type Rule, readSpec } from '../../runtime/dispatch/specs.ts';
import { Fingerprints } from '../../runtime/fingerprint.ts';
import { standardOf } from '../../runtime/revision.ts';
import { openRunner, type Runner } from '../../runtime/runner.ts';
import { knobSweep, rulesOf, Selection } from '../../runtime/selection.ts';
import { RUNTIME_JOBS } from '../../runtime/worker/protocol.ts';
import { outputFolder, prepareOutput } from '../../system/artifacts.ts';
import type { Input } from './command.ts';
import { Journal } from './journal.ts';
import type { Track } from './race.ts';
import { coverSweep } from './ranges.ts';
import type { TuneData, TunedRange, TuneResult } from './results.ts';
import { parseBudget } from './search.ts';
import { parseShard } from './shards.ts';
import { idOf, pointOf, spaceOf } from './space.ts';
import { hasRules, mergeIntoSpec } from './spec-writer.ts';
import { tuneShape } from './tuner.ts';

export type Tuned = Omit<TuneData, 'spec'> & { finish(): void };

/** Candidates that hang are common in a search, and each costs this long. */
const DEFAULT_GPU_TIMEOUT = 3;

async function openDevices(
  input: Input<'tune'>,
  context: Context,
  scope: Scope,
): Promise<Runner[]> {
  const open = async (device?: string) =>
    scope.use(await openRunner({ ...input, device }, context, async () => ({})));
  const names =
    input.device === 'cuda:all' ? ['cuda:0'] : (input.device?.split(',') ?? [undefined]);
  const runners = [];
  for (const name of names) runners.push(await open(name));
  if (input.device === 'cuda:all') {
    for (const index of range(
      await runners[0]!.worker.call(RUNTIME_JOBS.countDevices, undefined),
    ).slice(1))
      runners.push(await open(`cuda:${index}`));
  }
  for (const { worker, info } of runners)
    if (capabilitiesOf(info).gpuTimes) worker.timeoutSeconds = input.timeout ?? DEFAULT_GPU_TIMEOUT;
  return runners;
}

/** The work on one model of GPU. */
class Bench {
  readonly journals = new Map<string, Journal>();
  readonly #runner: Runner;
  readonly #fingerprints: Fingerprints;

  constructor(
    readonly runners: Runner[],
    readonly selection: Selection,
    readonly input: Input<'tune'>,
    readonly context: Context,
  ) {
    this.#runner = runners[0]!;
    this.#fingerprints = new Fingerprints(this.#runner.builders);
  }

  #track(shape: Shape): Track {
    const {
      input,
      selection: { operator },
    } = this;
    const { info, seed, worker } = this.#runner;
    const cache = input.cache ?? 'cold';
    const journal = remember(this.journals, formatPairs(shape), () => {
      const conditions = [info.name, info.driver, cache, seed, worker.timeoutSeconds, input.shard];
      const identity = [operator.name, shape, standardOf(operator, shape), conditions];
      return new Journal(prepareOutput(outputFolder(input)), identity, Boolean(input.fresh));
    });
    const workers = this.runners.map((runner) => runner.worker);
    return { operator, shape, workers, fingerprints: this.#fingerprints, journal, seed, cache };
  }

  /** Knobs with one value are set. A swept one only narrows the search. */
  #dispatch(shape: Shape, rules: readonly Rule[]) {
    const { operator, variant } = this.selection;
    const set = Object.entries(knobSweep(this.input)).filter(
      ([knob]) => !this.selection.sweptKnobs.includes(knob),
    );
    const knobs = mapValues(Object.fromEntries(set), ([value]) => value!);
    const request = { variant, knobs, rules, gpu: this.#runner.info.name, unlisted: true };
    return { knobs, choice: dispatch(operator, shape, this.#runner.target, request) };
  }

  async tune(shape: Shape): Promise<TuneResult> {
    const { input, selection, context } = this;
    const { operator } = selection;
    const { target, info, builders, noGpu } = this.#runner;
    const shard = input.shard ? parseShard(input.shard) : null;
    const { choice } = this.#dispatch(shape, selection.rules);
    enforce(operator, shape, choice, input, noGpu);
    const { points, ruledOut } = spaceOf(
      operator,
      shape,
      target,
      selection.variant ?? input.variant,
      (name) => selection.knobsOf(name),
    );
    if (!points.length) failBlocked(operator, shape, target, choice);
    const incumbent =
      choice.kind === 'blocked' ? points[0]! : pointOf(operator, choice, shape, target);
    const brief = briefShape(operator, shape);
    const tuned = await tuneShape({
      ...this.#track(shape),
      target,
      builders,
      incumbent,
      budget: input.budget ? parseBudget(input.budget) : null,
      points: points.filter((_, i) => !shard || i % shard.count === shard.index - 1),
      progress: (done, total, best) =>
        context.progress(
          `tune ${formatPairs(brief)}: ${done}/${total}${best ? `, best ${best.medianUs} µs (${idOf(best)})` : ''}`,
        ),
    });
    return {
      shape: brief,
      gpu: info.name,
      arch: target.arch,
      tier: target.tier,
      incumbent: { variant: incumbent.variant, knobs: incumbent.knobs },
      space: points.length,
      ruledOut: ruledOut.length,
      ...tuned,
    };
  }

  /** Ranges run along a sweep's first key of whole numbers. */
  async cover(text: string, results: TuneResult[]): Promise<TunedRange[]> {
    const { operator } = this.selection;
    const { target, builders } = this.#runner;
    const sweep = parseSweep(text);
    const key = sweptKeys(sweep).find((own) => sweep[own]!.every(Number.isInteger));
    if (!key) return [];
    const tuned = pointsOf(sweep).map((given) => {
      const name = formatPairs(briefShape(operator, resolveShape(operator, given)));
      return { given, result: results.find(({ shape }) => formatPairs(shape) === name)! };
    });
    const resolve = (partial: Shape) => {
      try {
        return resolveShape(operator, partial);
      } catch (error) {
        if (hasCode(error, 'bad-shape')) return null;
        throw error;
      }
    };
    const heuristicAt = (shape: Shape) => {
      const { knobs, choice } = this.#dispatch(shape, []);
      const { variant } = choice;
      if (choice.kind === 'blocked') return null;
      const candidate = { variant, knobs: choice.knobs };
      return {
        candidate,
        rule: operator.variants[variant]!.suggest ? { variant, knobs } : candidate,
      };
    };
    const trackAt = (shape: Shape) => this.#track(shape);
    const { progress } = this.context;
    return coverSweep(
      { operator, target, builders, key, resolve, trackAt, heuristicAt, progress },
      tuned,
    );
  }
}

export async function tuneHere(
  operator: Operator,
  shapes: Shape[] | undefined,
  input: Input<'tune'>,
  context: Context,
): Promise<Tuned> {
  const shard = input.shard ? parseShard(input.shard) : null;
  const spec = shard ? undefined : input.out;
  // What the spec says now is the incumbent.
  const rules = [
    ...(spec && hasRules(spec) ? readSpec(spec).rules : []),
    ...rulesOf(input, context),
  ];
  const selection = new Selection(operator, input, rules, 'dispatched');
  using scope = new Scope();
  const data = {
    operator: operator.name,
    cache: input.cache ?? 'cold',
    shard,
    results: [] as TuneResult[],
    ranges: [] as TunedRange[],
  };
  const benches: Bench[] = [];
  for (const runners of groupBy(
    await openDevices(input, context, scope),
    ({ info }) => info.name,
  ).values()) {
    const bench = new Bench(runners, selection, input, context);
    benches.push(bench);
    const first = data.results.length;
    for (const shape of shapes ??
      standardShapes(operator, runners[0]!.target).map((own) => resolveShape(operator, own))) {
      data.results.push(await bench.tune(shape));
      // Each winner is saved as it comes, so that a kill during a later shape keeps it.
      if (spec) mergeIntoSpec(spec, operator, data.results.slice(-1));
    }
    for (const text of shard ? [] : (input.shape ?? [])) {
      const ranges = await bench.cover(text, data.results.slice(first));
      data.ranges.push(...ranges);
      if (spec && ranges.length) mergeIntoSpec(spec, operator, data.results.slice(first), ranges);
    }
  }
  const finish = () => {
    for (const { journals } of benches) for (const journal of journals.values()) journal.finish();
  };
  return { ...data, finish };
}
