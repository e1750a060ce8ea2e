import { existsSync, readFileSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { profile } from 'kernelwright';
import { expect, test } from 'vitest';
import { isLibraryKernel } from '../dist/formats/kernel-names.js';
import { readProfile } from '../dist/formats/profiles.js';
import { folder, lacks, PUBLIC_SAMPLES } from './support/kw.ts';
import { event, launch, times, traceOf } from './support/traces.ts';

const read = (path) => profile({ import: [path], outputDir: folder() });
const saved = (content) => join(folder({ export: content }), 'export');
const importing = (content) => read(saved(content));
const totals = ({ data }) =>
  data.kernels.map(({ kernel, launches, totalUs }) => [kernel, launches, totalUs]);

/** Right-aligned under a rule, as nsys prints. */
function aligned(...rows) {
  const widths = rows[0].map((_, i) => Math.max(...rows.map((row) => row[i].length)));
  const [header, ...rest] = rows.map(
    (row) => ` ${row.map((cell, i) => cell.padStart(widths[i])).join('  ')}\n`,
  );
  return `${header} ${widths.map((width) => '-'.repeat(width)).join('  ')}\n${rest.join('')}\n`;
}
const summary = (count, name, ...rows) =>
  aligned(['Time (%)', 'Total Time (ns)', count, 'Avg (ns)', name], ...rows);
const KERNELS = summary(
  'Instances',
  'Name',
  ['75.0', '3,000,000', '30', '100,000.0', 'mix<int, 4>(int *, int)'],
  ['25.0', '1,000,000', '5', '200,000.0', 'fold'],
);
const CALLS = summary('Num Calls', 'Name', ['99.0', '900,000,000', '3', '300,000,000.0', 'poll']);
const RANGES = summary('Instances', 'Range', ['99.0', '8,000,000', '2', '4,000,000.0', 'epoch']);

test.each([
  ['nsys among its other tables', CALLS + KERNELS + RANGES + CALLS],
  ['nsys with its spaces collapsed', KERNELS.replace(/ +/g, ' ')],
  ['nsys with its first line unindented', KERNELS.trimStart()],
  [
    'nsys in colour, with no-break spaces',
    KERNELS.replaceAll(' ', '\u00a0').replace('fold', '\x1b[32mfold\x1b[0m'),
  ],
  [
    'nsys as a Markdown table',
    '| Name | Total Time (ms) | Instances |\n|---|---|---|\n| mix<int, 4>(int *, int) | 3.0 | 30 |\n| fold | 1.0 | 5 |\n| Total | 4.0 | 35 |\n',
  ],
  [
    'nsys copied from its window',
    'Time\tTotal Time\tInstances\tName\n75.0%\t3.000 ms\t30\tmix<int, 4>(int *, int)\n25.0%\t1.000 ms\t5\tfold\n',
  ],
  [
    'nsys as JSON',
    JSON.stringify(
      [
        ['mix<int, 4>(int *, int)', 3e6, 30],
        ['fold', 1e6, 5],
      ].map(([Name, ns, Instances]) => ({ 'Total Time (ns)': ns, Instances, Name })),
    ),
  ],
  [
    'nvprof before it had types',
    '==9== Profiling result:\nTime(%)      Time     Calls       Avg  Name\n 75.00%  3.0000ms        30  100.00us  mix<int, 4>(int *, int)\n 25.00%  1.0000ms         5  200.00us  fold\n\n==9== API calls:\nTime(%)      Time     Calls       Avg  Name\n 99.00%  1.20000s         2  600.00ms  cudaMalloc\n',
  ],
  [
    "PyTorch's averages, with a range",
    aligned(
      ['Name', 'Self CPU', 'CPU total', 'Self CUDA', '# of Calls'],
      ['my_layer', '0.000us', '0.000us', '4.100ms', '1'],
      ['my_layer', '90.000us', '1.200ms', '0.000us', '1'],
      ['aten::mix', '1.000ms', '1.100ms', '3.000ms', '30'],
      ['mix<int, 4>(int *, int)', '0.000us', '0.000us', '3.000ms', '30'],
      ['fold', '0.000us', '0.000us', '1.000ms', '5'],
    ),
  ],
])('only kernels are kernels: %s', async (_, content) => {
  const result = await importing(content);
  expect([totals(result), result.warnings]).toEqual([
    [
      ['mix<int, 4>(int *, int)', 30, 3000],
      ['fold', 5, 1000],
    ],
    [],
  ]);
});

test.each(['gpu__time_duration.sum', 'GPU__TIME_DURATION.SUM', 'Gpu__Time_Duration.Sum'])(
  "a raw page's %s is the duration",
  async (metric) => {
    const { data } = await importing(`Kernel Name,Block Size,${metric}\nk,"(32, 1, 1)",48200\n`);
    expect(data.launches[0].durationUs).toBe(48.2);
  },
);

test('a second run replaces nothing, and is counted', async () => {
  const twice = await importing(KERNELS + KERNELS.replace('3,000,000', '9,000,000'));
  expect([totals(twice)[0][2], twice.warnings.join()]).toEqual([
    3000,
    expect.stringMatching(/2 kernel\(s\) again/),
  ]);
  const section = (ms) => `  Section: Speed\n  -------- ------- -----\n  Duration msecond  ${ms}\n`;
  const { data, warnings } = await importing(
    `k (1, 1, 1)x(32, 1, 1), Context 1, Stream 7\n${section('1.50')}${section('9.50')}`,
  );
  expect([data.launches[0].durationUs, warnings]).toEqual([
    1500,
    [expect.stringMatching(/1 run\(s\) that lack/)],
  ]);
});

test('any name in a trace leaves every kernel', async () => {
  const name = fc.string({ unit: fc.constantFrom(...'ab"\\{}[]:, \n\x01é'), maxLength: 12 });
  await fc.assert(
    fc.asyncProperty(name, fc.nat(299), fc.boolean(), async (text, place, minified) => {
      const events = times(300, (i) => [
        ...(i === place ? [event('python_function', 'HERE', i, 1)] : []),
        event('kernel', 'k', 3 * i, 2, { nested: [{ a: 1 }, { b: 2 }] }),
      ]);
      const json = minified ? JSON.stringify(JSON.parse(traceOf(events))) : traceOf(events);
      const { timelines } = await readProfile(saved(json.replace('HERE', () => text)));
      expect([timelines[0].kernels.count, timelines[0].kernels.us]).toEqual([300, 600]);
    }),
    { seed: 5, numRuns: 120 },
  );
});

test('a trace that is cut off gives what is whole, and one too large is refused unread', async () => {
  const trace = traceOf(times(3, (i) => launch('aten::add', 'k', 20 * i, 2)));
  const cut = await importing(trace.slice(0, -60));
  expect([totals(cut), cut.warnings[0]]).toEqual([[['k', 2, 4]], expect.stringMatching(/cut off/)]);
  const path = saved(trace);
  truncateSync(path, 9e9);
  await expect(read(path)).rejects.toThrow(/the limit for this kind of file/);
});

const details = (kernel, shares) =>
  `ID,Kernel Name,Metric Name,Metric Unit,Metric Value\n${Object.entries(shares)
    .map(([unit, pct]) => `0,"${kernel}",${unit} Throughput,%,${pct}\n`)
    .join('')}`;

test("advice never edits a library's kernel, and a capped share is not called measured", async () => {
  const shares = { DRAM: 20.5, 'L2 Cache': 101.3, 'Compute (SM)': 30.5 };
  const { data, text } = await importing(
    details('void at::native::reduce_kernel<512>(int)', shares),
  );
  expect(data.launches[0]).toMatchObject({
    roofline: { l2Pct: 100 },
    basis: { roofline: 'estimated' },
    next: { change: expect.stringMatching(/library's kernel/), mostGainPct: null },
  });
  expect(text).not.toMatch(/lineinfo|at most 0%/);
  expect((await importing(details('mine<at::native::Add>(int)', shares))).text).toMatch(
    /larger tiles.*lineinfo/s,
  );
});

test.each([
  ['void native::vectorized_elementwise_kernel<4, native::FillFunctor<int>>(int)', true],
  ['void <unnamed>::softmax_warp_forward<float, 8>(float *)', true],
  ['void reduce_kernel<512, 1, ReduceOp<float, Sum>>(T3)', true],
  ['ampere_sgemm_128x64_nn', true],
  ['void reduce_kernel<256>(float *)', false],
  ['sgemm_tiled(float *)', false],
])("whether %s is a library's", (name, expected) => {
  expect(isLibraryKernel(name)).toBe(expected);
});

test("a wrapper's inline assembly is charged to its caller", async () => {
  const sass = '"","","0x10","LDG R1","300"';
  const page = [
    '"File Path","a.cu"',
    '"Function Name","k"',
    '"Line No","Source","Address","Source","# Samples"',
    '"3","asm volatile(load);","-","-","300"',
    sass,
    '"9","v = load(p);","-","-","300"',
    sass,
    '',
  ];
  expect((await importing(page.join('\n'))).data.launches[0].hotLines).toMatchObject([
    { line: 9, selfPct: 100, totalPct: 100 },
  ]);
});

const CASES = join(PUBLIC_SAMPLES, '../imports/CASES.tsv');
const cases = (existsSync(CASES) ? readFileSync(CASES, 'utf8').trim().split('\n').slice(1) : [])
  .map((row) => row.split('\t'))
  .filter(([, kernels]) => kernels !== '-');

test.skipIf(lacks(cases.length))(
  'the listed imports give their values (skipped where KW_TEST_SAMPLES has none)',
  async () => {
    for (const [file, count, top, us] of cases) {
      const { kernels } = (await read(join(CASES, '..', file))).data;
      expect([
        file,
        kernels.length,
        kernels[0].kernel.replace(/\(.*/, ''),
        kernels[0].totalUs,
      ]).toEqual([file, Number(count), top, JSON.parse(us)]);
    }
  },
);
