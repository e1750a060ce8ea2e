/** What each kind of device can do. Callers ask this, and never which kind a device is. */

export interface Capabilities {
  /** Whether its times are a GPU's: they have a roofline, and may enter specs and comparisons. */
  gpuTimes: boolean;
  /** Whether NVIDIA's own software works on it: cuBLAS, Nsight Compute, compute-sanitizer. */
  vendorTools: boolean;
  /** Whether it can judge and count every access of a kernel. */
  seesAccesses: boolean;
  /** Whether it takes on the limits of any tier that is asked for. */
  emulatesTiers: boolean;
  /** Whether it runs threads in a set order, which can be reversed. */
  orderedThreads: boolean;
  /** The default limit for one kernel run. */
  timeoutSeconds: number;
}

const CAPABILITIES = {
  cuda: {
    gpuTimes: true,
    vendorTools: true,
    seesAccesses: false,
    emulatesTiers: false,
    orderedThreads: false,
    timeoutSeconds: 10,
  },
  cpu: {
    gpuTimes: false,
    vendorTools: false,
    seesAccesses: true,
    emulatesTiers: true,
    orderedThreads: true,
    timeoutSeconds: 60,
  },
} satisfies Record<string, Capabilities>;

/** Takes a device, a stored record of one, or a target. */
export const capabilitiesOf = (device: { arch: string } | { kind: string }): Capabilities =>
  CAPABILITIES[('kind' in device ? device.kind : device.arch) === 'cpu' ? 'cpu' : 'cuda'];

/** What results are filed under. The host's processor does not matter, since its times say nothing. */
export const deviceTitle = (
  device: Parameters<typeof capabilitiesOf>[0] & { name: string },
): string => (capabilitiesOf(device).gpuTimes ? device.name : 'the cpu device');
