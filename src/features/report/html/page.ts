/** The report: one HTML file with no script, which loads nothing. */

import { minuteOf } from '../../../formats/text.ts';
import { readText } from '../../../system/files.ts';
import { packageFile } from '../../../system/paths.ts';
import { LEDGER_HEADER, ledgerRows } from '../../compare/ledger-text.ts';
import { flowSvg } from '../../trace/flow-drawing.ts';
import { findingLines, summaryText, verdictText } from '../../trace/text.ts';
import type { Artifact } from '../artifacts.ts';
import type { ReportData } from '../collect.ts';
import { deviceSection, ofKind, workloadTable } from './device.ts';
import { type Content, html, htmlTable, Markup } from './markup.ts';

const POLICY = "default-src 'none'; style-src 'unsafe-inline'";

async function divergence({ data }: Artifact<'diff' | 'replay'>): Promise<Content> {
  const details = [
    ...(data.firstDivergence ? findingLines(data.firstDivergence) : []),
    ...data.unseen.map(({ what, count }) => `not seen: ${what} (${count})`),
  ];
  return html`<h3>${verdictText(data)}</h3><p class="quiet">A ${summaryText(data.a)}<br>B ${summaryText(data.b)}</p>
<ul>${details.map((line) => html`<li>${line}</li>`)}</ul>
<div class="flow scroll">${new Markup(await flowSvg(data.graph))}</div>`;
}

function machine(artifacts: Artifact[]): Content[] {
  const validations = ofKind(artifacts, 'validate').map(
    ({
      data,
    }) => html`<h3>Validation of ${data.device?.name ?? 'the machine'}: ${data.passed ? 'passed' : 'failed'}</h3>
${htmlTable(
  ['Step', 'Result', 'Details'],
  data.steps.map(({ name, status, summary }) => [name, status, summary]),
)}
${data.workloads.length > 0 && workloadTable(data.workloads)}`,
  );
  const doctors = ofKind(artifacts, 'doctor').map(
    ({
      data,
      createdAt,
    }) => html`<details><summary>Doctor, ${createdAt.slice(0, 10)}. Next: ${data.next}</summary>
${htmlTable(
  ['Check', 'Status', 'Found'],
  data.checks.map(({ id, status, message }) => [id, status, message]),
)}</details>`,
  );
  return [...validations, ...doctors];
}

export async function reportPage(
  { devices, artifacts, ledger }: ReportData,
  title: string,
): Promise<string> {
  const diffs = [...ofKind(artifacts, 'diff'), ...ofKind(artifacts, 'replay')];
  const traces = ofKind(artifacts, 'trace').map(
    ({ data }) => html`<p class="quiet">Recorded ${summaryText(data)}</p>`,
  );
  const sources = artifacts.map(({ kind, path, createdAt, commit }) => [
    kind,
    path,
    minuteOf(createdAt),
    commit?.slice(0, 8) ?? '-',
  ]);
  const all: [string, Content[]][] = [
    ...devices.map((device): [string, Content[]] => [`On ${device.name}`, [deviceSection(device)]]),
    ['Divergence', [...(await Promise.all(diffs.map(divergence))), ...traces]],
    ['Ledger', ledger.length ? [ledgerTable(ledger)] : []],
    ['Machine', machine(artifacts)],
    [
      'Artifacts',
      sources.length ? [htmlTable(['Kind', 'File', 'When (UTC)', 'Commit'], sources)] : [],
    ],
  ];
  const sections = all.filter(([, parts]) => parts.length);
  return html`<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta http-equiv="Content-Security-Policy" content="${POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1"><title>${title}</title>
<style>${new Markup(readText(packageFile('src/features/report/html/style.css')))}</style></head>
<body><h1>${title}</h1>
<nav>${sections.map(([name], i) => html`<a href="#part-${i}">${name}</a>`)}</nav>
${sections.map(([name, parts], i) => html`<section id="part-${i}"><h2>${name}</h2>${parts}</section>\n`)}</body></html>
`.text;
}

const SHOWN_ENTRIES = 1000;

function ledgerTable(ledger: ReportData['ledger']): Markup {
  const note =
    ledger.length > SHOWN_ENTRIES &&
    html`<p>The last ${SHOWN_ENTRIES} of ${ledger.length} entries. <code>kw ledger</code> prints more.</p>`;
  return html`${note}${htmlTable(LEDGER_HEADER, ledgerRows(ledger.slice(-SHOWN_ENTRIES)))}`;
}
