// How the time and memory of `kw diff` grow. It needs no GPU.
// Run after a build: node benchmarks/divergence.mjs [graph.svg]
import { spawnSync } from 'node:child_process';
import { join, resolve } from 'node:path';
import { gemm, openDevice } from 'kernelwright';
import { ROOT, work } from './support.mjs';

/** A loop of two products. In the faulty run, a copy spoils one row of a weight 60% of the way in. */
function record(launches, faulty) {
  const trace = join(work, `${launches}-${faulty}`);
  const device = openDevice('cpu', { trace });
  const rotation = (by) => {
    const [cos, sin] = [Math.cos(by), Math.sin(by)];
    const entry = (row, column) =>
      row === column ? cos : (row ^ 1) === column ? (row - column) * sin : 0;
    return device.tensor(
      Array.from({ length: 1024 }, (_, i) => entry(i >> 5, i & 31)),
      { shape: [32, 32] },
    );
  };
  const [first, second] = [rotation(0.01), rotation(0.02)];
  const [x, hidden] = [device.random([32, 32]), device.zeros([32, 32])];
  for (let i = 0; i < launches; i += 2) {
    if (faulty && i === 0.6 * launches) second.write(second.toArray().fill(0, 992));
    gemm(x, first, { out: hidden, variant: 'naive' });
    gemm(hidden, second, { out: x, variant: 'naive' });
  }
  device.close();
  return trace;
}

const REPORT_MEMORY =
  'data:text/javascript,process.on("exit",()=>console.error(process.resourceUsage().maxRSS))';

for (const launches of [1000, 10_000]) {
  const graph = process.argv[2] ? ['--graph', resolve(process.argv[2])] : [];
  const command = [
    join(ROOT, 'dist/app/cli/main.js'),
    'diff',
    record(launches, false),
    record(launches, true),
    ...graph,
    '--json',
  ];
  const start = performance.now();
  const { stdout, stderr } = spawnSync(process.execPath, ['--import', REPORT_MEMORY, ...command], {
    cwd: work,
    encoding: 'utf8',
  });
  const seconds = ((performance.now() - start) / 1000).toFixed(1);
  const megabytes = Math.round(stderr.trim().split('\n').at(-1) * 1.024e-3);
  const { firstDivergence, counts } = JSON.parse(stdout).data;
  console.log(
    `${launches} launches: ${seconds} s, ${megabytes} MB; parted at ${firstDivergence.launch}, with ${counts.inherited} heirs`,
  );
}
