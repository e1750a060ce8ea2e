import { spawn } from 'node:child_process';
import { existsSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { folder, git, kw, lacks, MAIN, write } from './support/kw.ts';
import { SCALE_CU, scaleProject } from './support/scale.ts';
import { SSHD, startSshd } from './support/sshd.ts';

describe.skipIf(lacks(existsSync(SSHD)))('--on', () => {
  let sshd = null;
  beforeAll(async () => {
    sshd = await startSshd();
  });
  afterAll(() => sshd.stop());
  const far = (words, cwd, host = 'far') =>
    kw([...(Array.isArray(words) ? words : words.split(' ')), '--on', host, '--json'], {
      cwd,
      env: sshd.env,
    });
  const farFiles = () =>
    readdirSync(join(sshd.home, 'cache/kernelwright/far/projects'), { recursive: true });

  test('tuning leaves the spec and the artifact here, and private files stay', async () => {
    const cwd = scaleProject(
      {},
      { 'secret.txt': 'key', 'spec.yaml': '# mine\nversion: 1\nrules: []\n' },
    );
    const { json } = await far('tune scale.kernel.ts --out spec.yaml', cwd);
    expect([json.error, existsSync(join(cwd, json.artifact))]).toEqual([undefined, true]);
    expect(readFileSync(join(cwd, 'spec.yaml'), 'utf8')).toMatch(/^# mine.*operator: scale/s);
    expect(farFiles().join()).not.toMatch(/secret/);
    expect((await far('tune scale.kernel.ts', cwd)).data.results[0].reused).toBeGreaterThan(0);
  });

  test('edits, removals, verdicts and revisions carry over', async () => {
    const cwd = scaleProject({}, { 'scale.cu': SCALE_CU.replace('i < n', 'i < n - 1') });
    for (const args of [['init'], ['add', '.'], ['commit', '-m', 'first']]) git(cwd, ...args);
    const wrong = await far('check scale.kernel.ts --no-probes', cwd);
    expect([wrong.status, wrong.data.results[0].faults[0].kind]).toEqual([1, 'unwritten']);
    write(cwd, { 'scale.cu': '#include "body.cuh"\n', 'body.cuh': SCALE_CU });
    const { data, json } = await far('compare scale.kernel.ts --against HEAD --note mended', cwd);
    expect([data.verdict, json.provenance.commit.dirty]).toEqual(['keep', true]);
    expect((await kw('ledger --json', { cwd })).data.entries).toHaveLength(1);
    rmSync(join(cwd, 'body.cuh'));
    expect((await far('check scale.kernel.ts', cwd)).status).toBe(2);
  });

  test('hostile names stay text, and a program prints here', async () => {
    const name = "$(touch owned); it's `x` ü.cu";
    const cwd = folder({
      [name]: '#include <cstdio>\nint main(int, char** argv) { puts(argv[1]); }\n',
    });
    const { status, stdout } = await kw(['run', join(cwd, name), '--on', 'far', '--', '$HOME; a'], {
      cwd,
      env: sshd.env,
    });
    expect([status, stdout]).toEqual([0, expect.stringMatching(/^\$HOME; a\n/)]);
    expect(farFiles().filter((path) => path.endsWith('/owned'))).toEqual([]);
  });

  test.each(['kw', 'ssh'])(
    'when %s is killed, the far work ends, and what it saved comes back later',
    async (victim) => {
      const pidFile = join(folder(), 'pid');
      const hang = `if (n === 9 && !require('node:fs').existsSync(${JSON.stringify(pidFile)})) { require('node:fs').writeFileSync(${JSON.stringify(pidFile)}, String(process.pid)); for (;;); }`;
      const cwd = scaleProject({
        reference: `({ x, y }, { n }) => { ${hang} for (let i = 0; i < n; i++) y[i] = 2.5 * x[i]; }`,
      });
      const words = ['bench', 'scale.kernel.ts', '--shape', 'n=8,9', '--repeat', '3'];
      const near = spawn(process.execPath, [MAIN, ...words, '--on', 'far'], {
        cwd,
        env: { ...process.env, ...sshd.env },
      });
      const pid = await vi.waitUntil(() => existsSync(pidFile) && Number(readFileSync(pidFile)), {
        timeout: 120_000,
      });
      if (victim === 'kw') near.kill('SIGINT');
      else process.kill(Number(readFileSync(join(sshd.home, 'ssh.pid'))), 'SIGKILL');
      const isAlive = () =>
        existsSync(`/proc/${pid}/stat`) && !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'utf8'));
      await vi.waitUntil(() => !isAlive(), { timeout: 30_000 });
      if (victim === 'ssh') await vi.waitUntil(() => near.exitCode === 3, { timeout: 30_000 });
      expect((await far(words, cwd)).status).toBe(0);
      expect(
        readdirSync(join(cwd, 'artifacts')).filter((name) => name.startsWith('bench')),
      ).toHaveLength(2);
    },
  );

  test("the MCP server's tools run there", async () => {
    const [client, cwd] = [new Client({ name: 'test', version: '1' }), scaleProject()];
    const env = { ...process.env, ...sshd.env, CXX: 'no-such-compiler' };
    await client.connect(
      new StdioClientTransport({
        command: process.execPath,
        args: [MAIN, 'mcp', '--on', 'far'],
        cwd,
        env,
      }),
    );
    const { structuredContent } = await client.callTool({
      name: 'check',
      arguments: { operator: 'scale.kernel.ts', noProbes: true },
    });
    await client.close();
    expect([structuredContent.error, existsSync(join(cwd, structuredContent.artifact))]).toEqual([
      undefined,
      true,
    ]);
  });

  test('a wrong key or host is named, with its fix', async () => {
    const { status, json } = await far('doctor', folder(), 'stranger');
    expect([status, json.error.fix]).toEqual([3, expect.stringMatching(/IdentityFile/)]);
    const option = await kw(['doctor', '--on=-oProxyCommand=true', '--json']);
    expect([option.status, option.json.error.message]).toEqual([
      2,
      expect.stringMatching(/no host/),
    ]);
  });
});
