import type { Dtype } from './dtypes.ts';
import type { Init, Knobs } from './operator.ts';

/** A tiled TMA descriptor. Dimensions run innermost first. */
export interface TensorMapSpec {
  tensor: string;
  /** Elements from the tensor's start. */
  offset?: number;
  /** Extents in elements. */
  dims: readonly number[];
  /** Distances in elements, for dimension 1 upward. Dense when omitted. */
  strides?: readonly number[];
  box: readonly number[];
  /** Swizzle width in bytes. */
  swizzle?: 0 | 32 | 64 | 128;
  /** How much L2 fetches around a miss, in bytes. Default 128. */
  l2Promotion?: 0 | 64 | 128 | 256;
}

/** A texture object over a tensor. With a `height`, a row must be a multiple of 32 bytes. */
export interface TextureSpec {
  tensor: string;
  /** In texels. Without a height it is for `tex1Dfetch`. */
  width: number;
  height?: number;
  /** The tensor's elements in each texel. Default 1. */
  channels?: 1 | 2 | 4;
  filter?: 'point' | 'linear';
  /** Default `clamp`. */
  address?: 'wrap' | 'clamp' | 'mirror' | 'border';
  normalizedCoordinates?: boolean;
  /** Gives integers as floats from 0 or -1 to 1. */
  normalizedValues?: boolean;
}

/**
 * A kernel argument: a tensor's name, a scalar, `null` for a null pointer or an unused map, `at(...)`,
 * `tensorMap(...)`, `texture(...)`, or an object with the fields of a struct passed by value.
 */
export type Argument =
  | string
  | number
  | bigint
  | boolean
  | null
  | { $at: { tensor: string; offset: number } }
  | { $tensorMap: TensorMapSpec }
  | { $texture: TextureSpec }
  | readonly Argument[]
  | { readonly [field: string]: Argument };

export interface Launch {
  /** The kernel as C++ names it, with namespaces and template arguments. */
  kernel: string;
  grid: readonly number[];
  block: readonly number[];
  args: readonly Argument[];
  /** Dynamic shared memory. */
  sharedBytes?: number;
  /** Blocks per cluster, where the kernel does not declare them itself. */
  cluster?: readonly number[];
  /** Tensors set to zero bytes before this launch. */
  clear?: readonly string[];
  /**
   * May start while the previous launch drains (programmatic dependent launch, sm_90 up). The kernel
   * must run `griddepcontrol.wait` before it touches memory. Benchmarks let a plan's first launch
   * overlap only where the peer's do: see docs/timing.md.
   */
  overlap?: boolean;
  /** Another file than the variant's, beside it. */
  source?: string;
  /** Further `-D` defines, for this launch alone. */
  defines?: Knobs;
}

export interface ScratchSpec {
  dtype: Dtype;
  shape: readonly number[];
  /** Zero when allocated; the kernels must leave it zero. For counters and flags. */
  zeroed?: boolean;
  /** What it holds before each run. Otherwise that is garbage. */
  init?: Init;
}

export interface Plan {
  launches: readonly Launch[];
  scratch: Readonly<Record<string, ScratchSpec>>;
}

/** What a plan function returns: the launches alone, or with the scratch space they need. */
export type PlanResult =
  readonly Launch[] | { launches: readonly Launch[]; scratch?: Plan['scratch'] };

/** A pointer to `offset` elements into a tensor. */
export const at = (tensor: string, offset: number): Argument => ({ $at: { tensor, offset } });

/** A TMA descriptor, for a `const __grid_constant__` 128-byte parameter. */
export const tensorMap = (spec: TensorMapSpec): Argument => ({ $tensorMap: spec });

/** A `cudaTextureObject_t`. */
export const texture = (spec: TextureSpec): Argument => ({ $texture: spec });

/** An argument with no parts of its own. */
export type Leaf =
  | { kind: 'scalar'; value: number | bigint | boolean }
  | { kind: 'null' }
  | { kind: 'pointer'; tensor: string; offset: number }
  | { kind: 'tensorMap'; map: TensorMapSpec }
  | { kind: 'texture'; map: TextureSpec };

/** Flattens an argument. `path` is C++ member access: empty, `.rows` or `.size[1]`. */
export function leavesOf(argument: Argument, path = ''): { path: string; leaf: Leaf }[] {
  const only = (leaf: Leaf) => [{ path, leaf }];
  if (argument === null) return only({ kind: 'null' });
  if (typeof argument === 'string') return only({ kind: 'pointer', tensor: argument, offset: 0 });
  if (typeof argument !== 'object') return only({ kind: 'scalar', value: argument });
  if (Array.isArray(argument)) return argument.flatMap((x, i) => leavesOf(x, `${path}[${i}]`));
  if ('$at' in argument) {
    return only({ kind: 'pointer', ...(argument.$at as { tensor: string; offset: number }) });
  }
  if ('$tensorMap' in argument) {
    return only({ kind: 'tensorMap', map: argument.$tensorMap as TensorMapSpec });
  }
  if ('$texture' in argument)
    return only({ kind: 'texture', map: argument.$texture as TextureSpec });
  return Object.entries(argument).flatMap(([field, x]) => leavesOf(x, `${path}.${field}`));
}

/** The tensors that a launch is given, each once, in argument order. */
export function tensorsOf(launch: Launch): string[] {
  const names = launch.args
    .flatMap((argument) => leavesOf(argument))
    .flatMap(({ leaf }) => {
      if (leaf.kind === 'pointer') return [leaf.tensor];
      return 'map' in leaf ? [leaf.map.tensor] : [];
    });
  return [...new Set([...names, ...(launch.clear ?? [])])];
}

export const xyz = (dims: readonly number[] = []): [number, number, number] => [
  dims[0] ?? 1,
  dims[1] ?? 1,
  dims[2] ?? 1,
];
