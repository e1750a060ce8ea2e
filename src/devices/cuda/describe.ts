import { fail } from '../../core/errors.ts';
import { type Target, tierNamed, tierOfGpu } from '../../core/tiers.ts';
import type { DeviceInfo } from '../backend.ts';
import { receive, receiveInt, receiveText, receiveWord } from '../native.ts';
import { countDevices, driver, driverCudaVersion } from './driver.ts';
import { driverVersion, physicalGpus } from './nvml.ts';

const ATTRIBUTES = {
  smKhz: 13,
  smCount: 16,
  integrated: 18,
  memoryKhz: 36,
  busBits: 37,
  l2Bytes: 38,
  maxThreadsPerSm: 39,
  major: 75,
  minor: 76,
  sharedBytesPerSm: 81,
  sharedBytesPerBlock: 97,
  maxBlocksPerSm: 106,
};

/** With KW_AS_TIER, a GPU runs an older tier's plans and PTX, which checks them where that card is not to hand. */
function actingAs(own: Target): Target {
  const name = process.env.KW_AS_TIER;
  if (!name) return own;
  const { target } = tierNamed(name);
  if (
    target.capability > own.capability ||
    target.capability >= 90 ||
    target.sharedBytesPerBlock > own.sharedBytesPerBlock
  )
    fail(
      'no-device',
      `A GPU of ${own.arch} cannot act as the ${name}.`,
      'Set KW_AS_TIER to an older tier, before sm_90.',
    );
  return { ...target, smCount: own.smCount, tier: null };
}

/** Reads a GPU's facts, without making a context. CUDA and NVML number cards differently: they are joined by UUID. */
export function describeGpu(logicalIndex: number): {
  handle: number;
  info: DeviceInfo;
  target: Target;
} {
  const count = countDevices();
  if (logicalIndex >= count) {
    const fix = count
      ? `Use cuda:0 to cuda:${count - 1}.`
      : 'Check nvidia-smi and CUDA_VISIBLE_DEVICES.';
    fail('no-device', `There is no cuda:${logicalIndex}: the driver shows ${count} GPU(s).`, fix);
  }
  const cu = driver();
  const handle = receiveInt((out) => cu.cuDeviceGet(out, logicalIndex));
  const get = (key: keyof typeof ATTRIBUTES) =>
    receiveInt((out) => cu.cuDeviceGetAttribute(out, ATTRIBUTES[key], handle));
  const name = receiveText((out) => cu.cuDeviceGetName(out, out.length, handle), 256);
  const hex = receive((out) => cu.cuDeviceGetUuid_v2(out, handle), 16).toString('hex');
  const uuid = `GPU-${hex.replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-')}`;
  const capability = 10 * get('major') + get('minor');
  const memoryBytes = Number(receiveWord((out) => cu.cuDeviceTotalMem_v2(out, handle)));
  const own: Target = {
    arch: `sm_${capability}`,
    capability,
    smCount: get('smCount'),
    maxThreadsPerSm: get('maxThreadsPerSm'),
    maxBlocksPerSm: get('maxBlocksPerSm'),
    sharedBytesPerSm: get('sharedBytesPerSm'),
    sharedBytesPerBlock: get('sharedBytesPerBlock'),
    l2Bytes: get('l2Bytes'),
    tier: tierOfGpu(name, get('smCount'), memoryBytes),
  };
  const target = actingAs(own);
  const info: DeviceInfo = {
    kind: 'cuda',
    name,
    arch: own.arch,
    tier: target.tier,
    smCount: target.smCount,
    memoryBytes,
    logicalIndex,
    physicalIndex: physicalGpus().find((gpu) => gpu.uuid === uuid)?.index ?? null,
    uuid,
    visibleDevices: process.env.CUDA_VISIBLE_DEVICES ?? null,
    driver: driverVersion(),
    cudaVersion: driverCudaVersion(),
    // A Jetson gives its GPU's clock for its memory's.
    peakGbPerS: get('integrated')
      ? null
      : Math.round((2 * get('memoryKhz') * (get('busBits') / 8)) / 1e6) || null,
    maxSmMhz: Math.round(get('smKhz') / 1000) || null,
  };
  return { handle, info, target };
}
