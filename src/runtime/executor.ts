import type { Backend } from '../devices/backend.ts';
import { Harness } from './tensors/harness.ts';

/** An open device, with what checking and timing need around it. */
export interface Executor {
  backend: Backend;
  harness: Harness;
  /** Runs `work` and waits for the device, under the watchdog if there is one. `runs` scales its limit. */
  watch<T>(work: () => T, runs?: number, what?: string): T;
}

export interface Watchdog {
  /** The limit for one run. */
  seconds?: number;
  arm(runs: number, what: string): void;
  disarm(): void;
}

export function executorOn(backend: Backend, watchdog?: Watchdog): Executor {
  return {
    backend,
    harness: new Harness(backend),
    watch(work, runs = 1, what = 'The kernel') {
      watchdog?.arm(runs, what);
      try {
        let result: ReturnType<typeof work> | undefined;
        const run = () => {
          result = work();
        };
        if (backend.within && watchdog?.seconds) backend.within(watchdog.seconds * runs, run);
        else run();
        backend.synchronize();
        return result!;
      } finally {
        watchdog?.disarm();
      }
    },
  };
}
