import { fail, hasCode, type Problem, toProblem } from '../../core/errors.ts';
import { sum } from '../../core/numbers.ts';
import { lines } from '../../formats/text.ts';
import { BUILT_IN } from '../../operators/built-in.ts';
import type { Context, Outcome } from '../../runtime/command.ts';
import { declarationsIn } from '../../runtime/declarations.ts';
import { isFolder, saveFile } from '../../system/files.ts';
import type { Input } from './command.ts';
import { junitOf } from './junit.ts';
import { checkOperator } from './operator.ts';
import type { CheckData } from './rows.ts';
import { renderCheck, totalsLine } from './text.ts';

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

function expand(name: string): string[] {
  if (Object.hasOwn(BUILT_IN, name) || !isFolder(name)) return [name];
  const found = declarationsIn(name);
  return found.length
    ? found
    : fail('not-found', `There is no *.kernel.ts under ${name}.`, '`kw init FILE.cu` writes one.');
}

/** A declaration that cannot be checked does not stop the others. */
async function checkSeveral(
  names: string[],
  input: Input<'check'>,
  context: Context,
): Promise<Outcome<CheckData>> {
  const all: (CheckData & { declaration: string })[] = [];
  const errors: NonNullable<CheckData['errors']> = [];
  for (const declaration of names) {
    try {
      all.push({
        ...(await checkOperator({ ...input, operator: declaration }, context)),
        declaration,
      });
    } catch (error) {
      if (hasCode(error, 'cancelled')) throw error;
      errors.push({ ...toProblem(error), declaration });
    }
  }
  const [first] = all;
  const broken = errors[0] && {
    code: errors[0].code,
    message: `${errors[0].declaration}: ${errors[0].message}`,
    fix: errors[0].fix,
  };
  if (!first) {
    if (input.junit) saveFile(input.junit, junitOf({ operator: '', results: [], errors }));
    return fail(broken!.code, broken!.message, broken!.fix);
  }
  const results = all.flatMap(({ results: rows, declaration }) =>
    rows.map((row) => ({ ...row, declaration })),
  );
  const data: CheckData = {
    operator: all.map(({ operator }) => operator).join(', '),
    device: first.device,
    seed: first.seed,
    sanitizers: first.sanitizers,
    results,
    strict: all.every(({ strict }) => strict),
    probes: sum(all.map(({ probes }) => probes)),
    weaknesses: all.flatMap(({ weaknesses }) => weaknesses),
    notCovered: all.flatMap(({ notCovered, declaration }) =>
      notCovered.map((gap) => `${declaration}: ${gap}`),
    ),
    errors,
  };
  const text = () =>
    lines(
      ...all.map((own) => `${renderCheck(own)}\n`),
      ...errors.map(({ declaration, message, fix }) => `ERROR ${declaration}: ${message} ${fix}\n`),
      `${names.length} declarations: ${totalsLine(data)}${errors.length ? `; ${errors.length} not checked` : ''}`,
    );
  const verdict = checkVerdict(results);
  return { data, text, verdict: verdict?.code === 'check-failed' ? verdict : (broken ?? verdict) };
}

async function checkOne(input: Input<'check'>, context: Context): Promise<Outcome<CheckData>> {
  const { folder, ...data } = await checkOperator(input, context);
  return {
    data,
    text: () => renderCheck(data),
    verdict: checkVerdict(data.results),
    artifact: { name: data.operator, folder },
  };
}

export async function check(input: Input<'check'>, context: Context): Promise<Outcome<CheckData>> {
  const names = [...new Set([input.operator, ...(input.others ?? [])].flatMap(expand))];
  const single = names.length === 1 && names[0] === input.operator;
  const outcome = await (single ? checkOne(input, context) : checkSeveral(names, input, context));
  if (input.junit) saveFile(input.junit, junitOf(outcome.data));
  return outcome;
}
