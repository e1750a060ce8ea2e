/** From a survey of the driver to diagnoses. It calls nothing native. */
import { realpathSync } from 'node:fs';
import { dirname } from 'node:path';
import { formatBytes } from '../../core/numbers.ts';
import { isFolder } from '../../system/files.ts';
import { pathList } from '../../system/programs.ts';
import { type Check, failed, found } from './checks.ts';
import type { Card, DriverSurvey } from './jobs.ts';

export interface Gpu extends Omit<Card, 'physicalIndex'> {
  /** As in `cuda:N`; null where the mask hides it. */
  logicalIndex: number | null;
  /** As in nvidia-smi; null where NVML does not know it. */
  physicalIndex: number | null;
  arch: string | null;
  tier: string | null;
  memoryBytes: number | null;
}

/** The driver keeps several hundred megabytes of an idle card for itself. */
const [IDLE_BYTES, IDLE_PCT] = [1.5e9, 5];

export const isBusy = ({ usedBytes, busyPct }: Gpu): boolean =>
  (usedBytes ?? 0) > IDLE_BYTES || (busyPct ?? 0) > IDLE_PCT;

/** CUDA's cards and NVML's, joined by UUID: the visible ones first. */
export function gpusOf({ visible, cards }: DriverSurvey): Gpu[] {
  const unknown = { usedBytes: null, busyPct: null, mig: false, throttle: [] };
  const shown = visible.map(
    ({ logicalIndex, physicalIndex, uuid, name, arch, tier, memoryBytes }) => ({
      ...unknown,
      // A MIG slice has a UUID of its own, and says what it is in its name.
      mig: /\bMIG\b/.test(name),
      ...cards.find((card) => card.uuid === uuid),
      ...{ logicalIndex, physicalIndex, uuid, name, arch, tier, memoryBytes },
    }),
  );
  const hidden = cards.filter((card) => !visible.some(({ uuid }) => uuid === card.uuid));
  return [
    ...shown,
    ...hidden.map((card) => ({
      ...card,
      logicalIndex: null,
      arch: null,
      tier: null,
      memoryBytes: null,
    })),
  ];
}

function variableBehind(path: string | null): string | undefined {
  if (!path) return undefined;
  if (/libcuda\.so/.test(process.env.LD_PRELOAD ?? '')) return 'LD_PRELOAD';
  const leadsThere = (folder: string) => isFolder(folder) && realpathSync(folder) === dirname(path);
  return pathList('LD_LIBRARY_PATH').some(leadsThere) ? 'LD_LIBRARY_PATH' : undefined;
}

/** `required` says that the user asked for a GPU, so that having no driver is a failure. */
export function driverCheck(
  { path, version, cudaVersion, problem }: DriverSurvey,
  required: boolean,
): Check {
  const variable = variableBehind(path);
  if (problem && (/stub/.test(problem.message) || /[\\/]stubs[\\/]/.test(path ?? ''))) {
    const message = `A toolkit's stub stands in for the driver${variable ? `, because of ${variable}` : ''}.`;
    const fix = variable
      ? `Take ${dirname(path!)} out of ${variable}.`
      : 'Take the stubs folder out of LD_LIBRARY_PATH and /etc/ld.so.conf.d.';
    return found('driver', 'fail', message, { fix, path });
  }
  if (problem && problem.code !== 'no-device') {
    const absent = problem.message.startsWith('No NVIDIA driver') && !version;
    const wsl =
      process.env.WSL_DISTRO_NAME &&
      "Install NVIDIA's driver in Windows, not in WSL: it appears as /usr/lib/wsl/lib/libcuda.so.1.";
    return found('driver', absent && !required ? 'warn' : 'fail', problem.message, {
      fix: (absent && wsl) || problem.fix,
      path,
    });
  }
  const message = [
    version ?? 'version unknown',
    cudaVersion && `for CUDA up to ${cudaVersion}`,
    variable && `found through ${variable}`,
  ];
  return found('driver', 'ok', message.filter(Boolean).join(', '), { path, version });
}

const nameOf = ({ logicalIndex }: Gpu) => `cuda:${logicalIndex}`;

export function gpuChecks({ problem }: DriverSurvey, gpus: Gpu[]): Check[] {
  if (problem?.code === 'no-device') {
    const there = gpus.length ? ` The machine has ${gpus.length}.` : '';
    return [failed('gpus', { ...problem, message: problem.message + there })];
  }
  const visible = gpus.filter(({ logicalIndex }) => logicalIndex !== null);
  if (!visible.length) return [found('gpus', 'skip', 'There is no working driver.')];
  const mask = process.env.CUDA_VISIBLE_DEVICES;
  const pairs = visible
    .map((gpu) => `${nameOf(gpu)} is nvidia-smi's GPU ${gpu.physicalIndex ?? '?'}`)
    .join(', ');
  const unmatched = visible.some(({ physicalIndex }) => physicalIndex === null);
  const reordered =
    mask === undefined && visible.some((gpu) => gpu.logicalIndex !== gpu.physicalIndex);
  const mappingFix = unmatched
    ? "NVML does not know every card, so load and clocks are unknown. Install the driver's libnvidia-ml."
    : 'Name cards by UUID in CUDA_VISIBLE_DEVICES, or set CUDA_DEVICE_ORDER=PCI_BUS_ID.';
  const condition = (
    id: string,
    fine: string,
    fix: string,
    describe: (gpu: Gpu) => string | false,
  ) => {
    const texts = visible.map(describe).filter(Boolean);
    if (texts.length) return found(id, 'warn', `${texts.join('; ')}.`, { fix });
    return unmatched ? found(id, 'skip', 'NVML does not say.') : found(id, 'ok', fine);
  };
  return [
    found('gpus', 'ok', `${visible.length} visible`),
    found(
      'mapping',
      unmatched || reordered ? 'warn' : 'ok',
      `${pairs}; CUDA_VISIBLE_DEVICES is ${mask === undefined ? 'unset' : `"${mask}"`}`,
      {
        fix: unmatched || reordered ? mappingFix : null,
      },
    ),
    condition(
      'load',
      'no other program is using a visible GPU',
      'Time on an idle card: --device cuda:N.',
      (gpu) =>
        isBusy(gpu) &&
        `Others keep ${nameOf(gpu)} ${gpu.busyPct ?? '?'}% busy, and hold ${formatBytes(gpu.usedBytes ?? 0)}`,
    ),
    condition(
      'throttling',
      'none',
      'Check cooling and the power limit. Only ratios from one run compare.',
      (gpu) =>
        gpu.throttle.length > 0 && `${nameOf(gpu)} is held back by ${gpu.throttle.join(', ')}`,
    ),
    condition(
      'mig',
      'off',
      "A slice is no tier: tune on it, and do not compare its times with a whole card's.",
      (gpu) => gpu.mig && `${nameOf(gpu)} is partitioned by MIG`,
    ),
  ];
}
