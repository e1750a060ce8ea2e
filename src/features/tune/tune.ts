import { join } from 'node:path';
import { fail, type Problem } from '../../core/errors.ts';
import type { Operator } from '../../core/operator.ts';
import { formatPairs } from '../../core/shape.ts';
import { readArtifact } from '../../formats/documents.ts';
import type { Context, Outcome } from '../../runtime/command.ts';
import { sourceHash } from '../../runtime/dispatch/staleness.ts';
import { loadWith, overridesOf } from '../../runtime/load.ts';
import { toArguments } from '../../runtime/parameters.ts';
import { givenShapes } from '../../runtime/selection.ts';
import { shapesFrom } from '../../runtime/traced-shapes.ts';
import { outputFolder, prepareOutput } from '../../system/artifacts.ts';
import { readText, removeFolder, saveJson, sha256 } from '../../system/files.ts';
import { shortPath } from '../../system/paths.ts';
import type { Input } from './command.ts';
import { type Tuned, tuneHere } from './local.ts';
import { TUNING } from './parameters.ts';
import { type TuneData, tuneSchema } from './results.ts';
import { parseBudget } from './search.ts';
import { mergeShards } from './shards.ts';
import { runOnSlurm } from './slurm.ts';
import { hasRules, mergeIntoSpec } from './spec-writer.ts';
import { renderTune } from './text.ts';

const DEFAULT_SHARDS = 4;

/** What a job array's results depend on, beside its arguments. */
const identityOf = (operator: Operator) => [
  operator.name,
  operator.file && sha256(readText(operator.file)),
  Object.values(operator.variants).map(sourceHash),
];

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
    ...(await shapesFrom(input.shapesFrom, operator, context)).shapes,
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
    mergeIntoSpec(input.out, operator, data.results);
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
