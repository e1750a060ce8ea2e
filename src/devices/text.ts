import type { DeviceInfo } from './backend.ts';

export function deviceLine(device: DeviceInfo): string {
  if (device.kind === 'cpu') return `the cpu device (${device.name})`;
  const mask =
    device.visibleDevices === null ? '' : `, CUDA_VISIBLE_DEVICES=${device.visibleDevices}`;
  return `${device.name} (${device.arch}, cuda:${device.logicalIndex} = GPU ${device.physicalIndex ?? '?'}${mask}, driver ${device.driver ?? '?'})`;
}
