// Installs dependencies if they are missing, then compiles src/ into a fresh dist/.
import { spawnSync } from 'node:child_process';
import { chmodSync, copyFileSync, existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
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
chmodSync('dist/app/cli/main.js', 0o755);

// Only the grammar is shipped: the rest of its package is 48 MB of C.
copyFileSync('node_modules/tree-sitter-cuda/tree-sitter-cuda.wasm', 'dist/formats/cuda.wasm');
copyFileSync('node_modules/tree-sitter-cuda/LICENSE', 'dist/formats/cuda.wasm.LICENSE');

// Agents' settings and job scripts written by version 0.1 name this path.
mkdirSync('dist/cli');
writeFileSync('dist/cli/main.js', "import '../app/cli/main.js';\n");
