/** The data-flow graph as text, DOT and SVG. Whatever is red is also said in words. */

import { shortName } from '../../formats/kernel-names.ts';
import { clip, lines, microseconds, printable, table } from '../../formats/text.ts';
import type { Flow, FoldLayer, LaunchLayer } from './flow.ts';

const NAME_LENGTH = 56;

function verdictOf({ status, cause, only }: LaunchLayer): string {
  if (only) return status === 'root' ? `ROOT (path): only in ${only}` : `only in ${only}`;
  if (status === 'root') return `ROOT (${cause})`;
  return { match: 'matches', warning: 'harmless difference', inherited: 'inherits the error' }[
    status
  ];
}

function foldText({ first, last, launches, kernels, repeats, statuses }: FoldLayer) {
  const names = kernels.map((kernel) => clip(shortName(kernel), 32)).join(', ');
  const words = {
    match: 'match',
    warning: 'differ harmlessly',
    root: 'are roots',
    inherited: 'inherit an error',
  };
  const counts = Object.entries(statuses).map(
    ([status, count]) =>
      `${count === launches ? `all ${count}` : count} ${words[status as 'match']}`,
  );
  return {
    range: `${first}–${last}`,
    what: repeats ? `${repeats} × (${names})` : `${launches} launches, such as ${names}`,
    verdict: counts.join(', '),
  };
}

export function flowText(flow: Flow): string {
  const ports = (list: LaunchLayer['inputs']) =>
    list.map(({ label, differs }) => (differs ? `${label} DIFFERS` : label)).join(', ') || '-';
  return table(
    null,
    flow.map((layer) => {
      if (layer.kind === 'fold') return Object.values(foldText(layer));
      const { launch, kernel, inputs, outputs, more } = layer;
      const flowing = `(${ports(inputs)}) -> ${ports(outputs)}${more ? `, and ${more} more arguments` : ''}`;
      return [`${launch}:`, `${clip(shortName(kernel), NAME_LENGTH)} ${flowing}`, verdictOf(layer)];
    }),
  );
}

const COLOURS = {
  match: 'color="#64748b" fillcolor="#f1f5f9"',
  warning: 'color="#b45309" fillcolor="#fef3c7"',
  inherited: 'color="#dc2626" fillcolor="#fee2e2"',
  root: 'color="#7f1d1d" fillcolor="#b91c1c" fontcolor="white" penwidth=3',
};

/** Graphviz expands backslashes and HTML entities in a label. */
const label = (...parts: (string | false | null)[]) =>
  `label="${parts
    .filter((part) => typeof part === 'string' && part !== '')
    .map((part) =>
      printable(part as string)
        .replace(/[\\"]/g, '\\$&')
        .replaceAll('&', '&amp;')
        .replace(/\s/g, ' '),
    )
    .join('\\n')}"`;

function kernelNode(layer: LaunchLayer): string {
  const { launch, kernel, device, stream, timeUs, location, status, more } = layer;
  const where = [
    device,
    stream !== null && `stream ${stream}`,
    timeUs !== null && microseconds(timeUs),
  ];
  const text = label(
    `${launch}: ${clip(shortName(kernel), NAME_LENGTH)}`,
    where.filter(Boolean).join(' · '),
    location && (location.length > NAME_LENGTH ? `…${location.slice(-NAME_LENGTH)}` : location),
    more > 0 && `${more} more arguments`,
    verdictOf(layer),
  );
  return `${text} ${COLOURS[status]}`;
}

export function flowDot(flow: Flow): string {
  const statements: string[] = [];
  /** The node of each version that a layer above has left, so that edges show where data goes. */
  const written = new Map<string, string>();
  let above: string[] = [];
  for (const [i, layer] of flow.entries()) {
    const id = `k${i}`;
    const data = (node: string, port: LaunchLayer['inputs'][number], colour: string) => {
      const text = label(clip(port.label, 32), port.differs && 'differs');
      statements.push(
        `${node} [${text} shape=ellipse margin="0.04,0.02" ${port.differs ? colour : 'color="#94a3b8" fillcolor="white"'}]`,
      );
    };
    const edge = (from: string, to: string, red: boolean) =>
      statements.push(`${from} -> ${to}${red ? ' [color="#dc2626" penwidth=2]' : ''}`);
    for (const node of above) statements.push(`${node} -> ${id} [style=invis weight=4]`);
    above = [id];
    if (layer.kind === 'fold') {
      const { range, what, verdict } = foldText(layer);
      const colour =
        COLOURS[layer.statuses.root || layer.statuses.inherited ? 'inherited' : 'match'];
      statements.push(
        `${id} [${label(`launches ${range}`, what, verdict)} style="filled,dashed,rounded" ${colour}]`,
      );
      continue;
    }
    statements.push(`${id} [${kernelNode(layer)}]`);
    const harmless = layer.status === 'warning';
    for (const [n, port] of layer.inputs.entries()) {
      const known = written.get(port.label);
      if (!known) data(`i${i}_${n}`, port, harmless ? COLOURS.warning : COLOURS.inherited);
      edge(known ?? `i${i}_${n}`, id, port.differs && !harmless);
    }
    for (const [n, port] of layer.outputs.entries()) {
      data(`o${i}_${n}`, port, COLOURS.inherited);
      edge(id, `o${i}_${n}`, port.differs);
      written.set(port.label, `o${i}_${n}`);
      if (n === 0) above = [`o${i}_0`];
    }
  }
  return lines(
    'digraph flow {',
    '  graph [ranksep=0.25 nodesep=0.25 pad=0.15]',
    '  node [shape=box style=filled fontname="Helvetica" fontsize=11 height=0.3 margin="0.2,0.06"]',
    '  edge [color="#64748b" arrowsize=0.7]',
    ...statements.map((statement) => `  ${statement}`),
    '}',
    '',
  );
}

export async function flowSvg(flow: Flow): Promise<string> {
  const { instance } = await import('@viz-js/viz');
  const svg = (await instance()).renderString(flowDot(flow), { format: 'svg' });
  const bare = svg.slice(svg.indexOf('<svg')).replace(/<!--.*?-->\n|<title>.*?<\/title>\n/g, '');
  return bare.replace('>', '><title>Data flow, a layer for each launch</title>');
}
