import { readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { expect, onTestFinished, test, vi } from 'vitest';
import { COMMANDS } from '../dist/app/commands.js';
import { folder, git, MAIN, write } from './support/kw.ts';
import { SCALE_CU, scaleDeclaration, scaleProject } from './support/scale.ts';

async function connect(cwd, ...flags) {
  const client = new Client({ name: 'test', version: '1' });
  const env = { ...process.env, KW_DEVICE: 'cpu' };
  await client.connect(
    new StdioClientTransport({
      command: process.execPath,
      args: [MAIN, 'mcp', ...flags],
      cwd,
      env,
      stderr: 'ignore',
    }),
  );
  onTestFinished(() => client.close());
  const { tools } = await client.listTools();
  const call = (name, input, options) =>
    client.callTool({ name, arguments: input }, { timeout: 200_000, ...options });
  return {
    client,
    tools,
    call,
    data: async (...args) => (await call(...args)).structuredContent.data,
  };
}

const operator = 'scale.kernel.ts';

test('every command is a tool, with schemas', async () => {
  const { tools, call } = await connect(folder());
  expect(tools.map(({ name }) => name)).toEqual(
    Object.keys(COMMANDS).map((name) => name.replace(' ', '_')),
  );
  expect(tools.find(({ name }) => name === 'check')).toMatchObject({
    inputSchema: {
      required: ['operator'],
      properties: { shape: { type: 'array' }, seed: { type: 'integer' } },
    },
    outputSchema: { properties: { data: { required: ['results'] } } },
  });
  expect((await call('check', { operator: 'gemm', sed: 1 })).isError).toBe(true);
  expect(await call('check', { operator: 'gem' })).toMatchObject({
    isError: true,
    structuredContent: { error: { code: 'not-found' } },
  });
});

test('a faulty kernel goes through check, a fix, and compare', async () => {
  const cwd = scaleProject({}, { 'scale.cu': SCALE_CU.replace('i < n', 'i < n - 1') });
  for (const args of [['init'], ['add', '.'], ['commit', '-m', 'first']]) git(cwd, ...args);
  const { call, data } = await connect(cwd);
  const progress = [];
  const faulty = await call(
    'check',
    { operator },
    { onprogress: ({ message }) => progress.push(message) },
  );
  expect(faulty).toMatchObject({
    isError: false,
    structuredContent: { ok: false, data: { results: [{ faults: [{ kind: 'unwritten' }] }] } },
  });
  expect([faulty.content[0].text, progress]).toEqual([
    expect.stringMatching(/only the last element/),
    ['check simple n=1000'],
  ]);
  write(cwd, { 'scale.cu': SCALE_CU });
  expect((await data('check', { operator })).results[0].status).toBe('pass');
  const { structuredContent: compared } = await call('compare', {
    operator,
    against: 'HEAD',
    note: 'the tail',
  });
  expect(compared.data.verdict).toBe('keep');
  expect(
    JSON.parse(readFileSync(join(cwd, compared.artifact), 'utf8')).provenance.command,
  ).toContain('--against=HEAD');
  for (const [name, input] of Object.entries({
    bench: { operator },
    tune: { operator },
    profile: { operator },
    spec_explain: { operator },
    doctor: {},
  }))
    expect([name, (await call(name, input)).isError]).toEqual([name, false]);
});

test('it outlives a crash, a declaration that prints or exits, and sees edits', async () => {
  const cwd = scaleProject({}, { 'scale.cu': SCALE_CU.replace('y[i] =', 'y[1ll << 40] =') });
  const { call, data } = await connect(cwd);
  expect((await data('check', { operator })).results[0].faults[0].kind).toBe('crash');
  write(cwd, { [operator]: 'process.exit(9)' });
  expect((await call('list', { operator })).content[0].text).toMatch(
    /without an answer \(status 9\)/,
  );
  write(cwd, {
    'scale.cu': SCALE_CU,
    [operator]: `${scaleDeclaration({ n: 77 })}console.log('noise');`,
  });
  expect((await data('check', { operator })).results).toMatchObject([
    { status: 'pass', shape: { n: 77 } },
  ]);
});

test('cancelling stops the processes, and frees the device for the next call', async () => {
  const pidFile = join(folder(), 'pid');
  const reference = `() => { require('node:fs').writeFileSync(${JSON.stringify(pidFile)}, String(process.pid)); for (;;); }`;
  const { call, data } = await connect(scaleProject({ reference }));
  const cancellation = new AbortController();
  const hanging = call('check', { operator }, { signal: cancellation.signal }).catch(
    () => 'cancelled',
  );
  const pid = await vi.waitUntil(() => Number(readFileSync(pidFile, { flag: 'a+' })), {
    timeout: 60_000,
  });
  cancellation.abort();
  expect(await hanging).toBe('cancelled');
  expect(
    (await data('check', { operator: 'reduce', shape: ['n=9'], variant: 'naive' })).results[0]
      .status,
  ).toBe('pass');
  expect(() => readFileSync(`/proc/${pid}/environ`)).toThrow();
});

test('answers are bounded, and say what they left out', async () => {
  const { call } = await connect(
    scaleProject({}, { 'scale.cu': SCALE_CU.replace('i < n', 'i < n && n != 290') }),
  );
  const shape = Array.from({ length: 300 }, (_, i) => `n=${i + 1}`);
  const answer = await call('check', { operator, shape });
  const { data, leftOut } = answer.structuredContent;
  expect(JSON.stringify(answer).length).toBeLessThan(30_000);
  expect([data.results.length + leftOut['data.results'], data.results.at(-1).shape]).toEqual([
    300,
    { n: 290 },
  ]);
});

test('programs run only where the user allows it', async () => {
  const [strict, open] = [await connect(folder()), await connect(folder(), '--allow-programs')];
  const calls = [
    ['profile', { program: ['no-such-program'] }],
    ['trace', { program: ['no-such-program'] }],
    ['tune', { operator: 'gemm', slurm: true, sbatch: ['--wrap=true'] }],
  ];
  for (const call of calls)
    expect((await strict.call(...call)).content[0].text).toMatch(/--allow-programs/);
  expect((await open.call(...calls[0])).content[0].text).toMatch(/was not found/);
});

test("tools write only inside the server's folder, unless it is told otherwise", async () => {
  const [cwd, outside] = [scaleProject(), folder()];
  symlinkSync(outside, join(cwd, 'link'));
  const { call } = await connect(cwd);
  for (const input of [{ outputDir: outside }, { junit: '../a.xml' }, { junit: 'link/a.xml' }])
    expect((await call('check', { operator, ...input })).structuredContent.error.fix).toContain(
      '--allow-write',
    );
  expect(readdirSync(outside)).toEqual([]);
  const allowed = await connect(cwd, '--allow-write', outside);
  await allowed.call('check', { operator, noProbes: true, junit: 'link/a.xml' });
  expect(readdirSync(outside)).toEqual(['a.xml']);
});

test('the tool list is small, and it and the resources lead from a bare file to a tuned spec', async () => {
  const cwd = folder({ 'scale.cu': SCALE_CU });
  const { client, tools, call } = await connect(cwd);
  expect(Buffer.byteLength(JSON.stringify(tools))).toBeLessThan(20_000);
  const { resources } = await client.listResources();
  const { uri } = resources.find((resource) =>
    client.getInstructions().includes(`Read ${resource.uri}`),
  );
  const [{ text: manual }] = (await client.readResource({ uri })).contents;
  const { messages } = await client.getPrompt({
    name: 'kw-declare',
    arguments: { subject: 'scale.cu' },
  });
  expect(messages[0].content.text).toMatch(/tuned spec: scale.cu/);

  let next = { tool: 'init', arguments: { file: 'scale.cu' } };
  const path = [];
  let answer = null;
  while (path.at(-1) !== 'spec_explain' && path.length < 9) {
    const { content, structuredContent } = await call(next.tool, next.arguments);
    path.push(next.tool);
    answer = structuredContent;
    expect([next, answer.error]).toEqual([next, undefined]);
    expect(content[0].text).toContain(answer.text);
    expect(content[0].text).toContain(`next: ${answer.next.why}`);
    // The client's own part: the manual's whole example in place of the guesses.
    if (next.tool === 'init')
      write(cwd, { [answer.data.file]: /```ts\n(import .*?)```/s.exec(manual)[1] });
    next = answer.next;
  }
  expect([path, answer.data.source]).toEqual([
    ['init', 'check', 'check', 'bench', 'tune', 'spec_explain'],
    'user',
  ]);
});
