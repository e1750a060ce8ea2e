import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { tierNamed } from '../dist/core/tiers.js';
import { buildProgramForHost } from '../dist/devices/cpu/compiler.js';
import { settingsOf } from '../dist/devices/cpu/settings.js';
import { folder, lacks, ROOT } from './support/kw.ts';

// Node itself stays on this processor. The cpu device's runtime and the kernels are built for Arm.
process.env.CXX = 'aarch64-linux-gnu-g++';
const hasTools = [process.env.CXX, 'qemu-aarch64'].every(
  (tool) => spawnSync(tool, ['--version']).status === 0,
);
const DOT = readFileSync(join(ROOT, 'examples/dot/dot.cu'), 'utf8');

function runOnArm(source) {
  const cwd = folder({ 'dot.cu': source, reports: '' });
  const { target } = tierNamed('a100');
  const program = buildProgramForHost(
    { sources: [join(cwd, 'dot.cu')], includeDirs: [], flags: [] },
    target.capability,
    true,
  );
  const env = {
    ...process.env,
    KW_CPU_REPORTS: join(cwd, 'reports'),
    KW_CPU_SETTINGS: settingsOf(target, { analyses: true }).join(' '),
  };
  // qemu keeps a record of each page of address space, so the device gets less than its usual terabytes.
  const { status, stderr } = spawnSync(
    'qemu-aarch64',
    ['-L', '/usr/aarch64-linux-gnu', '-R', '64G', program],
    {
      env,
      encoding: 'utf8',
    },
  );
  return {
    status,
    stderr,
    kinds: readFileSync(env.KW_CPU_REPORTS, 'utf8').match(/(?<="kind":")[\w-]+/g) ?? [],
  };
}

test.skipIf(lacks(hasTools))('on arm64, under qemu, a program runs and its race is found', () => {
  expect(runOnArm(DOT)).toEqual({ status: 0, stderr: '', kinds: [] });
  expect(runOnArm(DOT.replaceAll('__syncthreads();', '')).kinds).toContain('race');
});
