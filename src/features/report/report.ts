import { dirname, join } from 'node:path';
import { fail } from '../../core/errors.ts';
import { counted } from '../../formats/text.ts';
import type { Context } from '../../runtime/command.ts';
import { outputFolder, prepareOutput } from '../../system/artifacts.ts';
import { isFolder, saveFile } from '../../system/files.ts';
import { shortPath } from '../../system/paths.ts';
import { collect } from './collect.ts';
import type { Input } from './command.ts';
import { reportPage } from './html/page.ts';

export async function report(input: Input<'report'>, context: Context) {
  const { title = 'Kernelwright report' } = input;
  const outputDir = shortPath(outputFolder(input));
  const out = input.out ?? join(outputDir, 'report.html');
  if (!/\.html?$/i.test(out))
    fail('usage', `--out names ${out}, which is no HTML file.`, 'End its name in .html.');
  const paths = input.files ?? [outputDir].filter(isFolder);
  const found = collect(paths, context.warn);
  if (!found.artifacts.length && !found.ledger.length) {
    const fix = 'Run a command such as `kw bench gemm` first, or name the files.';
    fail('not-found', `There are no artifacts in ${(input.files ?? [outputDir]).join(', ')}.`, fix);
  }
  if (!input.out) prepareOutput(dirname(out));
  saveFile(out, await reportPage(found, title));
  const data = {
    out,
    artifacts: found.artifacts.map(({ path }) => path),
    devices: found.devices.map(({ name }) => name),
    ledgerEntries: found.ledger.length,
  };
  const text = () =>
    `wrote ${out}, from ${counted(data.artifacts.length, 'artifact')} and ${counted(data.ledgerEntries, 'ledger entry', 'ledger entries')}`;
  return { data, text };
}
