/** What to do about a timeline. Each cure has the most time that it could save. */
import { groupBy, maxBy } from '../../../core/collections.ts';
import { sum } from '../../../core/numbers.ts';
import { bareName, isLibraryKernel, shortName } from '../../../formats/kernel-names.ts';
import { clip, counted, microseconds } from '../../../formats/text.ts';
import type { Total } from '../../../formats/timeline/timeline.ts';
import type { Cure, RatedUse } from './schema.ts';

/** Where the capture came from, for commands that go on from it. */
export interface Origin {
  /** A trace with shapes. */
  file?: string;
  program?: string[];
}

const ELEMENTWISE =
  /elementwise|reduce_kernel|layer_?norm|softmax|CatArray|dropout|multi_tensor_apply/i;

const timeOf = (totals: Total[]) => sum(totals.map(({ us }) => us ?? 0));
const longest = (totals: Total[]) => maxBy(totals, ({ us }) => us ?? 0)!;

export const graphCure = (launches: number, us: number): Cure => ({
  kind: 'graph',
  evidence: `${microseconds(us)} go to issuing ${counted(launches, 'launch', 'launches')} one by one`,
  change:
    "Capture the step in a CUDA graph and replay it (torch.cuda.graph, or torch.compile with mode='reduce-overhead'). Fusing kernels, or a larger batch, helps too",
  mostGainUs: us,
  command: null,
});

export const synchronisationCure = (count: number, us: number, caller: string | null): Cure => ({
  kind: 'synchronisation',
  evidence: `the GPU drains after ${counted(count, 'wait')}${caller ? `, mostly in ${clip(caller, 90)}` : ''}`,
  change:
    'Remove the synchronisation: keep values on the GPU, and read them (.item(), .cpu(), print, cudaMemcpy) once in many steps',
  mostGainUs: us,
  command: null,
});

function hostChange(doing: string): string {
  if (/DataLoader|__next__/.test(doing))
    return 'Load data ahead: more DataLoader workers, with pin_memory=True';
  if (/Malloc|MemAlloc|HostAlloc|Free|aten::empty/.test(doing))
    return 'Allocate once and reuse the memory. If this is the first step, warm up before recording';
  if (/Module|Library|Lazy|compile|LaunchKernel/i.test(doing))
    return 'This is loading or compiling: warm up before recording';
  return "Shorten the host's work there, or do it while the GPU runs";
}

export const hostCure = (count: number, us: number, doing: string | null): Cure => ({
  kind: 'host-work',
  evidence: `the GPU waits through ${counted(count, 'long gap')}${doing ? `, mostly in ${clip(doing, 90)}` : ''}`,
  change: hostChange(doing ?? ''),
  mostGainUs: us,
  command: null,
});

export function copiesCure(copies: Total[], us: number): Cure {
  const { name, count } = longest(copies);
  const change = /DtoD|Device-to-Device|memset/i.test(name)
    ? 'Write results where they are needed, and work in place, so that nothing is copied or cleared'
    : /Unified/.test(name)
      ? 'Prefetch managed memory with cudaMemPrefetchAsync, and keep it on the GPU'
      : `Keep data on the GPU between kernels. Copy the rest ${/pinned/i.test(name) ? '' : 'from pinned memory, '}on a second stream, while kernels run`;
  return {
    kind: 'copies',
    evidence: `${clip(name, 60)} leads the copies, ${counted(count, 'time')}`,
    change,
    mostGainUs: us,
    command: null,
  };
}

function productCures(uses: RatedUse[], { file }: Origin): Cure[] {
  const rated = uses.filter(({ builtIn, mostGainUs }) => builtIn && mostGainUs);
  return [...groupBy(rated, ({ builtIn }) => builtIn!.operator)].map(([operator, group]) => {
    const [total, gain] = [
      sum(group.map((use) => use.totalUs)),
      sum(group.map((use) => use.mostGainUs!)),
    ];
    const isWide = maxBy(group, ({ totalUs }) => totalUs)!.dtype === 'f32';
    return {
      kind: 'product',
      evidence: `${operator === 'gemm' ? 'matrix products run' : 'attention runs'} at ${Math.round(100 - (100 * gain) / total)}% of the roofline`,
      change: `${isWide ? 'Use bf16 or TF32, which reach the tensor cores. ' : ''}Race Kernelwright's ${operator} on these shapes`,
      mostGainUs: gain,
      command: file ? ['bench', operator, '--shapes-from', file] : null,
    };
  });
}

export function kernelCures(kernels: Total[], uses: RatedUse[], origin: Origin): Cure[] {
  const small = kernels.filter(({ name }) => isLibraryKernel(name) && ELEMENTWISE.test(name));
  const own = longest(kernels.filter(({ name }) => !isLibraryKernel(name)));
  const pattern = own && bareName(own.name).replace(/\W.*/, '');
  const cures: (Cure | false)[] = [
    small.length > 1 && {
      kind: 'fusion',
      evidence: `${sum(small.map(({ count }) => count))} elementwise and reducing kernels each pass over memory`,
      change: 'Fuse them, with torch.compile or a kernel of your own',
      mostGainUs: timeOf(small),
      command: null,
    },
    Boolean(own?.us) && {
      kind: 'kernel',
      evidence: `${shortName(own.name)} is the largest kernel that is no library's`,
      change: origin.program ? 'Profile it' : `Profile the program with --kernel ${pattern}`,
      mostGainUs: own.us!,
      command: origin.program ? ['profile', '--kernel', pattern, '--', ...origin.program] : null,
    },
  ];
  return [...productCures(uses, origin), ...cures.filter((cure) => cure !== false)];
}
