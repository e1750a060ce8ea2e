import { join } from 'node:path';
import { capabilitiesOf } from '../../core/capabilities.ts';
import { groupBy, Scope } from '../../core/collections.ts';
import { fail, type Problem } from '../../core/errors.ts';
import { range } from '../../core/numbers.ts';
import type { Operator, Shape } from '../../core/operator.ts';
import {
  briefShape,
  formatPairs,
  parsePairs,
  resolveShape,
  standardShapes,
} from '../../core/shape.ts';
import { readArtifact } from '../../formats/documents.ts';
import type { Context, Outcome } from '../../runtime/command.ts';
import { dispatch, enforce, failBlocked } from '../../runtime/dispatch/dispatch.ts';
import { shapesIn } from '../../runtime/dispatch/recorded-shapes.ts';
import { readSpec } from '../../runtime/dispatch/specs.ts';
import { sourceHash } from '../../runtime/dispatch/staleness.ts';
import { loadWith, overridesOf } from '../../runtime/load.ts';
import { toArguments } from '../../runtime/parameters.ts';
import { openRunner, type Runner } from '../../runtime/runner.ts';
import { givenShapes, rulesOf, Selection } from '../../runtime/selection.ts';
import { RUNTIME_JOBS } from '../../runtime/worker/protocol.ts';
import { outputFolder, prepareOutput } from '../../system/artifacts.ts';
import { readText, removeFolder, saveJson, sha256 } from '../../system/files.ts';
import { shortPath } from '../../system/paths.ts';
import type { Input } from './command.ts';
import { Journal } from './journal.ts';
import { TUNING } from './parameters.ts';
import { type TuneData, type TuneResult, tuneSchema } from './results.ts';
import { parseBudget } from './search.ts';
import { mergeShards, parseShard } from './shards.ts';
import { runOnSlurm } from './slurm.ts';
import { idOf, pointOf, spaceOf } from './space.ts';
import { hasRules, mergeIntoSpec } from './spec-writer.ts';
import { renderTune } from './text.ts';
import { tuneShape } from './tuner.ts';

type Tuned = Omit<TuneData, 'spec'> & { finish(): void };

const DEFAULT_SHARDS = 4;
/** Candidates that hang are common in a search, and each costs this long. */
const DEFAULT_GPU_TIMEOUT = 3;

/** What a trial depends on, apart from the shape and the GPU. */
const identityOf = (operator: Operator) => [
  operator.name,
  operator.file && sha256(readText(operator.file)),
  Object.values(operator.variants).map(sourceHash),
];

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

async function tuneHere(
  operator: Operator,
  shapes: Shape[] | undefined,
  input: Input<'tune'>,
  context: Context,
): Promise<Tuned> {
  const shard = input.shard ? parseShard(input.shard) : null;
  const budget = input.budget ? parseBudget(input.budget) : null;
  const cache = input.cache ?? 'cold';
  // What the spec says now is the incumbent, and keeps its place on a tie.
  const rules = [
    ...(input.out && !shard && hasRules(input.out) ? readSpec(input.out).rules : []),
    ...rulesOf(input, context),
  ];
  const selection = new Selection(operator, input, rules, 'dispatched');
  using scope = new Scope();
  const results: TuneResult[] = [];
  const journals: Journal[] = [];
  for (const [gpu, group] of groupBy(
    await openDevices(input, context, scope),
    ({ info }) => info.name,
  )) {
    const { target, info, builders, seed, noGpu } = group[0]!;
    for (const shape of shapes ??
      standardShapes(operator, target).map((own) => resolveShape(operator, own))) {
      const knobs = parsePairs((input.knob ?? []).join(','), 'knob');
      const choice = dispatch(operator, shape, target, {
        variant: selection.isAll ? undefined : input.variant,
        knobs,
        rules,
        gpu,
      });
      enforce(operator, shape, choice, input, noGpu);
      const { points, ruledOut } = spaceOf(operator, shape, target, input.variant, knobs);
      if (!points.length) failBlocked(operator, shape, target, choice);
      const incumbent =
        choice.kind === 'blocked' ? points[0]! : pointOf(operator, choice, shape, target);
      const journal = new Journal(prepareOutput(outputFolder(input)), [
        identityOf(operator),
        shape,
        gpu,
        info.driver,
        cache,
        seed,
        shard,
        incumbent.id,
      ]);
      journals.push(journal);
      const brief = briefShape(operator, shape);
      const tuned = await tuneShape({
        operator,
        shape,
        target,
        builders,
        incumbent,
        journal,
        budget,
        seed,
        cache,
        workers: group.map(({ worker }) => worker),
        points: points.filter((_, i) => !shard || i % shard.count === shard.index - 1),
        progress: (done, total, best) =>
          context.progress(
            `tune ${formatPairs(brief)}: ${done}/${total}${best ? `, best ${best.medianUs} µs (${idOf(best)})` : ''}`,
          ),
      });
      const hardware = { gpu, arch: target.arch, tier: target.tier };
      results.push({
        shape: brief,
        ...hardware,
        incumbent: { variant: incumbent.variant, knobs: incumbent.knobs },
        space: points.length,
        ruledOut: ruledOut.length,
        ...tuned,
      });
      // Each winner is saved as it comes, so that a kill during a later shape keeps it.
      if (input.out && !shard && tuned.best)
        mergeIntoSpec(input.out, operator.name, results.slice(-1));
    }
  }
  const finish = () => {
    for (const journal of journals) journal.discard();
  };
  return { operator: operator.name, cache, shard, results, finish };
}

function mergeFiles(operator: Operator, paths: string[], context: Context) {
  const merged = mergeShards(
    operator.name,
    paths.map((path) => readArtifact(path, 'tune', tuneSchema)),
    context.warn,
  );
  const stale = merged.results.find(
    ({ best }) =>
      best &&
      (!operator.variants[best.variant] ||
        best.source !== sourceHash(operator.variants[best.variant]!)),
  );
  if (stale) context.warn(`The source of ${stale.best!.variant} has changed since the shards ran.`);
  return merged;
}

async function tuneOnSlurm(
  operator: Operator,
  input: Input<'tune'>,
  context: Context,
): Promise<Tuned> {
  const { slurm, shards = DEFAULT_SHARDS, sbatch = [], out, ...passed } = input;
  const device = input.device ?? 'cuda';
  const spec = [...(out && hasRules(out) ? [out] : []), ...(input.spec ?? [])];
  const args = ['tune', ...toArguments(TUNING, { ...passed, device, spec })];
  const name = `slurm-${sha256(JSON.stringify([args, shards, identityOf(operator)])).slice(0, 12)}`;
  const folder = join(prepareOutput(outputFolder(input)), 'tuning', name);
  const asksForGpu = device === 'cpu' || sbatch.some((flag) => /^(--gres|--gpus|-G)/.test(flag));
  const paths = await runOnSlurm({
    folder,
    shards,
    args,
    sbatchArgs: [...(asksForGpu ? [] : ['--gpus=1']), ...sbatch],
    ...context,
  });
  return { ...mergeFiles(operator, paths, context), finish: () => removeFolder(folder) };
}

export async function tune(input: Input<'tune'>, context: Context): Promise<Outcome<TuneData>> {
  if ([input.merge, input.slurm, input.shard].filter(Boolean).length > 1)
    fail('usage', '--merge, --slurm and --shard exclude each other.', 'Give one of them.');
  if (input.results && !input.merge)
    fail(
      'usage',
      `Unexpected argument "${input.results[0]}".`,
      'Files of results go with --merge.',
    );
  if (input.merge && !input.results)
    fail('usage', "--merge needs the shards' result files.", 'List them after the operator.');
  if (input.budget) parseBudget(input.budget);
  const operator = await loadWith(input.operator, overridesOf(input));
  const listed = [
    ...(givenShapes(operator, input.shape) ?? []),
    ...(input.shapesFrom ? shapesIn(input.shapesFrom, operator) : []),
  ];
  if (input.out && !input.shard) hasRules(input.out);

  const { finish, ...tuned } = input.merge
    ? { ...mergeFiles(operator, input.results!, context), finish() {} }
    : await (input.slurm
        ? tuneOnSlurm(operator, input, context)
        : tuneHere(operator, listed.length ? listed : undefined, input, context));
  const won = tuned.results.some(({ best }) => best);
  const data = { ...tuned, spec: input.out && !input.shard && won ? shortPath(input.out) : null };
  if (input.out && input.shard)
    saveJson(input.out, { schema: 'kernelwright/tune@1', ok: true, data, warnings: [] });
  else if (input.out && won && (input.merge || input.slurm))
    mergeIntoSpec(input.out, operator.name, data.results);
  finish();

  const lost = input.shard ? undefined : data.results.find(({ best }) => !best);
  const verdict: Problem | undefined = lost && {
    code: 'check-failed',
    message: `No candidate passed for ${formatPairs(lost.shape)}.`,
    fix: `Run \`kw check ${input.operator}\` to see why.`,
  };
  return {
    data,
    text: () => renderTune(data),
    verdict,
    artifact: { name: operator.name, folder: operator.directory },
  };
}
