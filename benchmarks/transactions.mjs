// The cpu device's transaction counts beside Nsight Compute's. It needs a GPU whose counters can be read.
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { parse } from 'csv-parse/sync';
import { kw, ROOT, work } from './support.mjs';

const SOURCE = join(ROOT, 'benchmarks/transactions.cu');
const METRICS = {
  global: ['ld', 'st'].map((op) => `l1tex__t_sectors_pipe_lsu_mem_global_op_${op}.sum`),
  shared: ['memory_l1_wavefronts_shared'],
};
const total = (values) => values.reduce((a, b) => a + b, 0);

const { accesses, launches } = kw('run', SOURCE, '--device', 'cpu', '--profile');
const run = (program, ...args) => execFileSync(program, args, { cwd: work, encoding: 'utf8' });
run('nvcc', '-arch=native', SOURCE, '-o', 'program');
const metrics = Object.values(METRICS).flat().join();
const report = run(
  'ncu',
  '--clock-control',
  'none',
  '--csv',
  '--page',
  'raw',
  '--print-units',
  'base',
  '--metrics',
  metrics,
  './program',
);
const measured = parse(report.slice(report.indexOf('"ID"')), { columns: true }).filter(
  ({ ID }) => ID,
);

console.table(
  launches.flatMap(({ kernel }, i) =>
    Object.entries(METRICS).flatMap(([space, names]) => {
      const own = accesses.filter((access) => access.kernel === kernel && access.space === space);
      const counted = total(own.map(({ transactions }) => transactions));
      const ncu = total(
        names.map((name) => Number.parseFloat(measured[i][name].replaceAll(',', ''))),
      );
      return counted || ncu
        ? { kernel, space, counted, ncu, offPct: Number((100 * (counted / ncu - 1)).toFixed(2)) }
        : [];
    }),
  ),
);
