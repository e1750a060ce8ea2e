import { lazy, remember } from '../../core/collections.ts';
import type { Operator } from '../../core/operator.ts';
import { openBackend } from '../../devices/open.ts';
import { taskOf } from '../executable.ts';
import { executorOn, type Watchdog } from '../executor.ts';
import { loadWith } from '../load.ts';
import { Oracle, type Task } from '../reference.ts';
import type { DeviceOptions, Run } from './protocol.ts';

type Problem = Omit<Run, 'candidate'>;

export class JobHost {
  readonly opened = lazy(() => openBackend(this.options.device, this.options.tier));
  readonly executor = lazy(() => executorOn(this.opened().backend, this.watchdog));
  readonly #operators = new Map<string, Promise<Operator>>();
  #last: { key: string; oracle: Oracle } | undefined;

  constructor(
    readonly options: DeviceOptions,
    readonly watchdog: Watchdog,
  ) {}

  operator({ operator, overrides }: Problem): Promise<Operator> {
    return remember(this.#operators, operator, () => loadWith(operator, overrides));
  }

  async task(run: Problem): Promise<Task> {
    return taskOf(this.executor(), await this.operator(run), run.shape);
  }

  candidates(runs: Run[]) {
    return Promise.all(
      runs.map(async (run) => ({ task: await this.task(run), candidate: run.candidate })),
    );
  }

  /** The last shape's oracle stays, so that its variants share one computation of the reference. */
  async oracle(run: Problem): Promise<Oracle> {
    const key = JSON.stringify([run.operator, run.shape]);
    if (this.#last?.key !== key) this.#last = { key, oracle: new Oracle(await this.task(run)) };
    return this.#last.oracle;
  }
}
