/** What the two devices share in running a user's own host function. */
import koffi from 'koffi';
import { lazy } from '../core/collections.ts';
import type { LaunchListener } from './backend.ts';
import type { Library } from './native.ts';

const observerType = lazy(() =>
  koffi.pointer(
    koffi.proto('void kw_observer(int after, const char* kernel, const void* geometry)'),
  ),
);
const GEOMETRY_WORDS = 7;

/** Does `work`, while the library's `kw_observe` hook tells `listener` of each launch. */
export function observing(library: Library, listener: LaunchListener, work: () => void): void {
  const observe = library.func('kw_observe', 'int', ['void *']);
  const errors: unknown[] = [];
  const callback = koffi.register((after: number, kernel: string, geometry: bigint) => {
    const words = [...new Uint32Array(koffi.view(geometry, 4 * GEOMETRY_WORDS))];
    try {
      if (!errors.length)
        listener(
          { kernel, grid: words.slice(0, 3), block: words.slice(3, 6), sharedBytes: words[6]! },
          Boolean(after),
        );
    } catch (error) {
      // It cannot be thrown through the user's native frames.
      errors.push(error);
    }
  }, observerType());
  observe(callback);
  try {
    work();
  } finally {
    observe(null);
    koffi.unregister(callback);
  }
  if (errors.length) throw errors[0];
}
