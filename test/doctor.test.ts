import { chmodSync, cpSync, readFileSync } from 'node:fs';
import { hostname, userInfo } from 'node:os';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { fakeDriver, folder, hasCudaCompiler, kw, lacks } from './support/kw.ts';

function script(body) {
  const path = join(folder({ tool: `#!/bin/sh\n${body}\n` }), 'tool');
  chmodSync(path, 0o755);
  return path;
}

const ncu = (output) =>
  script(`[ "$1" = --version ] && echo "Version 2025.3.1.0" || echo "${output}"`);
const healthy = {
  ...fakeDriver(),
  FAKE_PROBE: '1',
  KW_NCU: ncu('smsp__inst_executed.sum   inst   24'),
  KW_PYTHON: script('echo 2.11 13.0 True'),
};
/** With no toolkit nothing is compiled, which is quicker where only the driver is in question. */
const bare = { KW_CUDA_HOME: folder() };

async function doctor(env = {}, flags = '') {
  const cwd = folder();
  const run = await kw(`doctor --json ${flags}`.trim(), { cwd, env: { ...healthy, ...env } });
  return { ...run, cwd, ...Object.fromEntries(run.data.checks.map((check) => [check.id, check])) };
}

describe.skipIf(lacks(hasCudaCompiler) || process.platform !== 'linux')(
  'with a fake driver',
  () => {
    test('a healthy machine is proved, and its cards are joined by UUID', async () => {
      const { status, data, kernel, counters, mapping, driver } = await doctor({ FAKE_BUSY: '1' });
      expect([status, kernel.message, counters.message]).toEqual([
        0,
        expect.stringMatching(/ran on cuda:1/),
        expect.stringMatching(/counted 24/),
      ]);
      expect(driver).toMatchObject({
        path: join(healthy.LD_LIBRARY_PATH, 'libcuda.so.1'),
        message: expect.stringMatching(/LD_LIBRARY_PATH/),
      });
      expect(data.gpus).toMatchObject([
        { logicalIndex: 0, physicalIndex: 1, tier: 'h100', busyPct: 97 },
        { logicalIndex: 1, physicalIndex: 0, busyPct: 0 },
      ]);
      expect([mapping.status, data.next]).toEqual(['warn', expect.stringMatching(/idle card/)]);
      expect(data.commands.find(({ what }) => what.includes('counters')).works).toBe(true);
    });

    test.each([
      [
        'a mask that hides every card',
        { CUDA_VISIBLE_DEVICES: '7', ...bare },
        'gpus',
        'fail',
        /"7" hides every GPU.*has 2/,
      ],
      [
        'a mask that renumbers',
        { CUDA_VISIBLE_DEVICES: '0', ...bare },
        'mapping',
        'ok',
        /cuda:0 is nvidia-smi's GPU 1.*"0"/,
      ],
      ['throttling', { FAKE_THROTTLE: '32', ...bare }, 'throttling', 'warn', /thermal/],
      ['MIG', { FAKE_MIG: '1', ...bare }, 'mig', 'warn', /MIG/],
      [
        'a driver that does not start',
        { FAKE_INIT_STATUS: '803', ...bare },
        'driver',
        'fail',
        /does not start/,
      ],
      ['a driver that crashes', { FAKE_CRASH: '1', ...bare }, 'driver', 'fail', /broken.*SIGABRT/],
      [
        'a driver older than the toolkit',
        { FAKE_CUDA_VERSION: '11080' },
        'kernel',
        'fail',
        /CUDA 11.8, which is too old/,
      ],
      [
        'a toolkit too old for the GPU',
        { FAKE_CAPABILITY: '190' },
        'kernel',
        'fail',
        /cannot compile for this GPU/,
      ],
      ['a kernel that gives wrong values', { FAKE_PROBE: '0' }, 'kernel', 'fail', /wrong values/],
      [
        'denied counters',
        { KW_NCU: ncu('==ERROR== ERR_NVGPUCTRPERM'), ...bare },
        'counters',
        'warn',
        /Denied/,
      ],
      [
        'a tool that does not run',
        { KW_NVCC: script('echo "no libfoo" >&2; exit 127'), ...bare },
        'nvcc',
        'fail',
        /no libfoo/,
      ],
      [
        'a variable that names nothing',
        { KW_NSYS: '/nowhere/nsys', ...bare },
        'nsys',
        'fail',
        /KW_NSYS/,
      ],
      [
        'PyTorch without CUDA',
        { KW_PYTHON: script('echo 2.11 None False'), ...bare },
        'pytorch',
        'warn',
        /cannot use the GPU/,
      ],
      [
        'a broken NVRTC',
        { KW_CUDA_HOME: folder({ 'lib/libnvrtc.so.13': 'text' }) },
        'nvrtc',
        'fail',
        /does not load/,
      ],
      [
        'a cache that cannot be written',
        { KW_CACHE_DIR: join(script(''), 'cache'), ...bare },
        'cache',
        'fail',
        /ENOTDIR/,
      ],
    ])('%s', async (_, env, id, status, message) => {
      const run = await doctor(env);
      expect(run[id]).toMatchObject({ status, message: expect.stringMatching(message) });
      if (status === 'fail') expect([run.status, run[id].fix]).toEqual([3, expect.any(String)]);
    });

    test('a driver that hangs', async () => {
      expect((await doctor({ FAKE_HANG: '1', ...bare }, '--timeout 1')).driver.message).toMatch(
        /did not answer within 1 s/,
      );
    });

    test('a stub is traced to the variable that loads it', async () => {
      const stubs = join(folder(), 'stubs');
      cpSync(healthy.LD_LIBRARY_PATH, stubs, { recursive: true });
      const { data, driver } = await doctor({
        LD_LIBRARY_PATH: stubs,
        FAKE_INIT_STATUS: '34',
        ...bare,
      });
      expect([driver.path, data.next]).toEqual([
        join(stubs, 'libcuda.so.1'),
        `Take ${stubs} out of LD_LIBRARY_PATH.`,
      ]);
    });

    test.skipIf(lacks(process.env.KW_TEST_TOOLKITS))(
      'NVRTC without its headers, and newer than the driver by a minor version',
      async () => {
        const root = folder();
        const libraries = join(
          process.env.KW_TEST_TOOLKITS.split(':')[0],
          'targets/x86_64-linux/lib',
        );
        cpSync(libraries, join(root, 'lib'), {
          recursive: true,
          dereference: true,
          filter: (path) =>
            path === libraries || /nvrtc(\.so\.\d+|-builtins\.so\.\d+\.\d+)$/.test(path),
        });
        const { kernel, headers } = await doctor({
          KW_CUDA_HOME: root,
          FAKE_CUDA_VERSION: '12000',
        });
        expect([kernel.status, headers.status, headers.message]).toEqual([
          'ok',
          'warn',
          expect.stringMatching(/cuda_fp16\.h/),
        ]);
      },
    );

    test('a snapshot has no user name, host name or unrelated variable', async () => {
      const [user, host] = [userInfo().username, hostname()];
      const env = {
        CUDA_HOME: `/home/someone/${host}/${user}/cuda`,
        API_TOKEN: 'hunter2',
        ...bare,
      };
      const { cwd, data } = await doctor(env);
      const snapshot = readFileSync(join(cwd, data.snapshot), 'utf8');
      expect(JSON.parse(snapshot).data.variables.CUDA_HOME).toBe('/home/USER/HOST/USER/cuda');
      for (const secret of ['hunter2', 'someone', `/${host}`, `/${user}/`])
        expect(snapshot).not.toContain(secret);
    });

    test('validate fails a GPU whose kernels do not work, and refuses one that others use', async () => {
      const validate = (env) =>
        kw('validate --json', { cwd: folder(), env: { ...healthy, ...env } });
      const broken = await validate({ FAKE_PROBE: '0' });
      expect([broken.status, broken.data.steps]).toMatchObject([
        1,
        [{ name: 'doctor', status: 'fail' }],
      ]);
      expect(
        (await validate({ CUDA_VISIBLE_DEVICES: '7', KW_DEVICE: 'cuda', ...bare })).status,
      ).toBe(3);
      const busy = await validate({ FAKE_BUSY: '1', CUDA_VISIBLE_DEVICES: '0', ...bare });
      expect([busy.status, busy.json.error.message]).toEqual([
        3,
        expect.stringMatching(/Other programs/),
      ]);
    });
  },
);
