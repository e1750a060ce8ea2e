import { mapValues } from '../../core/collections.ts';
import { TIERS } from '../../core/tiers.ts';
import { BUILT_IN } from '../../operators/built-in.ts';
import type { Outcome } from '../../runtime/command.ts';
import { loadOperator } from '../../runtime/load.ts';
import type { Input } from './command.ts';
import { describeOperator, type ListData } from './describe.ts';
import { renderList, renderOperator } from './text.ts';

export async function list(input: Input<'list'>): Promise<Outcome<ListData>> {
  const chosen = input.operator ? [await loadOperator(input.operator)] : Object.values(BUILT_IN);
  const tiers = Object.values(
    mapValues(TIERS, ({ target, peaks }, name) => ({ name, target, peaks })),
  );
  const data = { operators: chosen.map(describeOperator), tiers };
  return {
    data,
    text: () => (input.operator ? renderOperator(data.operators[0]!) : renderList(data)),
  };
}
