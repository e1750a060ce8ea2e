import { capabilitiesOf } from '../../core/capabilities.ts';
import { groupBy } from '../../core/collections.ts';
import { fail, hasCode, type Problem } from '../../core/errors.ts';
import type { Operator } from '../../core/operator.ts';
import { briefShape, formatPairs, standardShapes } from '../../core/shape.ts';
import { isInput, tensorSpecs } from '../../core/tensors.ts';
import type { Target } from '../../core/tiers.ts';
import { readSources } from '../../devices/compile/sources.ts';
import type { Context, Outcome } from '../../runtime/command.ts';
import { openOperator, type Planned, prebuild, type Runner } from '../../runtime/runner.ts';
import { isFileInit } from '../../runtime/tensors/inputs.ts';
import { jobsBeside, runOf } from '../../runtime/worker/protocol.ts';
import { INCLUDE_DIR } from '../../system/paths.ts';
import type { Input } from './command.ts';
import { faultsOf } from './faults.ts';
import type { CheckData, CheckRow } from './rows.ts';
import { findSanitizer, SANITIZER_TOOLS, sanitize } from './sanitizer.ts';
import { renderCheck } from './text.ts';

export const CHECK_JOBS = jobsBeside<typeof import('./jobs.ts')>(import.meta.url);

const shapesToCheck = (operator: Operator, target: Target) => [
  ...standardShapes(operator, target),
  ...(operator.checkShapes ?? []),
];

export async function checkPlanned(
  runner: Runner,
  operator: Operator,
  { shape, choice }: Planned,
): Promise<CheckRow> {
  const { variant, knobs } = choice;
  const row: CheckRow = {
    variant,
    knobs,
    shape: briefShape(operator, shape),
    status: 'skip',
    faults: [],
    note: null,
    relativeError: null,
    reference: null,
    sources: {},
  };
  if (choice.kind === 'blocked') return { ...row, note: choice.reason };
  try {
    const { faults, relativeError, reference, build } = await runner.worker.call(CHECK_JOBS.check, {
      ...runOf(operator, shape, choice),
      seed: runner.seed,
    });
    return {
      ...row,
      status: faults.length ? 'fail' : 'pass',
      faults,
      relativeError,
      reference,
      sources: build.sources,
    };
  } catch (error) {
    if (hasCode(error, 'unsupported')) return { ...row, note: error.message };
    return { ...row, status: 'fail', faults: faultsOf(error) };
  }
}

/** Each tool sees all of a variant's shapes at once, and takes them singly only to place a finding. */
async function addSanitizerFaults(
  runner: Runner,
  operator: Operator,
  checked: (Planned & { row: CheckRow })[],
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

export function checkVerdict(rows: { status: string; note: string | null }[]): Problem | null {
  const failed = rows.filter(({ status }) => status === 'fail').length;
  if (failed) {
    return {
      code: 'check-failed',
      message: `${failed} of ${rows.length} failed the check.`,
      fix: 'Each fault says what is wrong, and where.',
    };
  }
  if (rows.some(({ status }) => status !== 'skip')) return null;
  return {
    code: 'unsupported',
    message: `Nothing could run here: ${rows[0]?.note}`.replace(/\.?$/, '.'),
    fix: 'Choose another variant, shape or device.',
  };
}

export async function check(input: Input<'check'>, context: Context): Promise<Outcome<CheckData>> {
  using runner = await openOperator(input, context, 'all', shapesToCheck);
  const { operator, planned, info, seed } = runner;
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
  const builds = prebuild(runner, operator, planned);
  const checked = [];
  for (const [i, item] of planned.entries()) {
    if (item.choice.kind !== 'blocked')
      context.progress(
        `check ${item.choice.variant} ${formatPairs(briefShape(operator, item.shape))}`,
      );
    await builds[i];
    checked.push({ ...item, row: await checkPlanned(runner, operator, item) });
  }
  if (tools.length) await addSanitizerFaults(runner, operator, checked, tools, context);
  const data = {
    operator: operator.name,
    device: info,
    seed,
    sanitizers: tools,
    results: checked.map(({ row }) => row),
  };
  return {
    data,
    text: () => renderCheck(data),
    verdict: checkVerdict(data.results),
    artifact: { name: operator.name, folder: operator.directory },
  };
}
