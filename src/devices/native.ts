import koffi from 'koffi';
import { lazy } from '../core/collections.ts';
import { fail } from '../core/errors.ts';
import { WINDOWS } from '../system/programs.ts';

// NVRTC recurses deeply on nested templates. This must precede the first library load.
try {
  koffi.config({ sync_stack_size: 16 * 1024 * 1024 });
} catch {
  // The host program has used koffi already, and its settings stand.
}

export type Library = ReturnType<typeof koffi.load>;
export type NativeFunction = (...args: unknown[]) => number;

export const loadLibrary = (path: string | null): Library => koffi.load(path);

/** The C library, as the process has it loaded. */
export const libc = lazy(() => loadLibrary(WINDOWS ? 'msvcrt.dll' : null));

/** The library's own spelling of each argument type. Handles and addresses are plain 64-bit words. */
const TYPES = {
  i: 'int',
  u: 'uint32_t',
  w: 'uint64_t',
  p: 'void *',
  s: 'str',
  l: 'str *',
} as const;

/**
 * Binds functions that return an int, each on first use. A signature has one letter an argument:
 * i int, u unsigned, w 64-bit word, p buffer, s string, l list of strings.
 */
export function bindFunctions<N extends string>(
  library: Library,
  signatures: Record<N, string>,
): Record<N, NativeFunction> {
  const bound = {} as Record<N, NativeFunction>;
  for (const [name, letters] of Object.entries<string>(signatures)) {
    bound[name as N] = (...args) => {
      const types = [...letters].map((letter) => TYPES[letter as keyof typeof TYPES]);
      if (!hasFunction(library, name))
        fail(
          'no-driver',
          `The installed NVIDIA library has no ${name}.`,
          'Update the driver to 525 or later, and the toolkit to 12.8 or later.',
        );
      bound[name as N] = library.func(name, 'int', types);
      return bound[name as N](...args);
    };
  }
  return bound;
}

export function hasFunction(library: Library, name: string): boolean {
  try {
    return Boolean(library.func(name, 'int', []));
  } catch {
    return false;
  }
}

export const addressOf = (view: Uint8Array): number => Number(koffi.address(view));

/** Zeroed host memory that does not move, at the alignment that tensor maps need. */
export function alignedBuffer(bytes: number, alignment = 128): Buffer {
  const raw = Buffer.from(new ArrayBuffer(bytes + alignment));
  const skip = (alignment - (addressOf(raw) % alignment)) % alignment;
  return raw.subarray(skip, skip + bytes);
}

/** Calls with an output parameter, and returns the bytes that it received. */
export function receive(call: (out: Buffer) => unknown, bytes = 8): Buffer {
  const out = alignedBuffer(bytes, 8);
  call(out);
  return out;
}

export const receiveInt = (call: (out: Buffer) => unknown): number => receive(call).readInt32LE();
export const receiveWord = (call: (out: Buffer) => unknown): bigint =>
  receive(call).readBigUInt64LE();
export const receiveText = (call: (out: Buffer) => unknown, bytes: number): string =>
  receive(call, bytes).toString('utf8').split('\0')[0]!;

/** The C string whose address a call writes to its output parameter. */
export function receiveString(call: (out: Buffer) => unknown): string | null {
  const pointer = receiveWord(call);
  return pointer ? koffi.decode.string(pointer) : null;
}

/** A copy of the data that a library exports under `name`. */
export const readSymbol = (library: Library, name: string, bytes: number): Buffer =>
  Buffer.from(koffi.view(library.symbol(name), bytes).slice(0));

/** Has Linux kill this process when its parent dies, even in the middle of a native call. */
export function dieWithParent(): void {
  const [PR_SET_PDEATHSIG, SIGKILL] = [1, 9];
  if (process.platform !== 'linux') return;
  bindFunctions(libc(), { prctl: 'iwwww' }).prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0);
}

/**
 * A compiler library puts back the signal handlers that it found, without their flags. Node's own
 * then raises its signal for ever. A listener that comes and goes leaves the system's default instead.
 */
export function loadCompiler(path: string): Library {
  const listener = () => {};
  for (const signal of ['SIGINT', 'SIGTERM'] as const)
    process.on(signal, listener).off(signal, listener);
  return loadLibrary(path);
}
