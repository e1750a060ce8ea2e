// Whether a GEMM exported with dynamic m is right, and keeps its speed. Needs a GPU, nvcc and CMake.
// Run after a build: node benchmarks/exported.mjs
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { kw, work } from './support.mjs';

const [REST, MOST] = ['n=4096,k=4096', 4096];

kw('export', 'gemm', '--shape', REST, '--dynamic', `m=1..${MOST}`, '--out', 'exported');
const run = (...command) =>
  execFileSync(command[0], command.slice(1), { cwd: join(work, 'exported'), encoding: 'utf8' });
run('cmake', '-B', 'build');
run('cmake', '--build', 'build', '--parallel');
const lines = run('build/self_test').trim().split('\n');
const right = lines.filter((line) => line.includes(' 0 wrong and 0 unwritten'));
const { device, results } = kw('bench', 'gemm', '--shape', `m=${MOST},${REST}`, '--peer', 'none');
console.log(`${right.length} of ${lines.length - 1} sizes are right on ${device.name}.`);
console.log(`${lines.at(-2)}; ${lines.at(-1)}; kw bench: ${results[0].medianUs} us`);
