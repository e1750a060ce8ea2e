import { mapValues } from '../../core/collections.ts';
import { messageOf } from '../../core/errors.ts';
import { TIERS } from '../../core/tiers.ts';
import { BUILT_IN } from '../../operators/built-in.ts';
import type { Context, Outcome } from '../../runtime/command.ts';
import { declarationsIn } from '../../runtime/declarations.ts';
import { loadOperator } from '../../runtime/load.ts';
import { git } from '../../system/git.ts';
import type { Input } from './command.ts';
import { describeOperator, type ListData, type OperatorSummary } from './describe.ts';
import { renderList, renderOperator } from './text.ts';

/** Outside a repository, as in a home folder, only this near. */
const NEARBY = 2;

async function ownOperators(context: Context): Promise<OperatorSummary[]> {
  const depth = git('.', 'rev-parse', '--git-dir') ? undefined : NEARBY;
  const found: OperatorSummary[] = [];
  for (const path of declarationsIn('.', depth)) {
    try {
      found.push({ ...describeOperator(await loadOperator(`./${path}`)), path });
    } catch (error) {
      context.warn(`${path} does not load: ${messageOf(error)}`);
    }
  }
  return found;
}

export async function list(input: Input<'list'>, context: Context): Promise<Outcome<ListData>> {
  const operators = input.operator
    ? [describeOperator(await loadOperator(input.operator))]
    : [...Object.values(BUILT_IN).map(describeOperator), ...(await ownOperators(context))];
  const tiers = Object.values(
    mapValues(TIERS, ({ target, peaks }, name) => ({ name, target, peaks })),
  );
  const data = { operators, tiers };
  return {
    data,
    text: () => (input.operator ? renderOperator(data.operators[0]!) : renderList(data)),
  };
}
