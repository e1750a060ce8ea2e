/** The step that follows a success, as a call that can be made as it stands. */
import { kwLine } from '../../formats/text.ts';
import { toArguments } from '../../runtime/parameters.ts';
import { isFolder } from '../../system/files.ts';
import { COMMANDS, type CommandName } from '../commands.ts';
import type { Envelope } from '../execute.ts';

export interface Next {
  why: string;
  tool: string;
  arguments: Record<string, unknown>;
}

/** The parts of inputs and results that a next step is made from. */
interface Known {
  operator?: string;
  file?: string;
  session?: string;
  strict?: boolean;
  spec?: unknown;
  shape?: string[];
  source?: string;
  launches?: { index: number; hotLines: unknown[] }[];
  operators?: { name: string; path?: string }[];
}
type Step = [why: string, name: CommandName, input?: Record<string, unknown>];

const subjectOf = ({ operator, shape }: Known) => ({ operator, shape });

function afterProfile(input: Known, { session, launches, source }: Known): Step {
  const [first] = launches ?? [];
  if (source === 'operator' && input.operator)
    return ['Make one change, then check it', 'check', { ...subjectOf(input), strict: true }];
  return first?.hotLines.length
    ? ['See every source line by cost', 'session lines', { session, launch: first.index }]
    : ['See every kernel', 'session find', { session }];
}

const STEPS: Partial<Record<CommandName, (input: Known, data: Known) => Step>> = {
  list: (input, { operators }) => [
    'Check an operator',
    'check',
    { operator: input.operator ?? operators!.find(({ path }) => path)?.path ?? 'reduce' },
  ],
  init: (_, { file }) => [
    'Write the reference in that file and settle its guesses, then check it',
    'check',
    { operator: file },
  ],
  check: (input) =>
    input.strict
      ? ['Time it', 'bench', subjectOf(input)]
      : ['Hold it to the probes too', 'check', { ...subjectOf(input), strict: true }],
  bench: (input) => ['Search its knobs', 'tune', { ...subjectOf(input), out: 'tuned.yaml' }],
  tune: (input, { spec }) =>
    spec
      ? [
          'See that dispatch takes the spec',
          'spec explain',
          { operator: input.operator, spec: [spec] },
        ]
      : ['Keep the winners in a spec', 'tune', { ...subjectOf(input), out: 'tuned.yaml' }],
  'spec explain': ({ operator, shape, spec }) => [
    'Time that choice',
    'bench',
    { operator, shape, spec },
  ],
  compare: () => ['Commit on keep, and undo otherwise; then see the record', 'ledger'],
  profile: afterProfile,
  'session show': afterProfile,
};

function lastResort({ session }: Known, artifact: string | undefined): Step {
  if (session) return ["See the capture's evidence", 'session show', { session }];
  return artifact
    ? ['Gather the saved results on one page', 'report']
    : ['See the operators', 'list'];
}

export function nextStep(
  name: CommandName,
  input: Record<string, unknown>,
  { data, artifact }: Envelope,
): Next {
  const ofSeveral = Boolean(input.more) || (name === 'check' && isFolder(String(input.operator)));
  const [why, next, given = {}] =
    (!ofSeveral && STEPS[name]?.(input, data as Known)) || lastResort(input, artifact);
  const { parameters } = COMMANDS[next];
  const all = {
    include: input.include,
    define: input.define,
    outputDir: input.outputDir,
    ...given,
  };
  const own = Object.entries(all).filter(
    ([key, value]) => value !== undefined && key in parameters,
  );
  return { why, tool: next.replace(' ', '_'), arguments: Object.fromEntries(own) };
}

export function nextText({ why, tool, arguments: input }: Next): string {
  const name = tool.replace('_', ' ') as CommandName;
  return `next: ${why}: ${kwLine([...name.split(' '), ...toArguments(COMMANDS[name].parameters, input)])}`;
}
