/** What a job finds in the worker: its device, and the declarations that it has loaded. */
import { lazy, remember } from '../../core/collections.ts';
import type { Operator } from '../../core/operator.ts';
import { openBackend } from '../../devices/open.ts';
import { taskOf } from '../executable.ts';
import { executorOn, type Watchdog } from '../executor.ts';
import { loadOperator } from '../load.ts';
import { Oracle, type Task } from '../reference.ts';
import type { Run } from './protocol.ts';

type Problem = Omit<Run, 'candidate'>;

export class JobHost {
  readonly opened = lazy(() => openBackend(this.device));
  readonly executor = lazy(() => executorOn(this.opened().backend, this.watchdog));
  readonly #operators = new Map<string, Promise<Operator>>();
  #last: { key: string; oracle: Oracle } | undefined;

  constructor(
    readonly device: string | undefined,
    readonly watchdog: Watchdog,
  ) {}

  operator({ operator }: Problem): Promise<Operator> {
    return remember(this.#operators, operator, () => loadOperator(operator));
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
