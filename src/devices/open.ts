import { fail, hasCode } from '../core/errors.ts';
import type { Backend } from './backend.ts';
import { CpuBackend } from './cpu/backend.ts';
import { CudaBackend } from './cuda/backend.ts';

export interface Opened {
  backend: Backend;
  /** Why the cpu device stands in, when no device was named and there is no GPU. */
  fallback: string | null;
}

export function gpuIndexOf(name: string): number {
  const match = /^cuda(?::(\d{1,4}))?$/.exec(name);
  return match
    ? Number(match[1] ?? 0)
    : fail('usage', `Unknown device "${name}".`, 'Use cuda, cuda:N or cpu.');
}

/** Opens `cuda`, `cuda:N` or `cpu`. With no name: KW_DEVICE, else the first GPU, else the cpu. */
export function openBackend(name = process.env.KW_DEVICE || undefined): Opened {
  if (name === 'cpu') return { backend: new CpuBackend(), fallback: null };
  const index = gpuIndexOf(name ?? 'cuda');
  try {
    return { backend: new CudaBackend(index), fallback: null };
  } catch (error) {
    if (name !== undefined || !hasCode(error, 'no-driver', 'no-device')) throw error;
    return { backend: new CpuBackend(), fallback: error.message };
  }
}
