/**
 * The packed product under Wine, with Node's own Windows build. What it builds are Windows programs,
 * but the compilers are MinGW-w64's and NVIDIA's for Linux, behind a relay that gives them Windows'
 * paths and line ends.
 */
import { execFile, execFileSync, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join, resolve, win32 } from 'node:path';

const TARGET = 'x86_64-w64-mingw32';
const TOOLS = { 'g++': `${TARGET}-g++-posix`, addr2line: `${TARGET}-addr2line`, nvcc: 'nvcc' };
const NODE = process.env.KW_TEST_WINDOWS_NODE;

export const hasWine =
  Boolean(NODE) && ['wine', TOOLS['g++']].every((tool) => !spawnSync(tool, ['--version']).error);

export const onWindows = (path) => `Z:${path.replaceAll('/', '\\')}`;

export const buildForWindows = (source, output, ...flags) =>
  execFileSync(`${TARGET}-gcc-posix`, ['-w', source, '-o', output, ...flags]);

/** A folder named "Z:" that leads to the root lets Linux tools follow Windows' paths. */
async function startRelay(drives) {
  mkdirSync(drives);
  symlinkSync('/', join(drives, 'Z:'));
  const inward = (word) =>
    word.replace(/Z:[\\/].*/i, (path) => join(drives, 'Z:', path.slice(2).replaceAll('\\', '/')));
  const outward = (text, slash = '\\') =>
    text.replace(/(?:[^\n"]*\/(?=Z:\/))?Z:\/[^\n":]*/g, (path) =>
      path.slice(path.lastIndexOf('Z:')).replaceAll('/', slash),
    );
  const server = createServer({ allowHalfOpen: true }, async (socket) => {
    socket.on('error', () => {});
    const chunks = [];
    await once(
      socket.on('data', (chunk) => chunks.push(chunk)),
      'end',
    );
    const [folder, tool, ...words] = Buffer.concat(chunks).toString('utf16le').split('\0');
    const input = words.pop();
    const cwd = inward(folder);
    const name = win32.basename(tool, '.exe');
    const extra = {
      'g++': [`-I${drives}`, '-fno-canonical-system-headers'],
      nvcc: [`-I${drives}`],
    };
    const args = [...words.map(inward), ...(extra[name] ?? [])];
    const options = { cwd, maxBuffer: 1 << 28, env: { ...process.env, LC_ALL: 'C' } };
    execFile(TOOLS[name], args, options, (error, stdout, stderr) => {
      const listed = resolve(cwd, args[args.indexOf('-MF') + 1]);
      if (words.includes('-MF') && existsSync(listed))
        writeFileSync(
          listed,
          readFileSync(listed, 'utf8').replaceAll(`${drives}/`, '').replaceAll('Z\\:', 'Z:'),
        );
      const printed = words.includes('-E')
        ? stdout.replace(/^# \d+ ".*"/gm, (marker) => outward(marker, '\\\\'))
        : outward(stdout);
      const word = (value) => Buffer.from(Int32Array.of(value).buffer);
      const texts = [printed, outward(stderr.replaceAll(`${drives}/`, ''))].map((text) =>
        Buffer.from(text),
      );
      socket.end(
        Buffer.concat([
          word(error?.code ?? 0),
          ...texts.flatMap((text) => [word(text.length), text]),
        ]),
      );
    })
      .stdin.on('error', () => {})
      .end(input);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return server;
}

/** Installs the package as npm would on Windows. */
function install(root, home) {
  const npm = (...args) =>
    execFileSync('npm', [...args, '--ignore-scripts', '--loglevel=error'], {
      cwd: home,
      encoding: 'utf8',
    });
  writeFileSync(join(home, 'package.json'), '{}');
  const packed = npm('pack', root).trim().split('\n').at(-1);
  npm(
    'install',
    `./${packed}`,
    '--os=win32',
    '--cpu=x64',
    '--no-audit',
    '--no-fund',
    '--prefer-offline',
  );
  return onWindows(join(home, 'node_modules/kernelwright/dist/app/cli/main.js'));
}

export async function startWindows(root, home) {
  const main = install(root, home);
  const bin = join(home, 'mingw');
  mkdirSync(bin);
  buildForWindows(
    join(root, 'test/fixtures/wine/relay.c'),
    join(bin, 'g++.exe'),
    '-municode',
    '-lws2_32',
  );
  for (const name of ['addr2line', 'nvcc']) cpSync(join(bin, 'g++.exe'), join(bin, `${name}.exe`));
  const relay = await startRelay(join(home, 'drives'));
  mkdirSync(join(home, 'temp'));
  const base = {
    PATH: process.env.PATH,
    HOME: home,
    LANG: 'C.UTF-8',
    WINEPREFIX: join(home, 'wine'),
    WINEDEBUG: '-all',
    WINEDLLOVERRIDES: 'mscoree,mshtml=;winedbg.exe=d',
    WINEPATH: onWindows(bin),
    RELAY_PORT: String(relay.address().port),
    KW_CACHE_DIR: onWindows(join(home, 'cache')),
  };
  const wine = (...args) => spawnSync('wine', args, { env: base, stdio: 'ignore' });
  wine('winecfg', '/v', 'win10');
  wine('reg', 'add', 'HKCU\\Environment', '/f', '/v', 'TEMP', '/d', onWindows(join(home, 'temp')));
  // Wine's services would otherwise hold the first command's pipes open.
  spawnSync('wineserver', ['-w'], { env: base });
  spawnSync('wineserver', ['-p'], { env: base, stdio: 'ignore' });
  wine('cmd', '/c', 'exit');

  let calls = 0;
  /** Node cannot use Wine's view of a Linux pipe, so its output goes through files. */
  function start(args, { cwd = home, env = {} } = {}) {
    const [out, err] = ['out', 'err'].map((name) => join(home, `${name}-${calls++}`));
    const child = spawn(
      'sh',
      [
        '-c',
        'out=$1 err=$2; shift 2; exec wine "$@" >"$out" 2>"$err"',
        'sh',
        out,
        err,
        NODE,
        main,
        ...args,
      ],
      { cwd, env: { ...base, ...env }, stdio: 'ignore' },
    );
    return {
      child,
      output: () => [out, err].map((file) => (existsSync(file) ? readFileSync(file, 'utf8') : '')),
    };
  }
  async function kw(line, options) {
    const args = typeof line === 'string' ? line.split(' ') : line;
    const { child, output } = start(args, options);
    const [status] = await once(child, 'exit');
    const [stdout, stderr] = output();
    const json = args.includes('--json') ? JSON.parse(stdout) : undefined;
    return { status, stdout, stderr, json, data: json?.data };
  }
  const stop = () => {
    spawnSync('wineserver', ['-k'], { env: base });
    relay.close();
  };
  return { kw, start, stop, env: base };
}
