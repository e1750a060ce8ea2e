import { fail } from '../core/errors.ts';
import type { Recording } from '../devices/backend.ts';
import type { Capture, Runtime } from './runtime.ts';

/** Captured calls. Each replay reads and writes the same tensors. */
export interface Graph<T = unknown> extends Disposable {
  /** What the captured function returned. Tensors in it are filled by each replay. */
  readonly result: T;
  replay(): void;
  /** Replays, waits, and gives the device time in microseconds. */
  time(): number;
  free(): void;
}

export function captureGraph<T>(runtime: Runtime, work: () => T): Graph<T> {
  const backend = runtime.open('another capture');
  const capture: Capture = { used: new Set(), made: new Set(), kept: [] };
  const release = () => {
    for (const memory of capture.kept.splice(0)) runtime.pool.give(memory);
  };
  let result!: T;
  let recording: Recording;
  runtime.capture = capture;
  try {
    recording = backend.record(() => {
      result = work();
    });
  } catch (error) {
    release();
    throw error;
  } finally {
    runtime.capture = undefined;
  }
  // Tensors that came and went within the capture are the graph's own. The others are the user's.
  const borrowed = [...capture.used].filter(({ memory }) => !capture.kept.includes(memory));
  let freed = false;
  const usable = () => {
    runtime.open('a replay');
    if (freed || borrowed.some((storage) => storage.freed)) {
      fail(
        'use-after-free',
        freed ? 'The graph has been freed.' : 'A tensor that the graph uses has been freed.',
        'Keep the graph and its tensors for as long as it is replayed.',
      );
    }
    runtime.noteReplay();
    return recording;
  };
  const free = () => {
    if (freed) return;
    freed = true;
    recording[Symbol.dispose]();
    if (!runtime.closed) release();
  };
  return {
    result,
    replay: () => usable().replay(),
    time: () => usable().time(),
    free,
    [Symbol.dispose]: free,
  };
}
