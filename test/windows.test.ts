import { spawnSync } from 'node:child_process';
import { cpSync, mkdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { fixture, folder, lacks, ROOT, write } from './support/kw.ts';
import { buildForWindows, hasWine, onWindows, startWindows } from './support/wine.ts';

const DOT = readFileSync(join(ROOT, 'examples/dot/dot.cu'), 'utf8');
const CRASHES = readFileSync(fixture('programs/crashes.cu'), 'utf8');
const SCALE = `__global__ void scale(const float* x, float* y, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = 2 * x[i];
}`;

/** As Notepad saves them, in a folder with a space in its name. */
function saved(files, cwd = join(folder(), 'My Kernels')) {
  for (const [name, text] of Object.entries(files))
    write(cwd, { [name]: `\ufeff${text.replaceAll('\n', '\r\n')}` });
  return cwd;
}

describe.skipIf(lacks(hasWine))('under Wine', () => {
  let [windows, kw, crashing] = [];
  beforeAll(async () => {
    windows = await startWindows(ROOT, folder());
    kw = windows.kw;
    crashing = saved({ 'crashes.cu': CRASHES });
  });
  afterAll(() => windows?.stop());

  test('a program runs, its race has both lines, and traces show what the race did', async () => {
    const cwd = saved({ 'dot.cu': DOT, 'racy.cu': DOT.replace('__syncthreads();', '') });
    const right = await kw('run dot.cu --trace a -- 21', { cwd });
    expect([right.status, right.stdout]).toEqual([0, expect.stringContaining('dot = 31.5')]);
    const { status, data } = await kw('run racy.cu --trace b --json -- 21', { cwd });
    expect([status, data.faults[0]]).toMatchObject([
      1,
      { kind: 'race', kernel: 'dot', file: 'racy.cu', other: { file: 'racy.cu', line: 17 } },
    ]);
    expect((await kw('diff a b', { cwd })).status).toBe(1);
  });

  test.each([
    [1, 'wild', 'crash'],
    [2, 'division', 'crash'],
    [3, 'assertion', 'crash'],
    [4, 'overrun', 'out-of-bounds'],
    [5, 'endless', 'timeout'],
    [6, 'host', 'crash'],
  ])('way %i of going wrong (%s) has its line', async (way, mark, kind) => {
    const { data } = await kw(`run crashes.cu --timeout 5 --json -- ${way}`, { cwd: crashing });
    const line = CRASHES.split('\n').findIndex((text) => text.endsWith(`// ${mark}`)) + 1;
    expect(data.faults).toMatchObject([{ kind, file: 'crashes.cu', line }]);
  });

  test('a program that hangs ends when kw is killed', async () => {
    const running = (...filters: string[]) =>
      spawnSync('pgrep', [...filters, '-f', 'program.exe 5 unending']).status === 0;
    const { child } = windows.start(['run', 'crashes.cu', '--', '5', 'unending'], {
      cwd: crashing,
    });
    // Node ties a child to its own life only once the child has started, which Wine does slowly.
    await vi.waitUntil(() => running('--older', '3'), { timeout: 120_000, interval: 200 });
    child.kill('SIGKILL');
    await expect.poll(() => running(), { timeout: 15_000 }).toBe(false);
  });

  test('a .cu file goes to a verdict, a time, a report and an export', async () => {
    const cwd = saved({ 'scale.cu': SCALE });
    expect((await kw('init scale.cu', { cwd })).status).toBe(0);
    const declared = readFileSync(join(cwd, 'scale.kernel.ts'), 'utf8');
    const reference = 'x.forEach((value, i) => { y[i] = 2 * value; });';
    saved({ 'scale.kernel.ts': declared.replace(/throw new Error\(.*/, reference) }, cwd);
    for (const line of ['check scale.kernel.ts', 'bench scale.kernel.ts', 'report']) {
      const { status, stderr } = await kw(line, { cwd });
      expect(status && stderr).toBe(0);
    }
    const exported = await kw('export scale.kernel.ts --tier rtx4090 --out out', { cwd });
    expect(exported.status && exported.stderr).toBe(0);
    expect(readFileSync(join(cwd, 'out/CMakeLists.txt'), 'utf8')).toMatch(/^[^\\]*sm_89[^\\]*$/);

    saved({ 'scale.cu': SCALE.replace('i < n', 'i <= n') }, cwd);
    const { status, data } = await kw('check scale.kernel.ts --json', { cwd });
    expect([status, data.results.flatMap(({ faults }) => faults)[0]]).toMatchObject([
      1,
      { kind: 'out-of-bounds', file: 'scale.cu', line: 3 },
    ]);
  });

  test("NVRTC is found where NVIDIA's installer puts it, and programs behind their batch files", async () => {
    const root = folder();
    const [cuda, nsight] = [join(root, 'CUDA/v13.1'), join(root, 'Nsight Compute 2025.3.1')];
    const places = {
      nvrtc: join(cuda, 'bin/x64/nvrtc64_130_0.dll'),
      ncu: join(nsight, 'target/windows-desktop-win7-x64/ncu.exe'),
      'compute-sanitizer': join(cuda, 'compute-sanitizer/compute-sanitizer.exe'),
    };
    for (const path of Object.values(places)) mkdirSync(dirname(path), { recursive: true });
    buildForWindows(fixture('wine/nvidia.c'), places.nvrtc, '-shared');
    buildForWindows(fixture('wine/nvidia.c'), places.ncu);
    cpSync(places.ncu, places['compute-sanitizer']);
    write(nsight, { 'ncu.bat': '' });
    const { data } = await kw('doctor --json', {
      env: { CUDA_PATH: onWindows(cuda), WINEPATH: `${windows.env.WINEPATH};${onWindows(nsight)}` },
    });
    const checks = Object.fromEntries(data.checks.map((check) => [check.id, check]));
    for (const [id, path] of Object.entries(places))
      expect(checks[id]).toMatchObject({ status: 'ok', path: onWindows(path) });
    expect(checks['host-compiler'].status).toBe('ok');
  });
});
