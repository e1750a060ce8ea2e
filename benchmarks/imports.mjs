// How long a PyTorch trace takes to import, and in how much memory. Needs no GPU.
// Run after a build: node benchmarks/imports.mjs [megabytes...]
import { spawnSync } from 'node:child_process';
import { appendFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT, work } from './support.mjs';

const event = (cat, name, tid, ts, dur, args) =>
  `  {\n    "ph": "X", "cat": "${cat}", "name": "${name}", "pid": 1, "tid": ${tid},\n    "ts": ${ts}, "dur": ${dur},\n    "args": ${JSON.stringify(args)}\n  },\n`;

/** Two operators, a call, a kernel and a flow event, laid out as PyTorch writes them. */
function launch(i) {
  const [ts, m] = [7e12 + 40 * i, 128 * (1 + (i % 50))];
  const inputs = {
    'External id': i,
    'Input type': ['c10::BFloat16', 'c10::BFloat16'],
    'Input Dims': [
      [m, 512],
      [512, 512],
    ],
    'Input Strides': [
      [512, 1],
      [1, 512],
    ],
  };
  const geometry = { 'registers per thread': 168, grid: [132, 1, 1], block: [384, 1, 1] };
  return [
    i % 1000 ? '' : event('user_annotation', `ProfilerStep#${i / 1000}`, 1, ts, 40000, {}),
    event('cpu_op', 'aten::matmul', 1, ts + 1.125, 30.5, inputs),
    event('cpu_op', 'aten::mm', 1, ts + 2.25, 25.5, inputs),
    event('cuda_runtime', 'cudaLaunchKernel', 1, ts + 10.375, 6.5, { correlation: i + 1 }),
    event('kernel', `product_${i % 50}`, 7, ts + 18.5, 21.25, {
      stream: 7,
      correlation: i + 1,
      ...geometry,
    }),
    `  {\n    "ph": "f", "id": ${i}, "pid": 0, "tid": 7, "ts": ${ts},\n    "cat": "ac2g", "name": "ac2g", "bp": "e"\n  },\n`,
  ].join('');
}

const PEAK =
  'data:text/javascript,process.on("exit",()=>console.error(process.resourceUsage().maxRSS))';
for (const megabytes of process.argv.length > 2 ? process.argv.slice(2) : [20, 200, 2000]) {
  const path = join(work, `${megabytes}.json`);
  appendFileSync(path, '{\n  "traceEvents": [\n');
  for (let i = 0; statSync(path).size < megabytes * 1e6; i += 500)
    appendFileSync(path, Array.from({ length: 500 }, (_, j) => launch(i + j)).join(''));
  appendFileSync(path, '  {"ph": "i", "name": "end"}\n  ]\n}\n');
  const start = performance.now();
  const { stdout, stderr } = spawnSync(
    process.execPath,
    ['--import', PEAK, join(ROOT, 'dist/app/cli/main.js'), 'profile', '--import', path, '--json'],
    { cwd: work, encoding: 'utf8' },
  );
  const [seconds, kilobytes] = [
    (performance.now() - start) / 1000,
    stderr.trim().split('\n').at(-1),
  ];
  const { launches } = JSON.parse(stdout).data.timeline.whole;
  console.log(
    `${megabytes} MB, ${launches} launches: ${seconds.toFixed(1)} s, ${Math.round(kilobytes / 1000)} MB of memory`,
  );
}
