// What the workbench itself costs: start-up, a warm library call, and a warm benchmark.
// Run after a build: node benchmarks/overheads.mjs
import { spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { gemm, openDevice } from 'kernelwright';

const kw = fileURLToPath(new URL('../dist/app/cli/main.js', import.meta.url));
const median = (values) => values.sort((a, b) => a - b)[values.length >> 1];

function medianMs(times, work, between = () => {}) {
  const once = () => {
    between();
    const start = performance.now();
    work();
    return performance.now() - start;
  };
  once();
  return median(Array.from({ length: times }, once));
}

function node(...args) {
  const { status, stderr } = spawnSync(process.execPath, args, { encoding: 'utf8' });
  if (status !== 0) throw new Error(stderr);
}

const bare = medianMs(11, () => node('-e', ''));
const help = medianMs(11, () => node(kw, '--help'));
console.log(`kw --help: ${help.toFixed(0)} ms, ${(help / bare).toFixed(2)} times a bare node`);

const device = openDevice();
if (device.info.kind === 'cuda') {
  const [a, b, out] = [0, 1, 2].map(() => device.random([256, 256], 'bf16'));
  // Short bursts, so that the launch queue never fills and only the host is timed.
  const BURST = 200;
  const callUs = (call) => {
    const burst = () => {
      for (let i = 0; i < BURST; i++) call();
    };
    return ((1000 * medianMs(101, burst, () => device.synchronize())) / BURST).toFixed(1);
  };
  console.log(`gemm(a, b, { out }): ${callUs(() => gemm(a, b, { out }))} µs of host time`);
  console.log(`gemm(a, b), freed: ${callUs(() => gemm(a, b).free())} µs of host time`);
  const seconds = medianMs(1, () => node(kw, 'bench', 'gemm', '--shape', 'm=4096')) / 1000;
  console.log(`kw bench gemm, one shape: ${seconds.toFixed(1)} s on ${device.info.name}`);
}
device.close();
