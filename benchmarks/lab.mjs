// Contenders in this process, for benchmarks that time them by a method of their own.
import { Scope } from '../dist/core/collections.js';
import { parsePairs, resolveShape } from '../dist/core/shape.js';
import { openBackend } from '../dist/devices/open.js';
import { InputSets } from '../dist/features/bench/input-sets.js';
import { measure } from '../dist/features/bench/measure.js';
import { preparePeer } from '../dist/features/bench/peers.js';
import { dispatch } from '../dist/runtime/dispatch/dispatch.js';
import { loadCandidate, taskOf } from '../dist/runtime/executable.js';
import { executorOn } from '../dist/runtime/executor.js';
import { loadOperator } from '../dist/runtime/load.js';
import { Oracle } from '../dist/runtime/reference.js';
import { Builders } from '../dist/runtime/worker/builders.js';
import { runOf } from '../dist/runtime/worker/protocol.js';

export const { backend } = openBackend('cuda');
const executor = executorOn(backend);
export const ROUND_US = 4000;

/** Sets a contender's rounds to about `us`, and gives a function that times so many, per launch. */
export async function calibrated(timeable, sets, us = ROUND_US) {
  await timeable.prepare(sets);
  await timeable.time();
  const passUs = await timeable.time();
  const passes = Math.max(1, Math.round(us / passUs));
  if (passes > 1) await timeable.prepare(passes * sets);
  const time = async (rounds = 1) => (await timeable.time(rounds)) / (rounds * passes * sets);
  return Object.assign(time, { roundUs: passes * passUs });
}

/** The mean time of a launch over so many seconds with no pause. */
export async function sustain(time, seconds) {
  const pieces = [];
  const rounds = Math.ceil(20000 / time.roundUs);
  for (const end = performance.now() + 1000 * seconds; performance.now() < end; )
    pieces.push(await time(rounds));
  return pieces.reduce((sum, us) => sum + us) / pieces.length;
}

function choose(operator, shape, request) {
  const choice = dispatch(operator, shape, backend.target, { ...request, unlisted: true });
  if (choice.kind === 'blocked') throw new Error(choice.reason);
  return choice;
}

/** Compiles contenders on all cores. Each is an operator's name, a shape and a request. */
export async function precompile(contenders) {
  const builders = new Builders(backend.target);
  const started = new Set();
  await Promise.all(
    contenders.map(async ([name, text, request]) => {
      const operator = await loadOperator(name);
      const shape = resolveShape(operator, parsePairs(text));
      const choice = choose(operator, shape, request);
      const { variant, knobs } = choice;
      const defines = operator.variants[variant].defines?.(shape, knobs, backend.target);
      const key = JSON.stringify([name, variant, knobs, defines]);
      if (started.size < started.add(key).size)
        await builders.build(runOf(operator, shape, choice));
    }),
  );
  builders[Symbol.dispose]();
}

async function taskAt(name, text) {
  const operator = await loadOperator(name);
  return taskOf(executor, operator, resolveShape(operator, parsePairs(text)));
}

/** Checks and times what runs with no spec, as `kw bench` does. */
export async function measureDispatched(name, text, options) {
  const task = await taskAt(name, text);
  const choice = choose(task.operator, task.shape, {});
  const all = { seed: 1, cache: 'cold', ...options };
  return { choice, ...(await measure(new Oracle(task), [{ task, candidate: choice }], all)) };
}

/** One shape's inputs, and ways to make contenders on them. Nothing is checked. */
export async function openShape(name, text) {
  const task = await taskAt(name, text);
  const { operator, shape } = task;
  const scope = new Scope();
  const sets = scope.use(new InputSets(task, 'cold', 1));
  const load = (request, chained = false) =>
    loadCandidate(task, choose(operator, shape, request), { chained });
  return {
    operator,
    shape,
    task,
    inputs: sets,
    sets: sets.count,
    load,
    ours: (request, chained = false, own = scope) => sets.timeable(load(request, chained), own),
    peer: (peer) => preparePeer(peer, sets, scope),
    close: () => scope[Symbol.dispose](),
  };
}
