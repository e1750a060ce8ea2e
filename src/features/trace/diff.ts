import { extname } from 'node:path';
import { DTYPES, type Dtype } from '../../core/dtypes.ts';
import { fail, pick } from '../../core/errors.ts';
import { readEpsilons } from '../../formats/codepin/epsilon.ts';
import type { Context, InputOf, Outcome } from '../../runtime/command.ts';
import type { TOLERANCES } from '../../runtime/parameters.ts';
import { saveFile } from '../../system/files.ts';
import type { Input } from './command.ts';
import { type DiffData, type DiffOptions, diffTraces } from './divergence.ts';
import type { Flow } from './flow.ts';
import { flowDot, flowSvg, flowText } from './flow-drawing.ts';
import { openTrace } from './open.ts';
import { diffCsv, headline, renderDiff } from './text.ts';

const DEFAULT_LIMIT = 5;

const GRAPH_FORMATS: Record<string, (flow: Flow) => string | Promise<string>> = {
  '.svg': flowSvg,
  '.dot': flowDot,
  '.txt': (flow) => `${flowText(flow)}\n`,
};

export function diffOptions(
  input: InputOf<typeof TOLERANCES> & Pick<Input<'diff'>, 'epsilon' | 'dtype' | 'limit'>,
): DiffOptions {
  const { exact, rtol, atol, epsilon, dtype, limit = DEFAULT_LIMIT } = input;
  if (
    [exact, rtol ?? atol, epsilon].filter((given) => given !== undefined && given !== false)
      .length > 1
  )
    fail(
      'usage',
      '--exact, --rtol or --atol, and --epsilon each set the tolerance.',
      'Give only one of them.',
    );
  if (dtype) pick(DTYPES, dtype, 'dtype');
  const epsilons = epsilon === undefined ? undefined : readEpsilons(epsilon);
  return { exact, rtol, atol, epsilons, untyped: dtype as Dtype | undefined, limit };
}

export function diffOutcome(
  data: DiffData,
  name: string,
  fix: string,
  doubts?: boolean,
): Outcome<DiffData> {
  const first = data.firstDivergence;
  return {
    data,
    text: () => renderDiff(data, doubts),
    verdict: first && { code: 'divergence', message: `The runs part at ${headline(first)}.`, fix },
    artifact: { name, folder: process.cwd() },
  };
}

const FIXES = {
  input:
    'Look at what filled that input: a copy, its initialisation, or a launch that was not recorded.',
  kernel:
    'Look at that kernel. `kw replay` reruns that of an operator, and `kw init --from` lifts that of a program out.',
  path: 'Look at the host code that decides on this launch.',
};

export async function diff(input: Input<'diff'>, context: Context): Promise<Outcome<DiffData>> {
  const options = diffOptions(input);
  const graphs = (input.graph ?? []).map((path) => ({
    path,
    draw: pick(GRAPH_FORMATS, extname(path).toLowerCase(), 'ending of a graph file'),
  }));
  using a = await openTrace(input.a);
  using b = await openTrace(input.b);
  const { data, rows } = diffTraces(a, b, options);
  for (const { trace, cut } of [data.a, data.b])
    if (cut) context.warn(`${trace} is cut off, and is read up to its last whole launch.`);
  if (data.counts.warning)
    context.warn(`Inputs differ, and change no output, in ${data.counts.warning} of the launches.`);
  if (input.csv && input.csv !== '-') saveFile(input.csv, diffCsv(rows));
  for (const { path, draw } of graphs) saveFile(path, await draw(data.graph));
  const outcome = diffOutcome(
    data,
    'traces',
    FIXES[data.firstDivergence?.cause ?? 'input'],
    input.doubts,
  );
  return input.csv === '-' ? { ...outcome, text: () => diffCsv(rows).trimEnd() } : outcome;
}
