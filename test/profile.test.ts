import { chmodSync, existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { KernelwrightError } from 'kernelwright';
import { describe, expect, test } from 'vitest';
import { seededRandom } from '../dist/core/numbers.js';
import { evidenceSchema } from '../dist/features/profile/schema.js';
import { readProfile } from '../dist/formats/profiles.js';
import { fixture, folder, kw, lacks, PUBLIC_SAMPLES, write } from './support/kw.ts';
import { scaleProject } from './support/scale.ts';

const six = (page) => fixture('ncu', `six.${page}`);
const importing = (files, cwd = folder(), ...flags) =>
  kw(['profile', '--import', ...files, ...flags, '--json'], { cwd });
const importText = (content, ...flags) =>
  importing(['export'], folder({ export: content }), ...flags);

const SIX = [
  ['matvec_q4', 9.28, 27, 'latency', 'load-waits', 14, 71.96],
  ['transpose_conflict', 127.68, 16, 'l1', 'bank-conflicts', 23, 42.81],
  ['copy_strided', 122.66, 18, 'l2', 'uncoalesced-access', 27, 76.98],
  ['copy_stream', 123.84, 16, 'dram', undefined, 31, 96.09],
  ['table_spill', 359.68, 34, 'dram', 'local-memory', 36, 68.4],
  ['fma_chain', 272.42, 16, 'compute', undefined, 44, 85.67],
];

describe('the six sample kernels', () => {
  test.each(['raw.csv', 'details.csv', 'details.txt'])(
    'are diagnosed from %s and the source page',
    async (page) => {
      const { data } = await importing([six(page), six('source.csv')]);
      evidenceSchema.parse(data);
      for (const [
        i,
        [kernel, us, registers, bottleneck, finding, line, totalPct],
      ] of SIX.entries()) {
        const launch = data.launches[i];
        expect(launch).toMatchObject({
          kernel,
          durationUs: expect.closeTo(us, 1.9),
          registers,
          bottleneck,
        });
        expect(launch.hotLines[0]).toMatchObject({ file: 'six.cu', line, totalPct });
        if (finding) expect(launch.findings.map(({ kind }) => kind)).toContain(finding);
        else expect([launch.findings, launch.next.stop]).toEqual([[], true]);
      }
      expect(data.launches[0]).toMatchObject({ samples: 888, hotLines: { 0: { selfPct: 16.67 } } });
      expect(data.launches[1].findings[0].evidence).toMatch(/^16\.[34] million/);
    },
  );

  test('the source page alone claims no bottleneck', async () => {
    const { data } = await importing([six('source.csv')]);
    expect(data.launches[1]).toMatchObject({
      bottleneck: null,
      durationUs: null,
      limits: [expect.stringMatching(/no throughput counters/)],
    });
  });
});

test('sessions are stored once, and answer in bounded pieces', async () => {
  const cwd = folder();
  const ask = (command) => kw(command, { cwd });
  const { session } = (await importing([six('raw.csv'), six('source.csv')], cwd)).data;
  expect((await importing([six('source.csv'), six('raw.csv')], cwd)).data.session).toBe(session);
  expect((await ask('session --json')).data.sessions).toHaveLength(1);
  for (const launch of SIX.keys())
    expect(
      Buffer.byteLength((await ask(`session show ${session} --launch ${launch}`)).stdout),
    ).toBeLessThan(2000);
  expect((await ask('session find copy --json')).data.matches.map(({ launch }) => launch)).toEqual([
    2, 3,
  ]);
  expect((await ask('session lines latest --launch 0 --line six.cu:14 --limit 3')).stdout).toMatch(
    /left out: 46 more; --limit 49/,
  );
  expect(
    (await ask('session metrics latest dram__bytes_read.sum --launch 0 --json')).data.metrics[0],
  ).toMatchObject({ value: 5416704, unit: 'byte' });
  expect((await ask(`session diff ${session} latest --launch 2`)).stdout).toMatch(
    /bottleneck +l2 +l2/,
  );
  expect((await ask('session show latest --format markdown')).stdout).toMatch(
    /### launch 0: matvec\\_q4/,
  );
  expect((await ask('session show latest --launch 9')).status).toBe(2);
  await ask(`session remove ${session.slice(0, 4)}`);
  expect((await ask('session list --json')).data.sessions).toEqual([]);
});

describe('files as people save them', async () => {
  const clean = readFileSync(six('details.csv'), 'utf8');
  const expected = (await importText(clean)).data.launches;
  const locale = (group, decimal) =>
    clean.replace(
      /"(\d[\d,]*(?:\.\d+)?)",$/gm,
      (_, number) => `"${number.replace(/[,.]/g, (mark) => (mark === ',' ? group : decimal))}",`,
    );

  test.each([
    ['decimal commas', locale('.', ',')],
    ['thin spaces', locale('\u202f', ',')],
    ['apostrophes', locale("'", '.')],
    ['UTF-16 and CRLF', Buffer.from(`\ufeff${clean.replaceAll('\n', '\r\n')}`, 'utf16le')],
    ['gzip', gzipSync(clean)],
    ['semicolons', clean.replaceAll('","', '";"').replace(/",$/gm, '";')],
    ['program output around it', `==PROF== Connected\nloss "0.5\n${clean}done, 3 "epochs"\n`],
  ])('%s', async (_, content) => {
    const { data, json } = await importText(content);
    expect([data.launches, json.warnings]).toEqual([expected, []]);
  });

  test('nan and n/a are null', async () => {
    const { data } = await importText(
      clean.replace('"9.28"', '"nan"').replace('"127.68"', '"n/a"'),
    );
    expect(data.launches.slice(0, 3).map(({ durationUs }) => durationUs)).toEqual([
      null,
      null,
      122.66,
    ]);
  });

  test('a cut-off file gives what is whole', async () => {
    const { data, json } = await importText(clean.slice(0, clean.indexOf('"122.66"') + 3));
    expect(data.launches.map(({ durationUs }) => durationUs)).toEqual([9.28, 127.68, null]);
    expect(json.warnings).toEqual([expect.stringMatching(/cut off/)]);
  });

  test('a number that could be read two ways asks for --decimal', async () => {
    const doubtful =
      '"ID","Kernel Name","Metric Name","Metric Unit","Metric Value"\n"0","k","Duration","us","1,420"\n';
    expect((await importText(doubtful)).json.error.fix).toMatch(/--decimal/);
    expect((await importText(doubtful, '--decimal', 'comma')).data.launches[0].durationUs).toBe(
      1.42,
    );
    expect(
      (await importText(`${doubtful}"0","k","Waves Per SM","","0,48"\n`)).data.launches[0]
        .durationUs,
    ).toBe(1.42);
  });

  test('the text layout of 2020', async () => {
    const rule = `    ${'-'.repeat(40)} ${'-'.repeat(15)} ${'-'.repeat(20)}`;
    const row = (name, unit, value) =>
      `    ${name.padEnd(40)} ${unit.padStart(15)} ${value.padStart(20)}`;
    const text = [
      '  add(float*, int), 2020-Jun-03 10:11:12, Context 1, Stream 7',
      '    Section: GPU Speed Of Light',
      rule,
      row('SOL DRAM', '%', '88.10'),
      row('Duration', 'msecond', '1.42'),
      row('SM [%]', '%', '9.50'),
      rule,
      '',
    ];
    expect((await importText(text.join('\n'))).data.launches).toMatchObject([
      { kernel: 'add(float*, int)', durationUs: 1420, bottleneck: 'dram' },
    ]);
  });

  test.each([
    ['', /is empty/],
    ['name,age\nada,36\n', /has no table/],
    ['{"a": 1}', /no GPU kernel events/],
    ['['.repeat(9000), /nested deeper/],
    [Buffer.from('SQLite format 3\0'), /SQLite/],
    ['==ERROR== ERR_NVGPUCTRPERM - The user does not have permission\n', /counters were denied/],
  ])('other files are refused by cause: %#', async (content, message) => {
    const { status, json } = await importText(content);
    expect([status, json.error.message]).toEqual([2, expect.stringMatching(message)]);
  });
});

test('the readers survive seeded mutation', async () => {
  const random = seededRandom(11);
  const cwd = folder();
  const trace = JSON.stringify({
    traceEvents: Array(20).fill({ cat: 'kernel', name: 'k', dur: 2, args: {} }),
  });
  const nsys = `Time (%),Total Time (ns),Instances,Name\n${'50.0,1000,2,"k<a, b>"\n'.repeat(20)}`;
  let readable = 0;
  for (const sample of [
    ...readdirSync(fixture('ncu')).map((name) =>
      readFileSync(fixture('ncu', name)).subarray(0, 30000),
    ),
    Buffer.from(trace),
    Buffer.from(nsys),
  ]) {
    for (let turn = 0; turn < 60; turn++) {
      const bytes = Buffer.from(sample).subarray(0, sample.length * (0.3 + random()));
      for (let i = 0; i < 1 + turn / 3; i++)
        bytes[Math.floor(random() ** 3 * bytes.length)] =
          '",\n-0 {'.charCodeAt(Math.floor(random() * 9)) || 255 * random();
      write(cwd, { mutant: bytes });
      await readProfile(join(cwd, 'mutant')).then(
        () => readable++,
        (error) => expect(error).toBeInstanceOf(KernelwrightError),
      );
    }
  }
  expect(readable).toBeGreaterThan(100);
});

test.each(['nan', 'n/a', '', '#DIV/0!', '50.0'])(
  'a share of "%s" loses no kernel of an nsys summary',
  async (share) => {
    const cwd = scaleProject(
      {},
      {
        'sum.csv': `Time (%),Total Time (ns),Instances,Name\n${share},3000,2, "k<a, b>"\n25.0,1000,1,other\n`,
      },
    );
    const { data } = await kw('profile --import sum.csv --json', { cwd });
    expect(data.kernels).toMatchObject([
      { kernel: 'k<a, b>', launches: 2, totalUs: 3 },
      { kernel: 'other', launches: 1, totalUs: 1 },
    ]);
  },
);

test('an nsys row with no time is left out, with a warning', async () => {
  const cwd = folder({
    'sum.csv': 'Time (%),Total Time (ns),Instances,Name\n75.0,n/a,2,k\n25.0,1000,1,other\n',
  });
  const { data, json } = await kw('profile --import sum.csv --json', { cwd });
  expect([data.kernels.length, json.warnings]).toEqual([
    1,
    [expect.stringMatching(/1 damaged row/)],
  ]);
});

test('without counters, profile still gives time, and the ledger records the decision', async () => {
  const cwd = scaleProject();
  const { status, data } = await kw('profile scale.kernel.ts --json', { cwd });
  expect([status, data.launches[0].bottleneck, data.benchmark.onCpu]).toEqual([0, null, true]);
  expect(data.limits).toContainEqual(expect.stringMatching(/No counters/));
  await kw(
    [
      'compare',
      'scale.kernel.ts',
      '--against',
      'simple',
      '--evidence',
      data.session,
      '--note',
      'wider | <b>loads',
    ],
    { cwd },
  );
  expect((await kw('ledger', { cwd })).stdout).toMatch(
    new RegExp(
      `none claimed \\| wider \\\\\\| &lt;b&gt;loads \\| \\w+ \\|.*session ${data.session}, artifacts/compare-scale`,
    ),
  );
});

test('denied counters are explained', async () => {
  const cwd = folder({ ncu: '#!/bin/sh\necho "==ERROR== ERR_NVGPUCTRPERM"; exit 1\n' });
  chmodSync(join(cwd, 'ncu'), 0o755);
  const { status, json } = await kw('profile --json -- true --flag', {
    env: { KW_NCU: join(cwd, 'ncu') },
  });
  expect([status, json.error.fix]).toEqual([3, expect.stringMatching(/host's administrator/)]);
});

test('version 1 of sessions and ledgers opens', async () => {
  const flags = ['--output-dir', fixture('formats'), '--json'];
  expect((await kw(['session', 'show', 'latest', ...flags])).data.launches[0]).toMatchObject({
    kernel: 'matvec_q4',
    bottleneck: 'latency',
    hotLines: { 0: { totalPct: 71.96 } },
  });
  expect((await kw(['ledger', ...flags])).data.entries).toMatchObject([
    { verdict: 'keep', evidence: { bottleneck: 'latency' } },
  ]);
});

// The right values come from SOURCES.tsv beside the samples.
const listed = existsSync(PUBLIC_SAMPLES)
  ? readFileSync(join(PUBLIC_SAMPLES, 'SOURCES.tsv'), 'utf8')
      .split('\n')
      .filter((row) => /^(ncu|nsys|torch)/.test(row))
      .map((row) => row.split('\t'))
  : [];

test.skipIf(lacks(listed.length))(
  'public profiles give their listed values (skipped where KW_TEST_SAMPLES has none)',
  async () => {
    expect(listed).not.toEqual([]);
    for (const [file, , , , , , truths] of listed) {
      const { launches, kernels } = (await importing([join(PUBLIC_SAMPLES, file)])).data;
      const total = (key) => kernels.reduce((sum, kernel) => sum + kernel[key], 0);
      const found = {
        launches: total('launches'),
        kernel_launches: total('launches'),
        kernel_events: total('launches'),
        kernel_total_us: total('totalUs').toFixed(3) * 1,
        first_kernel: launches[0]?.kernel,
        duration_us: launches[0]?.durationUs ?? 'absent',
        registers: launches[0]?.registers ?? 'absent',
        summary_groups: launches.length,
        first_invocations: launches[0]?.invocations,
        distinct_kernels: kernels.length,
        kernels: kernels.length,
        top_kernel: kernels[0].kernel,
        top_total_us: kernels[0].totalUs,
        top_total_ns: Math.round(kernels[0].totalUs * 1e3),
        top_instances: kernels[0].launches,
        nan_launch_id: launches.findIndex(({ durationUs }) => durationUs === null),
      };
      for (const [, key, value] of truths.matchAll(/(?:^|;)(\w+)=([^;]*)/g))
        if (key in found) expect(`${file} ${key}=${found[key]}`).toBe(`${file} ${key}=${value}`);
    }
  },
);
