// What --on adds to a repeated command. Name a host that ssh knows. Needs no GPU.
// Run after a build: node benchmarks/far.mjs HOST
import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { kw, ROOT, work } from './support.mjs';

cpSync(join(ROOT, 'examples/rmsnorm'), work, { recursive: true });
for (const where of [[], ['--on', process.argv[2]]]) {
  const check = () =>
    kw('check', 'rmsnorm.kernel.ts', '--no-probes', '--device', 'cpu', ...where).seconds;
  const first = check();
  const repeats = Array.from({ length: 7 }, check).sort((a, b) => a - b);
  console.log(`${where.join(' ') || 'here'}: ${first} s at first, then ${repeats[3]} s`);
}
