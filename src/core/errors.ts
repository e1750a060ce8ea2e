import type { Fault } from './faults.ts';

/** Every error code, with the exit status it gives: 1 a verdict, 2 bad input, 3 this machine. */
const EXIT_STATUS = {
  'check-failed': 1,
  'kernel-fault': 1,
  'program-failed': 1,
  'kernel-timeout': 1,
  'invalid-timing': 1,
  regression: 1,
  divergence: 1,
  'strict-dispatch': 1,
  'validation-failed': 1,
  usage: 2,
  'bad-shape': 2,
  'bad-declaration': 2,
  'bad-argument': 2,
  'bad-file': 2,
  'bad-spec': 2,
  'not-found': 2,
  'not-comparable': 2,
  'compile-error': 2,
  'use-after-free': 2,
  unsupported: 3,
  'no-driver': 3,
  'no-device': 3,
  'no-compiler': 3,
  'no-tool': 3,
  'out-of-memory': 3,
  'driver-error': 3,
  'broken-machine': 3,
  'io-error': 3,
  cancelled: 3,
  internal: 3,
} as const;

export type ErrorCode = keyof typeof EXIT_STATUS;

/** An error as plain data: what went wrong, and what to do about it. */
export interface Problem {
  code: ErrorCode;
  message: string;
  fix: string;
  /** What a kernel did wrong, where the device can say. */
  faults?: Fault[];
}

/** The one error type that the library throws on purpose. */
export class KernelwrightError extends Error implements Problem {
  override name = 'KernelwrightError';

  constructor(
    readonly code: ErrorCode,
    message: string,
    readonly fix: string,
    readonly faults?: Fault[],
  ) {
    super(message);
  }
}

export const exitStatus = (code: ErrorCode): 1 | 2 | 3 => EXIT_STATUS[code];

export function fail(code: ErrorCode, message: string, fix: string, faults?: Fault[]): never {
  throw new KernelwrightError(code, message, fix, faults);
}

export function hasCode(error: unknown, ...codes: ErrorCode[]): error is KernelwrightError {
  return error instanceof KernelwrightError && codes.includes(error.code);
}

export const messageOf = (error: unknown): string =>
  error instanceof Error ? error.message : String(error);

export function toProblem(error: unknown): Problem {
  const message = messageOf(error);
  if (error instanceof KernelwrightError)
    return {
      code: error.code,
      message,
      fix: error.fix,
      ...(error.faults && { faults: error.faults }),
    };
  if (error instanceof Error && 'syscall' in error) {
    const fix = 'Check that the path exists, that you may use it, and that the disk has room.';
    return { code: 'io-error', message, fix };
  }
  const fix = 'This is a fault in Kernelwright. Set KW_DEBUG=1 for a stack trace, and report it.';
  return { code: 'internal', message, fix };
}

/** Looks `name` up in `table`, or fails with the names that are there. */
export function pick<T>(
  table: Readonly<Record<string, T>>,
  name: string,
  what: string,
  code: ErrorCode = 'usage',
): T {
  if (Object.hasOwn(table, name)) return table[name]!;
  const names = Object.keys(table);
  const fix = names.length ? `Use one of: ${names.join(', ')}.` : 'There are none to choose from.';
  return fail(code, `Unknown ${what} "${name}".`, fix);
}
