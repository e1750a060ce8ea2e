/** Clocks, load and nvidia-smi's numbering. NVML is optional: without it these are null. */
import { lazy } from '../../core/collections.ts';
import { range } from '../../core/numbers.ts';
import type { Clocks } from '../backend.ts';
import { bindFunctions, receive, receiveText } from '../native.ts';
import { loadFirst } from './driver.ts';

const FUNCTIONS = {
  nvmlInit_v2: '',
  nvmlSystemGetDriverVersion: 'pu',
  nvmlDeviceGetCount_v2: 'p',
  nvmlDeviceGetHandleByIndex_v2: 'up',
  nvmlDeviceGetUUID: 'wpu',
  nvmlDeviceGetName: 'wpu',
  nvmlDeviceGetClockInfo: 'wip',
  nvmlDeviceGetCurrentClocksThrottleReasons: 'wp',
  nvmlDeviceGetPowerUsage: 'wp',
  nvmlDeviceGetEnforcedPowerLimit: 'wp',
  nvmlDeviceGetTotalEnergyConsumption: 'wp',
  nvmlDeviceGetTemperature: 'wip',
  nvmlDeviceGetMemoryInfo: 'wp',
  nvmlDeviceGetUtilizationRates: 'wp',
  nvmlDeviceGetMigMode: 'wpp',
};

const NAMES = ['libnvidia-ml.so.1', '/usr/lib/wsl/lib/libnvidia-ml.so.1', 'nvml.dll'];

/** By bit. Bit 0, "idle", is no throttle. */
const THROTTLE_REASONS = [
  '',
  'clock-setting',
  'power-cap',
  'hardware-slowdown',
  'sync-boost',
  'thermal',
  'hardware-thermal',
  'power-brake',
];

const nvml = lazy(() => {
  const library = loadFirst(NAMES);
  const api = library && bindFunctions(library, FUNCTIONS);
  return api?.nvmlInit_v2() === 0 ? api : undefined;
});

/** The call's output, or undefined where this card or driver does not offer it. */
function query(
  call: (api: NonNullable<ReturnType<typeof nvml>>, out: Buffer) => number,
): Buffer | undefined {
  const api = nvml();
  let status = -1;
  const out = receive((buffer) => {
    try {
      if (api) status = call(api, buffer);
    } catch {
      // An older NVML lacks the function.
    }
  }, 96);
  return status === 0 ? out : undefined;
}

const text = (out: Buffer | undefined) =>
  out ? receiveText((to) => out.copy(to), out.length) : null;

export const driverVersion = (): string | null =>
  text(query((api, out) => api.nvmlSystemGetDriverVersion(out, out.length)));

export interface PhysicalGpu {
  index: number;
  uuid: string | null;
  name: string | null;
  clocks(): Clocks | null;
  /** Used since the driver was loaded. */
  joules(): number | null;
  limitWatts(): number | null;
  load(): { usedBytes: number | null; busyPct: number | null; mig: boolean };
}

/** Every card in the machine, whatever CUDA_VISIBLE_DEVICES says. */
export const physicalGpus = lazy((): PhysicalGpu[] => {
  const count = query((api, out) => api.nvmlDeviceGetCount_v2(out))?.readUInt32LE() ?? 0;
  return range(count).flatMap((index) => {
    const card = query((api, out) =>
      api.nvmlDeviceGetHandleByIndex_v2(index, out),
    )?.readBigUInt64LE();
    if (card === undefined) return [];
    const clock = (kind: number) =>
      query((api, out) => api.nvmlDeviceGetClockInfo(card, kind, out))?.readUInt32LE();
    return {
      index,
      uuid: text(query((api, out) => api.nvmlDeviceGetUUID(card, out, out.length))),
      name: text(query((api, out) => api.nvmlDeviceGetName(card, out, out.length))),
      clocks() {
        const [smMhz, memoryMhz] = [clock(1), clock(2)];
        if (smMhz === undefined || memoryMhz === undefined) return null;
        const bits =
          query((api, out) =>
            api.nvmlDeviceGetCurrentClocksThrottleReasons(card, out),
          )?.readUInt32LE() ?? 0;
        const milliwatts = query((api, out) =>
          api.nvmlDeviceGetPowerUsage(card, out),
        )?.readUInt32LE();
        return {
          smMhz,
          memoryMhz,
          watts: milliwatts === undefined ? null : Math.round(milliwatts / 1000),
          celsius:
            query((api, out) => api.nvmlDeviceGetTemperature(card, 0, out))?.readUInt32LE() ?? null,
          throttle: THROTTLE_REASONS.filter((reason, bit) => reason && (bits >> bit) & 1),
        };
      },
      joules() {
        const millijoules = query((api, out) =>
          api.nvmlDeviceGetTotalEnergyConsumption(card, out),
        )?.readBigUInt64LE();
        return millijoules === undefined ? null : Number(millijoules) / 1000;
      },
      limitWatts: lazy(() => {
        const limit = query((api, out) => api.nvmlDeviceGetEnforcedPowerLimit(card, out));
        return limit ? limit.readUInt32LE() / 1000 : null;
      }),
      load() {
        const used = query((api, out) => api.nvmlDeviceGetMemoryInfo(card, out))?.readBigUInt64LE(
          16,
        );
        return {
          usedBytes: used === undefined ? null : Number(used),
          busyPct:
            query((api, out) => api.nvmlDeviceGetUtilizationRates(card, out))?.readUInt32LE() ??
            null,
          mig:
            query((api, out) =>
              api.nvmlDeviceGetMigMode(card, out, out.subarray(4)),
            )?.readUInt32LE() === 1,
        };
      },
    };
  });
});
