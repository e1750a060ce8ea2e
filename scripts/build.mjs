// Installs dependencies if they are missing, then compiles src/ into a fresh dist/.
import { spawnSync } from 'node:child_process';
import { chmodSync, existsSync, rmSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

process.chdir(fileURLToPath(new URL('..', import.meta.url)));

function node(script, ...args) {
  const { status } = spawnSync(process.execPath, [script, ...args], { stdio: ['ignore', 2, 2] });
  if (status !== 0) process.exit(status ?? 1);
}

const tsc = 'node_modules/typescript/bin/tsc';
if (!existsSync(tsc)) {
  const flags = ['--ignore-scripts', '--include=dev', '--no-audit', '--no-fund', '--no-global'];
  node(process.env.npm_execpath, 'ci', ...flags);
}
rmSync('dist', { recursive: true, force: true });
node(tsc);
chmodSync('dist/cli/main.js', 0o755);
