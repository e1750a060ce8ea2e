import { readFileSync } from 'node:fs';
import { remember } from '../../core/collections.ts';
import type { Dtype } from '../../core/dtypes.ts';
import { fail } from '../../core/errors.ts';
import { ceilDiv, clamp, formatBytes, product, range } from '../../core/numbers.ts';
import { type Launch, type TensorMapSpec, xyz } from '../../core/plan.ts';
import type { Target } from '../../core/tiers.ts';
import type {
  Address,
  Backend,
  Clocks,
  DeviceInfo,
  Memory,
  Module,
  Recording,
} from '../backend.ts';
import type { Build, BuildRequest } from '../compile/build.ts';
import { addressOf, alignedBuffer, receive, receiveWord } from '../native.ts';
import { buildCubin, ptxBeside } from './compiler.ts';
import { describeGpu } from './describe.ts';
import { driver, driverError, hasEdgeData, majorOf, rawDriver } from './driver.ts';
import { buildLauncher } from './host-code.ts';
import { loadLauncher } from './launcher.ts';
import { physicalGpus } from './nvml.ts';
import { encodeTensorMap } from './tensor-map.ts';

const NON_BLOCKING_STREAM = 1;
const RELAXED_CAPTURE = 2;
const IPC_HANDLE_BYTES = 64;
const FUNCTION_ATTRIBUTE = { maxDynamicShared: 8, nonPortableCluster: 14 };
const LAUNCH_ATTRIBUTE = { cluster: 4, overlap: 6 };
/** sizeof(CUlaunchConfig) and sizeof(CUlaunchAttribute). */
const [CONFIG_BYTES, ATTRIBUTE_BYTES] = [56, 72];
/** Invalid value, out of resources, invalid cluster size: the plan's fault, and not a lasting one. */
const REFUSED_LAUNCH = [1, 701, 912];

/** The context that this thread has current, so that a launch need not ask the driver. */
let currentContext = 0n;

/** A CUlaunchConfig, followed by its attributes. */
function launchConfig(launch: Launch, stream: bigint, target: Target): Buffer {
  const attributes: number[][] = [];
  if (product(launch.cluster ?? []) > 1)
    attributes.push([LAUNCH_ATTRIBUTE.cluster, 0, ...xyz(launch.cluster)]);
  if (launch.overlap && target.capability >= 90) attributes.push([LAUNCH_ATTRIBUTE.overlap, 0, 1]);
  const config = alignedBuffer(CONFIG_BYTES + ATTRIBUTE_BYTES * attributes.length);
  const words = (at: number, values: number[]) => {
    for (const [i, value] of values.entries()) config.writeUInt32LE(value, at + 4 * i);
  };
  words(0, [...xyz(launch.grid), ...xyz(launch.block), launch.sharedBytes ?? 0]);
  config.writeBigUInt64LE(stream, 32);
  config.writeBigUInt64LE(BigInt(addressOf(config) + CONFIG_BYTES), 40);
  words(48, [attributes.length]);
  for (const [i, attribute] of attributes.entries())
    words(CONFIG_BYTES + ATTRIBUTE_BYTES * i, attribute);
  return config;
}

/** Whether every dependency in a graph is of the kind that lets launches overlap. */
function hasProgrammaticEdges(graph: bigint): boolean {
  if (!hasEdgeData()) return false;
  const [EDGE_BYTES, TYPE_AT, PROGRAMMATIC] = [8, 2, 1];
  const count = receive((out) => driver().cuGraphGetEdges_v2(graph, null, null, null, out));
  const edges = range(count.readUInt32LE());
  if (!edges.length) return false;
  const [from, to, data] = range(3).map(() => alignedBuffer(EDGE_BYTES * edges.length));
  driver().cuGraphGetEdges_v2(graph, from, to, data, count);
  return edges.every((edge) => data![EDGE_BYTES * edge + TYPE_AT] === PROGRAMMATIC);
}

/** A GPU, through the driver API: the primary context and one stream of its own. */
export class CudaBackend implements Backend {
  readonly info: DeviceInfo;
  readonly target: Target;
  readonly stream: bigint;
  /** Whether work is being captured into a graph. */
  capturing = false;
  readonly #context: bigint;
  readonly #launchers = new Map<string, Module>();
  readonly #modules = new Map<string, Module & { handle: bigint }>();

  constructor(logicalIndex: number) {
    const { handle, info, target } = describeGpu(logicalIndex);
    this.info = info;
    this.target = target;
    this.#context = receiveWord((out) => driver().cuDevicePrimaryCtxRetain(out, handle));
    this.stream = receiveWord((out) => this.cu.cuStreamCreate(out, NON_BLOCKING_STREAM));
  }

  /** The driver, with this device's context current. */
  get cu() {
    if (currentContext !== this.#context) {
      driver().cuCtxSetCurrent(this.#context);
      currentContext = this.#context;
    }
    return driver();
  }

  /** For clean-up, which must not throw: after a kernel fault every call fails. */
  #release(name: keyof ReturnType<typeof rawDriver>, handle: bigint | number): void {
    rawDriver().cuCtxSetCurrent(this.#context);
    currentContext = this.#context;
    rawDriver()[name](handle);
  }

  get driverMajor(): number {
    return majorOf(this.info.cudaVersion)!;
  }

  get torchName(): string {
    return `cuda:${this.info.logicalIndex}`;
  }

  strideLoop(items: number): Pick<Launch, 'grid' | 'block'> {
    return { grid: [clamp(ceilDiv(items, 256), 1, 8 * this.target.smCount)], block: [256] };
  }

  allocate(bytes: number): Memory {
    const { cu } = this;
    if (bytes > 1 << 26 && bytes > this.freeBytes()) {
      const message = `${this.info.name} has ${formatBytes(this.freeBytes())} free, and a buffer of ${formatBytes(bytes)} is needed.`;
      fail('out-of-memory', message, driverError('cuMemAlloc', 2).fix);
    }
    const address = Number(receiveWord((out) => cu.cuMemAlloc_v2(out, Math.max(bytes, 1))));
    return { address, bytes, [Symbol.dispose]: () => this.#release('cuMemFree_v2', address) };
  }

  share(address: Address): { handle: string; offset: number } {
    const { cu } = this;
    const base = Number(receiveWord((out) => cu.cuMemGetAddressRange_v2(out, null, address)));
    const handle = receive((out) => cu.cuIpcGetMemHandle(out, base), IPC_HANDLE_BYTES);
    return { handle: handle.toString('hex'), offset: address - base };
  }

  write(to: Address, bytes: Uint8Array): void {
    this.cu.cuMemcpyHtoDAsync_v2(to, bytes, bytes.length, this.stream);
    this.synchronize();
  }

  read(from: Address, bytes: number): Uint8Array {
    const data = new Uint8Array(new ArrayBuffer(bytes));
    this.cu.cuMemcpyDtoHAsync_v2(data, from, bytes, this.stream);
    this.synchronize();
    return data;
  }

  copy(to: Address, from: Address, bytes: number): void {
    this.cu.cuMemcpyDtoDAsync_v2(to, from, bytes, this.stream);
  }

  fill(to: Address, pattern: number, bytes: number): void {
    if (bytes >= 2) this.cu.cuMemsetD16Async(to, pattern, Math.floor(bytes / 2), this.stream);
    if (bytes % 2) this.cu.cuMemsetD8Async(to + bytes - 1, pattern & 255, 1, this.stream);
  }

  load(request: BuildRequest): Module {
    if (request.host) {
      const library = buildLauncher(request, this.target.capability);
      return remember(this.#launchers, library.key, () => loadLauncher(this, library));
    }
    const build = buildCubin(request, this.target.capability, this.driverMajor);
    return remember(this.#modules, build.key, () => this.#loadBuild(build));
  }

  #loadBuild(build: Build): Module & { handle: bigint } {
    if (Number(/(\d+)\./.exec(build.compiler)?.[1]) > this.driverMajor) {
      const message = `The driver supports CUDA ${this.info.cudaVersion}, which is too old for code from ${build.compiler}.`;
      fail(
        'no-compiler',
        message,
        `Upgrade the driver, or point KW_CUDA_HOME at a CUDA ${this.driverMajor} toolkit.`,
      );
    }
    // Acting as an older tier, the GPU takes that one's PTX.
    const image =
      this.target.arch === this.info.arch
        ? readFileSync(build.binary)
        : Buffer.from(`${readFileSync(ptxBeside(build.binary))}\0`);
    const handle = receiveWord((out) => this.cu.cuModuleLoadData(out, image));
    return {
      handle,
      build,
      launcher: (index, launch, table) => this.#launcher(handle, build, index, launch, table),
    };
  }

  #launcher(
    module: bigint,
    build: Build,
    index: number,
    launch: Launch,
    table: Uint8Array,
  ): () => void {
    const { cu, target } = this;
    const { symbol, resources } = build.kernels[index]!;
    const kernel = receiveWord((out) => cu.cuModuleGetFunction(out, module, symbol));
    const room = target.sharedBytesPerBlock - (resources?.staticSharedBytes ?? 0);
    if (launch.sharedBytes)
      rawDriver().cuFuncSetAttribute(kernel, FUNCTION_ATTRIBUTE.maxDynamicShared, room);
    if (product(launch.cluster ?? []) > 8)
      cu.cuFuncSetAttribute(kernel, FUNCTION_ATTRIBUTE.nonPortableCluster, 1);
    const config = launchConfig(launch, this.stream, target);
    // The closure holds both buffers, which keeps the memory behind these addresses alive.
    const held = { config, table, configAt: addressOf(config), tableAt: addressOf(table) };
    const api = rawDriver();
    return () => {
      if (currentContext !== this.#context) void this.cu;
      const status = api.cuLaunchKernelEx(held.configAt, kernel, held.tableAt, 0);
      if (status === 0) return;
      const error = driverError('cuLaunchKernelEx', status);
      if (!REFUSED_LAUNCH.includes(status)) throw error;
      const asked = `${product(launch.block)} threads of ${resources?.registers} registers and ${launch.sharedBytes ?? 0} bytes of dynamic shared memory`;
      const fix =
        'Keep the block within __launch_bounds__ and 65536 registers, and the grid a multiple of the cluster.';
      const message = `The driver refuses to launch ${launch.kernel} with ${asked}. ${error.message}`;
      fail('kernel-fault', message, fix, [
        { kind: 'launch', kernel: launch.kernel, message: `${message} ${fix}` },
      ]);
    };
  }

  tensorMapper(map: TensorMapSpec, dtype: Dtype, slot: number): (base: Address) => void {
    const { dataType, dims, strideBytes, box, swizzle, l2Promotion } = encodeTensorMap(map, dtype);
    const extents = BigUint64Array.from(dims, BigInt);
    const strides = BigUint64Array.from([...strideBytes, 0], BigInt);
    const [boxes, steps] = [Uint32Array.from(box), Uint32Array.from(box, () => 1)];
    const rank = dims.length;
    return (base) =>
      this.cu.cuTensorMapEncodeTiled(
        slot,
        dataType,
        rank,
        base,
        extents,
        strides,
        boxes,
        steps,
        0,
        swizzle,
        l2Promotion,
        0,
      );
  }

  createTexture(resource: Uint8Array, sampling: Uint8Array): bigint {
    return receiveWord((out) => this.cu.cuTexObjectCreate(out, resource, sampling, 0));
  }

  #capture(enqueue: () => void): Omit<Recording, 'time'> {
    const { stream } = this;
    const captured = alignedBuffer(8);
    this.cu.cuStreamBeginCapture_v2(stream, RELAXED_CAPTURE);
    this.capturing = true;
    try {
      enqueue();
    } catch (error) {
      rawDriver().cuStreamEndCapture(stream, captured);
      throw error;
    } finally {
      this.capturing = false;
    }
    this.cu.cuStreamEndCapture(stream, captured);
    const graph = receiveWord((out) =>
      this.cu.cuGraphInstantiateWithFlags(out, captured.readBigUInt64LE(), 0),
    );
    const overlaps = hasProgrammaticEdges(captured.readBigUInt64LE());
    this.cu.cuGraphDestroy(captured.readBigUInt64LE());
    return {
      overlaps,
      replay: () => this.cu.cuGraphLaunch(graph, stream),
      [Symbol.dispose]: () => this.#release('cuGraphExecDestroy', graph),
    };
  }

  record(enqueue: () => void, direct = false): Recording {
    const work = direct
      ? { overlaps: false, replay: enqueue, [Symbol.dispose]() {} }
      : this.#capture(enqueue);
    const [start, stop] = [0, 1].map(() => receiveWord((out) => this.cu.cuEventCreate(out, 0)));
    return {
      ...work,
      time: (replays = 1, meanwhile = () => {}, before = () => {}) => {
        const { cu, stream } = this;
        for (let i = 0; i < replays; i++) {
          before(i);
          if (i === 0) cu.cuEventRecord(start, stream);
          work.replay();
        }
        cu.cuEventRecord(stop, stream);
        meanwhile();
        this.synchronize();
        return 1000 * receive((out) => cu.cuEventElapsedTime(out, start, stop)).readFloatLE();
      },
      [Symbol.dispose]: () => {
        work[Symbol.dispose]();
        for (const event of [start, stop]) this.#release('cuEventDestroy_v2', event!);
      },
    };
  }

  synchronize(): void {
    this.cu.cuStreamSynchronize(this.stream);
  }

  freeBytes(): number {
    return Number(
      receive((out) => this.cu.cuMemGetInfo_v2(out, out.subarray(8)), 16).readBigUInt64LE(),
    );
  }

  get #card() {
    return physicalGpus().find(({ uuid }) => uuid === this.info.uuid);
  }

  clocks(): Clocks | null {
    return this.#card?.clocks() ?? null;
  }

  joules(): number | null {
    return this.#card?.joules() ?? null;
  }

  get limitWatts(): number | null {
    return this.#card?.limitWatts() ?? null;
  }

  inReverse(work: () => void): void {
    work();
  }

  profiled(work: () => void): void {
    this.cu.cuProfilerStart();
    work();
    this.cu.cuProfilerStop();
  }

  unpinCache(): void {
    void this.cu;
    rawDriver().cuCtxResetPersistingL2Cache();
  }

  /** The primary context stays: making it again costs most of a second. */
  [Symbol.dispose](): void {
    this.#release('cuStreamSynchronize', this.stream);
    for (const { handle } of this.#modules.values()) this.#release('cuModuleUnload', handle);
    this.#release('cuStreamDestroy_v2', this.stream);
  }
}
