/** Finds CUDA's libraries, headers and programs: in toolkits, conda environments and pip wheels. */
import { readFileSync, realpathSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { lazy, unique } from '../../core/collections.ts';
import { isFile, isFolder, listFolder } from '../../system/files.ts';
import { findProgram, pathList, programFile, WINDOWS } from '../../system/programs.ts';

const TARGET = `targets/${process.arch === 'arm64' ? 'sbsa' : 'x86_64'}-linux`;

/** Subfolders whose names match, newest version first. */
function subfolders(folder: string, pattern = /./): string[] {
  return listFolder(folder)
    .filter((name) => pattern.test(name))
    .sort((a, b) => b.localeCompare(a, 'en', { numeric: true }))
    .map((name) => join(folder, name));
}

function wheelRoots(): string[] {
  const python = findProgram('python3') ?? findProgram('python');
  const { VIRTUAL_ENV, CONDA_PREFIX } = process.env;
  return [VIRTUAL_ENV, CONDA_PREFIX, python && dirname(dirname(python)), join(homedir(), '.local')]
    .filter((prefix) => prefix !== undefined)
    .flatMap((prefix) => [join(prefix, 'Lib'), ...subfolders(join(prefix, 'lib'), /^python3/)])
    .flatMap((lib) => ['site-packages', 'dist-packages'].map((name) => join(lib, name, 'nvidia')))
    .flatMap((nvidia) => subfolders(nvidia));
}

const programsOf = (maker: string) => (WINDOWS ? join(process.env.ProgramFiles ?? '', maker) : '');

/** Where CUDA may be installed, in order of preference. KW_CUDA_HOME replaces the whole list. */
export const toolkitRoots = lazy((): string[] => {
  const { KW_CUDA_HOME, CUDA_HOME, CUDA_PATH, CONDA_PREFIX } = process.env;
  if (KW_CUDA_HOME) return pathList('KW_CUDA_HOME');
  const nvcc = findProgram('nvcc');
  const roots = [
    CUDA_HOME,
    CUDA_PATH,
    CONDA_PREFIX && join(CONDA_PREFIX, WINDOWS ? 'Library' : ''),
    nvcc && dirname(dirname(realpathSync(nvcc))),
    ...subfolders(programsOf('NVIDIA GPU Computing Toolkit/CUDA'), /^v\d/),
    '/usr/local/cuda',
    ...subfolders('/usr/local', /^cuda-\d/),
    '/opt/cuda',
    ...subfolders('/opt', /^cuda-\d/),
    ...pathList('LD_LIBRARY_PATH').map(dirname),
    ...wheelRoots(),
    '/usr',
  ];
  return unique(roots.filter((root): root is string => Boolean(root) && isFolder(root!)));
});

export interface FoundLibrary {
  path: string;
  major: number;
  root: string;
}

const LIBRARY_FOLDERS = WINDOWS
  ? ['bin/x64', 'bin', 'bin/x86_64', 'extras/CUPTI/lib64']
  : [
      `${TARGET}/lib`,
      'lib64',
      'lib',
      'extras/CUPTI/lib64',
      'lib/x86_64-linux-gnu',
      'lib/aarch64-linux-gnu',
    ];

/** Every copy of a library such as `nvrtc`, of CUDA 12 or later. Stubs are never looked at. */
export function findLibraries(name: string): FoundLibrary[] {
  const pattern = WINDOWS
    ? new RegExp(`^${name}64_(\\d\\d)(0_0)?\\.dll$`)
    : new RegExp(`^lib${name}\\.so\\.(\\d\\d)$`);
  return toolkitRoots().flatMap((root) =>
    LIBRARY_FOLDERS.flatMap((folder) => subfolders(join(root, folder), pattern))
      .filter(isFile)
      .map((path) => ({ path, root, major: Number(pattern.exec(path.split(/[\\/]/).at(-1)!)![1]) }))
      .filter(({ major }) => major >= 12),
  );
}

/** The first copy that a driver of CUDA `driverMajor` can run, else the first of all. */
export function findLibrary(
  name: string,
  driverMajor = Number.POSITIVE_INFINITY,
): FoundLibrary | undefined {
  const copies = findLibraries(name);
  return copies.find(({ major }) => major <= driverMajor) ?? copies[0];
}

/** The folders that hold `header`, those under `preferredRoot` first. */
export function findHeaderFolders(header: string, preferredRoot?: string): string[] {
  return unique([...(preferredRoot ? [preferredRoot] : []), ...toolkitRoots()])
    .flatMap((root) =>
      [`${TARGET}/include`, 'include', 'extras/CUPTI/include'].map((folder) => join(root, folder)),
    )
    .filter((folder) => isFile(join(folder, header)));
}

/** The toolkit's include folders, of the same major version as NVRTC. Empty if there are none. */
export function headersFor(nvrtc: FoundLibrary): string[] {
  const folder = findHeaderFolders('cuda_fp16.h', nvrtc.root).find((candidate) => {
    const versioned = join(candidate, 'cuda_runtime_api.h');
    const text = isFile(versioned) ? readFileSync(versioned, 'utf8') : '';
    return (
      Math.floor(Number(/define\s+CUDART_VERSION\s+(\d+)/.exec(text)?.[1]) / 1000) === nvrtc.major
    );
  });
  return folder ? [folder, join(folder, 'cccl')].filter(isFolder) : [];
}

/** On Windows, what is on PATH is often a batch file. The program that it starts lies in one of these beside it. */
const behindBatchFile = (name: string, folder: string): string[] =>
  WINDOWS ? [...subfolders(join(folder, 'target'), /^windows/), join(folder, '..', name)] : [];

/** Finds nvcc, ncu and the like. `KW_NCU`, `KW_COMPUTE_SANITIZER`, ... name one outright. */
export function findTool(name: string): string | undefined {
  const named = process.env[`KW_${name.toUpperCase().replaceAll('-', '_')}`];
  const { KW_CUDA_HOME } = process.env;
  const installed = toolkitRoots().flatMap((root) => [join(root, 'bin'), join(root, name)]);
  const anywhere = () => [
    ...pathList('PATH'),
    ...installed,
    ...subfolders('/opt/nvidia/nsight-compute'),
    ...subfolders(programsOf('NVIDIA Corporation'), /^Nsight Compute/),
  ];
  if (named && !/\.bat$/i.test(named)) return findProgram(named);
  return (named ? [dirname(named)] : KW_CUDA_HOME ? installed : anywhere())
    .flatMap((folder) => [folder, ...behindBatchFile(name, folder)])
    .map((folder) => join(folder, programFile(name)))
    .find(isFile);
}
