import { fail, hasCode } from '../core/errors.ts';
import type { Target } from '../core/tiers.ts';
import type { Backend } from './backend.ts';
import type { Build, BuildRequest } from './compile/build.ts';
import { CpuBackend } from './cpu/backend.ts';
import { buildForHost } from './cpu/compiler.ts';
import { CudaBackend } from './cuda/backend.ts';
import { buildCubin } from './cuda/compiler.ts';
import { buildLauncher } from './cuda/host-code.ts';

export interface Opened {
  backend: Backend;
  /** Why the cpu device stands in, when no device was named and there is no GPU. */
  fallback: string | null;
}

/** The device that the user asked for, by a flag or by KW_DEVICE. */
export const namedDevice = (given?: string): string | undefined =>
  given ?? (process.env.KW_DEVICE || undefined);

export function gpuIndexOf(name: string): number {
  const match = /^cuda(?::(\d{1,4}))?$/.exec(name);
  return match
    ? Number(match[1] ?? 0)
    : fail('usage', `Unknown device "${name}".`, 'Use cuda, cuda:N or cpu.');
}

/** Opens `cuda`, `cuda:N` or `cpu`. With no name: KW_DEVICE, else the first GPU, else the cpu. */
export function openBackend(given?: string, tier?: string): Opened {
  const name = namedDevice(given);
  if (name === 'cpu') return { backend: new CpuBackend(tier), fallback: null };
  const index = gpuIndexOf(name ?? 'cuda');
  try {
    return { backend: new CudaBackend(index), fallback: null };
  } catch (error) {
    if (name !== undefined || !hasCode(error, 'no-driver', 'no-device')) throw error;
    return { backend: new CpuBackend(tier), fallback: error.message };
  }
}

/** Compiles into the cache as the target's device would, without opening it. */
export function buildFor(request: BuildRequest, target: Target, driverMajor?: number): Build {
  if (target.arch === 'cpu') return buildForHost(request, target.capability);
  return request.host
    ? buildLauncher(request, target.capability)
    : buildCubin(request, target.capability, driverMajor);
}
