import { knobSweep } from '../../runtime/selection.ts';
/** Checks one operator: each variant on each shape. */

import { capabilitiesOf } from '../../core/capabilities.ts';
import { groupBy, remember, unique } from '../../core/collections.ts';
import { fail } from '../../core/errors.ts';
import { sum } from '../../core/numbers.ts';
import type { Operator } from '../../core/operator.ts';
import { formatPairs, resolveShape, standardShapes } from '../../core/shape.ts';
import { isInput, tensorSpecs } from '../../core/tensors.ts';
import type { Target } from '../../core/tiers.ts';
import { readSources } from '../../devices/compile/sources.ts';
import { shellWord } from '../../formats/text.ts';
import type { Context } from '../../runtime/command.ts';
import { RUNNING, toArguments } from '../../runtime/parameters.ts';
import { openOperator, type Planned, prebuild, type Runner } from '../../runtime/runner.ts';
import { isFileInit } from '../../runtime/tensors/inputs.ts';
import { runOf } from '../../runtime/worker/protocol.ts';
import { INCLUDE_DIR } from '../../system/paths.ts';
import type { Input } from './command.ts';
import type { CheckData } from './rows.ts';
import { findSanitizer, SANITIZER_TOOLS, sanitize } from './sanitizer.ts';
import { skipLines } from './text.ts';
import { Trials } from './trials.ts';
import { type Checked, checkProbe, VariantCheck } from './variant.ts';

const shapesToCheck = (operator: Operator, target: Target) => [
  ...standardShapes(operator, target),
  ...(operator.checkShapes ?? []),
];

/** Each tool sees all of a variant's shapes at once, and takes them singly only to place a finding. */
async function addSanitizerFaults(
  runner: Runner,
  operator: Operator,
  checked: Checked[],
  tools: string[],
  context: Context,
) {
  const options = { ...runner.worker.options, timeoutSeconds: runner.worker.timeoutSeconds };
  const wanted = checked.filter(
    ({ row }) => row.status !== 'skip' && !row.faults.some(({ kind }) => kind === 'timeout'),
  );
  for (const [name, group] of groupBy(wanted, ({ choice }) => choice.variant)) {
    const variant = operator.variants[name]!;
    const sources = [
      ...readSources(variant.source, [...(variant.includeDirs ?? []), INCLUDE_DIR]).keys(),
    ];
    context.progress(`${tools.join(', ')}: ${name}`);
    const scan = async (tool: string) => {
      const under = (items: Planned[]) =>
        sanitize(
          tool,
          items.map(({ shape, choice }) => runOf(operator, shape, choice)),
          runner.seed,
          sources,
          options,
        );
      const together = await under(group);
      for (const item of together.length ? group : [])
        item.row.faults.push(...(group.length === 1 ? together : await under([item])));
    };
    await Promise.all(tools.map(scan));
    for (const { row } of group) row.status = row.faults.length ? 'fail' : 'pass';
  }
}

/** The start of a command that checks the same code in the same way. */
function commandFor({ operator, device, tier, seed, include, define }: Input<'check'>): string {
  const words = toArguments(RUNNING, {
    operator,
    device,
    tier,
    seed,
    include,
    define,
  });
  return ['kw', 'check', ...words.map(shellWord)].join(' ');
}

export async function checkOperator(
  input: Input<'check'>,
  context: Context,
): Promise<CheckData & { folder: string }> {
  using runner = await openOperator({ ...input, mayEmulate: true }, context, 'all', shapesToCheck);
  const { operator, planned, info, seed, selection, target } = runner;
  const tools = input.sanitizeTool ?? (input.sanitize ? Object.keys(SANITIZER_TOOLS) : []);
  if (tools.length) {
    if (!capabilitiesOf(info).vendorTools)
      fail(
        'no-device',
        '--sanitize needs a GPU.',
        'Run it with --device cuda, or without --sanitize.',
      );
    findSanitizer();
  }
  const inputs = Object.values(tensorSpecs(operator, planned[0]!.shape)).filter(isInput);
  if (inputs.length && inputs.every(({ init }) => isFileInit(init))) {
    context.warn(
      'Every input comes from a file, so the check cannot notice an answer that was cached.',
    );
  }
  using trials = new Trials(runner, operator);
  const strict = Boolean(input.strict || operator.strict);
  const standsIn = !input.shape && operator.cpuShapes && !capabilitiesOf(info).gpuTimes;
  const large = (standsIn ? operator.shapes : [])
    .map((shape) => resolveShape(operator, shape))
    .filter((shape) => !planned.some((own) => formatPairs(own.shape) === formatPairs(shape)))
    .flatMap((shape) =>
      selection
        .choices(shape, target, { ...context, warn() {} })
        .map((choice) => ({ shape, choice })),
    );
  const variants = new Map<string, VariantCheck>();
  const variantOf = (name: string) =>
    remember(
      variants,
      name,
      () =>
        new VariantCheck(trials, {
          strict,
          probes: !input.noProbes,
          explicit: Boolean(input.shape),
          wide: !input.shape || Boolean(input.strict),
          thorough: Boolean(input.strict),
          fixed: Object.keys(knobSweep(input)),
          large: large.filter(({ choice }) => choice.variant === name),
          command: commandFor(input),
          progress: (text) => context.progress(`check ${name} ${text}`),
        }),
    );

  const builds = prebuild(runner, operator, planned, trials.onDevice);
  const checked: Checked[] = [];
  for (const [i, item] of planned.entries()) {
    await builds[i];
    if (input.probe) checked.push({ ...item, row: await checkProbe(trials, item, input.probe) });
    else checked.push(await variantOf(item.choice.variant).add(item));
  }
  for (const variant of variants.values()) await variant.finish();
  if (tools.length) await addSanitizerFaults(runner, operator, checked, tools, context);
  const further = [...variants.values()].flatMap((variant) => variant.checked);
  const results = unique([...checked, ...further]).map(({ row }) => row);
  return {
    operator: operator.name,
    device: info,
    seed,
    sanitizers: tools,
    results,
    strict,
    probes: sum([...variants.values()].map(({ probeCount }) => probeCount)),
    weaknesses: results.flatMap(({ weaknesses }) => weaknesses),
    notCovered: [
      ...skipLines(results),
      ...results.flatMap(({ variant, notCovered }) =>
        notCovered.map((gap) => `${variant}: ${gap}`),
      ),
    ],
    folder: operator.directory,
  };
}
