import { spawnSync } from 'node:child_process';
import { cpSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { chromium } from 'playwright-core';
import { expect, onTestFinished, test } from 'vitest';
import { codePinLog, counting } from './support/codepin.ts';
import { fixture, folder, kw, lacks, write } from './support/kw.ts';

const NAME = '</script><b>=1+1';
const browserPath =
  process.env.KW_TEST_CHROMIUM ??
  spawnSync('which', ['chromium'], { encoding: 'utf8' }).stdout.trim();

// Stored results of every kind, in which an operator, a kernel and a note bear a hostile name.
const cwd = folder({
  'a.json': codePinLog(counting(40, 40, [NAME])),
  'b.json': codePinLog(counting(40, 9, [NAME])),
  ...Object.fromEntries(
    readdirSync(fixture('ncu')).map((name) => [
      name,
      readFileSync(fixture('ncu', name), 'utf8').replaceAll('matvec_q4', NAME),
    ]),
  ),
});
cpSync(fixture('formats/artifacts-v1'), join(cwd, 'artifacts'), { recursive: true });
const bench = JSON.parse(readFileSync(join(cwd, 'artifacts/bench.json'), 'utf8'));
const renamed = {
  ...bench.data,
  operator: NAME,
  device: { ...bench.data.device, name: 'Another GPU' },
};
const entry = JSON.parse(readFileSync(fixture('formats/ledger.jsonl'), 'utf8'));
write(cwd, {
  'artifacts/other.json': JSON.stringify({ ...bench, data: renamed }),
  'artifacts/ledger.jsonl': JSON.stringify({ ...entry, note: NAME }),
  'artifacts/stray.json': '{"not": "ours"}',
});
const profiled = await kw('profile --import six.raw.csv six.source.csv --format markdown', { cwd });
const diffed = await kw('diff a.json b.json --csv -', { cwd });
const made = await kw(['report', '--title', NAME, '--json'], { cwd });

test('version 1 of every artifact opens, and a stray file is named', () => {
  expect([made.status, made.json.warnings]).toEqual([
    0,
    [expect.stringMatching(/stray\.json is not an artifact/)],
  ]);
  expect(made.data.artifacts.length).toBe(readdirSync(fixture('formats/artifacts-v1')).length + 3);
});

test('a hostile name stays text in Markdown and CSV', async () => {
  for (const { stdout } of [profiled, await kw('ledger', { cwd })])
    expect(stdout).toContain('&lt;/script&gt;&lt;b&gt;=1+1');
  expect(diffed.stdout.split('\n')[1].split(',')[2]).toBe(NAME);
});

test.each([
  ['report nowhere.json', /no file nowhere.json/],
  ['report a.json', /not an artifact/],
  ['report --out a.json', /no HTML file/],
  ['report --output-dir empty', /no artifacts in empty/],
])('kw %s is refused', async (command, message) => {
  const { status, stderr } = await kw(command, { cwd });
  expect([status, stderr]).toEqual([2, expect.stringMatching(message)]);
});

test.skipIf(lacks(browserPath)).each(['light', 'dark'])('in Chromium, %s', async (colorScheme) => {
  const browser = await chromium.launch({ executablePath: browserPath });
  onTestFinished(() => browser.close());
  const page = await browser.newPage({
    colorScheme,
    offline: true,
    viewport: { width: 1100, height: 800 },
  });
  const events = [];
  page
    .on('request', (request) => events.push(request.url()))
    .on('console', (message) => events.push(message.text()));
  const url = pathToFileURL(join(cwd, made.data.out)).href;
  await page.goto(url);
  expect([events, await page.title(), await page.locator('script, b').count()]).toEqual([
    [url],
    NAME,
    0,
  ]);
  for (const part of ['.chart text', '.flow text', 'summary', 'td'])
    expect(await page.locator(part, { hasText: NAME }).count()).toBeGreaterThan(0);

  const section = page.locator('section', {
    has: page.getByRole('heading', { name: 'On Another GPU' }),
  });
  const drawn = (selector) => section.locator(selector).count();
  expect([await drawn('.chart rect'), await drawn('.chart circle')]).toEqual(
    Array(2).fill(bench.data.results.length),
  );
  expect(await page.locator('.source tr', { hasText: '72.0%' }).count()).toBe(1);
  const [background, text, overflow] = await page.evaluate(() => {
    const { backgroundColor, color } = getComputedStyle(document.body);
    const red = (value) => Number(/\d+/.exec(value)[0]);
    return [red(backgroundColor), red(color), document.documentElement.scrollWidth > innerWidth];
  });
  expect([background > 200, text > 200, overflow]).toEqual([
    colorScheme === 'light',
    colorScheme === 'dark',
    false,
  ]);
});
