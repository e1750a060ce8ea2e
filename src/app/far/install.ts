/** Puts Node, the dependencies and the product on the far machine. Each part is named by a hash, and sent once. */
import { spawn } from 'node:child_process';
import { copyFileSync, mkdirSync, readdirSync, realpathSync, statSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { lazy } from '../../core/collections.ts';
import { fail } from '../../core/errors.ts';
import type { Context } from '../../runtime/command.ts';
import { isFile, isFolder, readText, sha256, tempFolder } from '../../system/files.ts';
import { isInside, packageFile } from '../../system/paths.ts';
import { lastLines, requireProgram } from '../../system/programs.ts';
import { MARK, stampOf } from './protocol.ts';
import { connect, failLost } from './ssh.ts';

const PRODUCT = ['dist', 'src', 'specs', 'docs', 'examples', 'schemas'];
const MACHINES: Record<string, string> = { x64: 'x86_64', arm64: 'aarch64' };

const manifestOf = (folder: string) => JSON.parse(readText(join(folder, 'package.json')));

/** The packages that the product needs to run, by name, found as Node would. One inside another goes with that. */
function dependencies(): Map<string, string> {
  const [found, seen] = [new Map<string, string>(), new Set<string>()];
  const locate = (from: string, name: string): string | undefined => {
    const folder = join(from, 'node_modules', name);
    return isFolder(folder)
      ? realpathSync(folder)
      : from === dirname(from)
        ? undefined
        : locate(dirname(from), name);
  };
  const visit = (from: string) => {
    const { dependencies: needed, optionalDependencies } = manifestOf(from);
    for (const name of Object.keys({ ...needed, ...optionalDependencies })) {
      const folder = locate(from, name);
      if (!folder || seen.size === seen.add(folder).size) continue;
      if (![...found.values()].some((outer) => isInside(outer, folder))) found.set(name, folder);
      visit(folder);
    }
  };
  visit(realpathSync(packageFile()));
  return found;
}

/** The far folders, as words for sh. The product lies within the runtime, so that it finds the dependencies. */
const folders = lazy(() => {
  const hash = (...facts: unknown[]) => sha256(JSON.stringify(facts)).slice(0, 16);
  const stamps = PRODUCT.flatMap((part) =>
    readdirSync(packageFile(part), { recursive: true }).map((name) => [
      name,
      stampOf(statSync(packageFile(part, String(name)))),
    ]),
  );
  const runtime = `"\${XDG_CACHE_HOME:-$HOME/.cache}"/kernelwright/far/${hash(process.version, process.platform, process.arch, manifestOf(packageFile()).dependencies)}`;
  return { runtime, product: `${runtime}/${hash(stamps)}` };
});

/** Starts the agent, or says which part it lacks, and on what kind of machine. */
export function startScript(): string {
  const { runtime, product } = folders();
  const lacks = (part: string) =>
    `printf "${MARK}{\\"lacks\\":\\"${part} %s\\"}\\n" "$(uname -sm)"`;
  return `if [ ! -d ${runtime} ]; then ${lacks('runtime')}; elif [ ! -d ${product} ]; then ${lacks('product')}; else exec ${runtime}/node ${product}/dist/app/far/agent.js; fi`;
}

/** Unpacks `contents` as `folder`. `prepare` runs in it first, so that a part is there whole or not at all. */
async function upload(
  host: string,
  folder: string,
  contents: Iterable<[string, string]>,
  prepare: string,
  { signal }: Context,
) {
  using stage = tempFolder();
  for (const [name, path] of contents) {
    mkdirSync(dirname(join(stage.path, name)), { recursive: true });
    if (isFile(path)) copyFileSync(path, join(stage.path, name));
    else symlinkSync(path, join(stage.path, name), 'junction');
  }
  const script = `d=${folder}; t="$d.$$"; mkdir -p "$t" && cd "$t" && tar -xzf - && ${prepare} && { [ -d "$d" ] || mv "$t" "$d"; }; s=$?; rm -rf "$t"; exit $s`;
  const connection = connect(host, script, signal);
  const tar = spawn(requireProgram('tar'), ['-czhf', '-', '-C', stage.path, '.'], {
    stdio: ['ignore', 'pipe', 'ignore'],
  });
  tar.stdout.pipe(connection.ssh.stdin);
  connection.ssh.stdout.resume();
  const { status, stderr } = await connection.closed;
  tar.kill();
  if (status === 255) await failLost(host, connection, false);
  return status === 0 ? null : lastLines(stderr, 3) || `status ${status}`;
}

/** `lacks` is what the start script said. */
export async function install(host: string, lacks: string, context: Context): Promise<void> {
  const [part, system, machine] = lacks.split(' ');
  if (system !== 'Linux')
    fail('unsupported', `${host} runs ${system}, and --on needs Linux.`, 'Name another machine.');
  const manifest: [string, string] = ['package.json', packageFile('package.json')];
  if (part === 'runtime') {
    context.progress(`sending Node to ${host}`);
    const isAlike = process.platform === 'linux' && MACHINES[process.arch] === machine;
    const own = [...dependencies()].map(([name, folder]): [string, string] => [
      `node_modules/${name}`,
      folder,
    ]);
    const problem = isAlike
      ? await upload(
          host,
          folders().runtime,
          [['node', process.execPath], ...own],
          './node -e 0',
          context,
        )
      : `this machine's is not for Linux on ${machine}`;
    // Ours may need libraries that the far machine lacks.
    const theirs = `node -e "process.exit(+(parseInt(process.versions.node) < 20))" && ln -s "$(command -v node)" node && npm install --omit=dev --ignore-scripts --no-audit --no-fund`;
    if (problem && (await upload(host, folders().runtime, [manifest], theirs, context)))
      fail(
        'no-tool',
        `${host} cannot be given a Node (${problem}), nor set one of its own up.`,
        'Install Node 20 or later and npm there, on the PATH of `ssh HOST COMMAND`.',
      );
  }
  context.progress(`sending Kernelwright to ${host}`);
  const parts = PRODUCT.map((name): [string, string] => [name, packageFile(name)]);
  const problem = await upload(host, folders().product, [manifest, ...parts], 'true', context);
  if (problem)
    fail(
      'io-error',
      `Kernelwright could not be unpacked on ${host}: ${problem}`,
      'It needs tar, and room in ~/.cache.',
    );
}
