import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { range, seededRandom, sum } from '../dist/core/numbers.js';
import { GPU_SAMPLING, LONG_TURNS, timeInTurns } from '../dist/features/bench/timer.js';
import { ratioOf, sustainedUs } from '../dist/features/bench/timings.js';

const [LIMIT_WATTS, IDLE_WATTS] = [700, 100];

/** A simulated card. Its clock follows the last 100 ms of demand, and its energy counter moves ten times a second. */
function simulatedCard() {
  const card = { ms: 0, demand: IDLE_WATTS, joules: 0, counter: 0 };
  const slowing = () => Math.max(1, card.demand / LIMIT_WATTS);
  vi.spyOn(performance, 'now').mockImplementation(() => card.ms);
  const sensors = {
    clocks: () => ({
      smMhz: 1980 / slowing(),
      memoryMhz: 1,
      watts: null,
      celsius: null,
      throttle: slowing() > 1 ? ['power-cap'] : [],
    }),
    joules: () => card.counter,
    limitWatts: LIMIT_WATTS,
  };
  const kernel = (us, watts) => {
    let launches = 0;
    const prepare = (count) => {
      launches = count;
    };
    const time = (rounds = 1, meanwhile = () => {}) => {
      meanwhile();
      const start = card.ms;
      for (let i = 0; i < rounds * launches; i++) {
        const ms = (us * slowing()) / 1000;
        card.joules += (watts / slowing()) * (ms / 1000);
        if (Math.floor((card.ms + ms) / 100) > Math.floor(card.ms / 100))
          card.counter = card.joules;
        card.demand += (watts - card.demand) * (ms / 100);
        card.ms += ms;
      }
      return 1000 * (card.ms - start);
    };
    return { prepare, time };
  };
  return { sensors, kernel };
}

let card = simulatedCard();
beforeEach(() => {
  card = simulatedCard();
});
afterEach(() => vi.restoreAllMocks());

const race = (kernels, changes = {}) =>
  timeInTurns(
    kernels.map(([us, watts]) => card.kernel(us, watts)),
    1,
    { ...GPU_SAMPLING, ...changes },
    card.sensors,
  );
const aloneUs = ([us, watts]) => us * Math.max(1, watts / LIMIT_WATTS);

test.each([
  ['both at the limit', [200, 900], [200, 780], 'long'],
  ['a hungry one, whose rival would keep the pair under the limit', [200, 900], [200, 400], 'long'],
  ['the hungry one second', [200, 400], [200, 900], 'long'],
  ['both under the limit', [200, 500], [220, 400], 'short'],
])("a time does not depend on the rival's: %s", async (_, a, b, turns) => {
  const { timings, ...result } = await race([a, b]);
  expect(result.turns).toBe(turns);
  expect(ratioOf(timings[1], timings[0]).value / (aloneUs(b) / aloneUs(a))).toBeCloseTo(1, 1.7);
  for (const [i, kernel] of [a, b].entries()) {
    expect(sustainedUs(timings[i]) / aloneUs(kernel)).toBeCloseTo(1, 1.5);
    expect(timings[i].burstUs).toBeCloseTo(kernel[0]);
    expect(timings[i].watts / Math.min(LIMIT_WATTS, kernel[1])).toBeCloseTo(1, 0.8);
  }
});

test.each([
  [300, 'short', 0, 400],
  [600, 'short', 700, 900],
  [900, 'long', 1000, 20000],
])(
  'with no details asked, a probe at %i W leads to %s turns',
  async (watts, turns, least, most) => {
    const start = performance.now();
    const changes = { long: { ...LONG_TURNS, details: false }, warmupRounds: 0, rounds: 1 };
    const twin = [200, watts];
    expect((await race([twin, twin], changes)).turns).toBe(turns);
    expect(performance.now() - start).toBeGreaterThan(least);
    expect(performance.now() - start).toBeLessThan(most + 50);
  },
);

test.each([
  [9, 1, null],
  [250, 1, null],
  [251, 2, expect.any(Number)],
  [undefined, 3, expect.any(Number)],
])(
  'at the power limit, %s rounds make %i turns, and an interval needs two',
  async (rounds, turns, low) => {
    const twin = [200, 900];
    const { timings } = await race([twin, twin], { rounds });
    expect([timings[0].turnsUs.length, ratioOf(...timings).low]).toEqual([turns, low]);
  },
);

test('short turns alone would hide the waste', async () => {
  const { timings } = await race(
    [
      [200, 900],
      [200, 400],
    ],
    { long: null },
  );
  expect(ratioOf(timings[1], timings[0]).value).toBeCloseTo(1);
});

test('a kernel with two speeds gets their mean, whichever is the commoner', async () => {
  const random = seededRandom(3);
  const [fast, slow] = [card.kernel(200, 300), card.kernel(230, 300)];
  const either = {
    prepare: (launches) => [fast, slow].map((own) => own.prepare(launches)),
    time: (rounds = 1, meanwhile = () => {}) =>
      sum(range(rounds).map(() => (random() < 0.3 ? slow : fast).time(1, meanwhile))),
  };
  const { timings, turns } = await timeInTurns([either], 1, GPU_SAMPLING, card.sensors);
  expect(turns).toBe('long');
  expect(sustainedUs(timings[0]) / 209).toBeCloseTo(1, 1.7);
});
