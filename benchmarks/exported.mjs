// Whether a GEMM exported with dynamic m is right, and keeps its speed. Needs a GPU, nvcc and CMake.
// Run after a build: node benchmarks/exported.mjs
import { execFileSync } from 'node:child_process';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { kw, work } from './support.mjs';

const [REST, MOST] = ['n=4096,k=4096', 4096];
/** Places among the 50 sizes that the self-test draws. */
const TIMED = [0, 3, 12, 30, 49];

kw('export', 'gemm', '--shape', REST, '--dynamic', `m=1..${MOST}`, '--out', 'exported');
const run = (...command) =>
  execFileSync(command[0], command.slice(1), { cwd: join(work, 'exported'), encoding: 'utf8' });
run('cmake', '-B', 'build');
run('cmake', '--build', 'build', '--parallel', String(availableParallelism()));
const checked = run('build/self_test', '--no-timing');
const right = [...checked.matchAll(/^(m=\d+) c: 0 wrong and 0 unwritten/gm)].map(([, m]) => m);
console.log(`${right.length} sizes are right.`);

const sizes = TIMED.map((place) => right[place]);
const times = [...run('build/self_test', ...sizes).matchAll(/median (\S+) us/g)];
const shapes = sizes.flatMap((size) => ['--shape', `${size},${REST}`]);
const { device, results } = kw('bench', 'gemm', ...shapes, '--peer', 'none');
console.log(`On ${device.name}, the export beside kw bench:`);
for (const [i, { medianUs }] of results.entries())
  console.log(`${sizes[i]}: ${times[i][1]} and ${medianUs} us`);
