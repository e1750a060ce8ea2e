import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { COMMANDS } from '../dist/app/commands.js';
import { fakeDriver, folder, hasCudaCompiler, kw, lacks } from './support/kw.ts';

const SMALL = '--shape m=32,n=32,k=32';
const hasGpu = (await kw('spec explain gemm --device cuda')).status === 0;

test('bench checks, times, and saves an artifact', async () => {
  const cwd = folder();
  const { status, json, data } = await kw(`bench gemm ${SMALL} --json`, { cwd });
  expect([status, json.schema, json.ok, data.device.kind]).toEqual([
    0,
    'kernelwright/bench@1',
    true,
    'cpu',
  ]);
  const [row] = data.results;
  expect(row).toMatchObject({
    variant: 'mma',
    status: 'ok',
    peers: [],
    roofline: null,
    dispatch: { source: 'heuristic', reason: expect.stringMatching(/wgmma: needs sm_90/) },
  });
  expect(row.p95Us).toBeGreaterThanOrEqual(row.medianUs);
  expect(row.tflops).toBeCloseTo((2 * 32 ** 3) / row.medianUs / 1e6, 5);
  expect(Object.keys(row.build.sources)).toContainEqual(expect.stringMatching(/mma\.cu$/));
  expect(JSON.parse(readFileSync(join(cwd, json.artifact), 'utf8'))).toEqual(json);
  expect(json.provenance.command.slice(0, 3)).toEqual(['kw', 'bench', 'gemm']);
  expect(readdirSync(join(cwd, 'artifacts'))).toContain('.gitignore');
});

test('without a GPU, one line says that the cpu device stands in, and strict dispatch refuses', async () => {
  const env = { KW_DEVICE: '', CUDA_VISIBLE_DEVICES: '' };
  const { status, stderr } = await kw(`check gemm ${SMALL}`, { env });
  expect([status, stderr.match(/cpu device/g).length]).toEqual([0, 1]);
  expect((await kw(`bench gemm ${SMALL} --require-tuned --json`, { env })).json.error.code).toBe(
    'strict-dispatch',
  );
});

test.each([
  ['bench gemm --shape m=0', 2, /m must be a whole number/],
  ['bench gemm --shape m=1.5', 2, /m must be a whole number/],
  ['bench gemm --shape q=3', 2, /no key "q"/],
  ['bench gemm --shape dtype=int4', 2, /dtype must be one of/],
  ['bench gemm --frobnicate', 2, /Unknown option '--frobnicate'/],
  ['bench gemm --seed x', 2, /whole number/],
  ['bench gemm --variant fastest', 2, /Unknown variant/],
  ['bench gemm --knob STAGES=many', 2, /STAGES of mma must be one of/],
  ['bench gemm --shape m=64..1', 2, /reversed/],
  ['bench gemm --shape m=1..64:0', 2, /step of 1\.\.64:0 must be above 0/],
  ['bench gemm --shape m=1..1e9:1', 2, /1000000000 points, and the limit is 1000/],
  ['tune gemm --shape m=1..100:1,n=1..100:1', 2, /10000 points, and the limit is 1000/],
  ['bench gemm --shape m=..', 2, /not a range of numbers/],
  ['bench gemm --shape m=4,096', 2, /may be one number or several/],
  ['bench gemm --shape m=16,384', 2, /may be one number or several/],
  ['bench gemm --peer cudnn', 2, /Unknown peer/],
  ['bench gemm --device tpu', 2, /Unknown device/],
  ['bench gem', 2, /Unknown operator/],
  ['bench', 2, /Missing required argument/],
  ['bnch gemm', 2, /Unknown command/],
  ['inspect gemm --tier v100', 2, /Unknown tier/],
  [`bench gemm ${SMALL} --require wgmma`, 1, /mma would run, not wgmma/],
  ['bench gemm --variant wgmma', 3, /needs sm_90/],
  ['bench gemm --shape m=2000000,n=2000000,k=8', 3, /free, and a buffer of/],
  ...(hasGpu ? [] : [['bench gemm --device cuda', 3, /driver|GPU/]]),
])('kw %s exits with %i', async (command, status, message) => {
  const [plain, asJson] = await Promise.all([kw(command), kw(`${command} --json`)]);
  expect([plain.status, asJson.status]).toEqual([status, status]);
  expect(plain.stderr).toMatch(message);
  expect(plain.stderr).not.toMatch(/\n\s+at /);
  expect(asJson.json).toMatchObject({
    ok: false,
    error: {
      code: expect.any(String),
      message: expect.stringMatching(message),
      fix: expect.any(String),
    },
  });
});

test('a missing compiler is named, with the fix', async () => {
  const host = await kw(`check gemm ${SMALL} --json`, { env: { CXX: 'no-such-compiler' } });
  const cuda = await kw('inspect gemm --tier h100 --json', { env: { KW_CUDA_HOME: folder() } });
  for (const { status, json } of [host, cuda])
    expect([status, json.error.code]).toEqual([3, 'no-compiler']);
});

test.skipIf(lacks(hasCudaCompiler) || process.platform !== 'linux')(
  'cards are joined by UUID, whatever the mask',
  async () => {
    const { data } = await kw(`check gemm ${SMALL} --variant wgmma --json`, {
      env: { ...fakeDriver(), CUDA_VISIBLE_DEVICES: '0' },
    });
    expect(data.device).toMatchObject({
      kind: 'cuda',
      tier: 'h100',
      logicalIndex: 0,
      physicalIndex: 1,
      visibleDevices: '0',
    });
    // Its kernels do nothing, the checker's included, and that must never look like a pass.
    expect(data.results[0].status).toBe('fail');
  },
);

test.each([...Object.keys(COMMANDS), 'mcp'])('kw %s --help has an example', async (name) => {
  const { status, stdout } = await kw(`${name} --help`);
  expect([status, stdout]).toEqual([0, expect.stringMatching(/Examples:\n {2}kw /)]);
});
