import { operators } from 'kernelwright';
import { expect, test } from 'vitest';
import { failures, kw, shapeFlags } from '../support/kw.ts';

test.concurrent.each(Object.values(operators))("$name passes from a T4's PTX", async (operator) => {
  const { name, cpuShapes = [], checkShapes = [] } = operator;
  const shapes = shapeFlags([...cpuShapes.slice(0, 1), ...checkShapes.slice(0, 1)]);
  const run = await kw(['check', name, ...shapes, '--json'], { env: { KW_AS_TIER: 't4' } });
  expect([run.json.error, failures(run)]).toEqual([undefined, []]);
  expect(run.data.results.map(({ status }) => status)).toContain('pass');
});
