import { spawnSync } from 'node:child_process';
import { chmodSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { folder, kw, lacks, onGpu } from './support/kw.ts';
import { scaleProject } from './support/scale.ts';

const hasTorch = spawnSync(process.env.KW_PYTHON ?? 'python3', ['-c', 'import torch']).status === 0;
const files = {
  'ref.py':
    'def right(x):\n    print("noise")\n    return 2.5 * x\n\ndef wrong(x, n):\n    return {"y": x}\n\ndef broken(x):\n    return 1 / 0\n',
};
const peers = `peers: { ${['right', 'wrong', 'broken'].map((name) => `${name}: { python: './ref.py:${name}' }`).join(', ')} },`;

describe.skipIf(lacks(hasTorch))('with PyTorch', () => {
  test('a Python function is a reference', async () => {
    const status = async (name) =>
      (
        await kw('check scale.kernel.ts', {
          cwd: scaleProject({ reference: `{ python: './ref.py:${name}' }` }, files),
        })
      ).status;
    expect(await Promise.all(['right', 'wrong', 'broken'].map(status))).toEqual([0, 1, 2]);
  });

  test('peers race on the same inputs, and are held against our output', async () => {
    const { data, json } = await kw(
      'bench scale.kernel.ts --peer right,wrong,broken --cache hot --json',
      { cwd: scaleProject({ more: peers }, files) },
    );
    const [right, wrong, broken] = data.results[0].peers;
    expect(right).toMatchObject({
      ratio: expect.any(Number),
      difference: 0,
      version: expect.stringMatching(/^PyTorch/),
    });
    expect(wrong.difference).toBeCloseTo(1.5);
    expect(broken).toMatchObject({
      ratio: null,
      unavailable: { message: expect.stringMatching(/ZeroDivisionError at .*ref\.py:9/) },
    });
    expect(json.warnings).toContainEqual(expect.stringMatching(/wrong is far from the reference/));
  });

  test.runIf(onGpu)("attention's error is at most twice cuDNN's", async () => {
    const { data } = await kw(
      'bench attention --shape batch=2,heads=8,kvHeads=2,seq=1000,causal=true --shape seq=1,dtype=f16 --peer cudnn --repeat 3 --json',
    );
    for (const {
      relativeError,
      peers: [cudnn],
    } of data.results)
      expect(relativeError).toBeLessThan(2 * cudnn.relativeError);
  });
});

test('without PyTorch the peer is unavailable, with the fix, and Python starts only when asked', async () => {
  const python = join(
    folder({ python: '#!/bin/sh\nread line\necho \'{"error": "x", "noTorch": true}\'\n' }),
    'python',
  );
  chmodSync(python, 0o755);
  const options = { cwd: scaleProject({ more: peers }, files), env: { KW_PYTHON: python } };
  const { status, data } = await kw('bench scale.kernel.ts --peer right --json', options);
  expect([status, data.results[0].peers[0].unavailable.fix]).toEqual([
    0,
    expect.stringMatching(/pip install torch/),
  ]);
  expect((await kw('bench scale.kernel.ts --json', options)).data.results[0].peers).toEqual([]);
});
