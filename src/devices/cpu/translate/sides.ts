/** Adds the calls by which the runtime tells the host's side of a program from the device's. */
import {
  type Declaration,
  launchesIn,
  specifiersOf,
  withMembers,
} from '../../../formats/cuda/outline.ts';
import type { Edits, Tokens } from '../../../formats/cuda/tokens.ts';

const TAKES_DEVICE_MEMORY = /^cudaMem(cpy|set)(Async)?$/;
const ALLOCATES = /^(new|malloc|cudaMalloc|__nv_aligned_device_malloc)$/;

/** Arguments such as `table` and `&counter`, which in host code are not the device's addresses. */
function checkVariablesPassed(edits: Edits, variables: Set<string>): void {
  const { tokens } = edits;
  const copies = tokens.list.flatMap(({ text }, i) =>
    TAKES_DEVICE_MEMORY.test(text) && tokens.at(i + 1) === '(' ? i + 1 : [],
  );
  for (const open of [...launchesIn(tokens).map((site) => site.arguments), ...copies]) {
    for (const [from, to] of tokens.split(tokens.inside(open))) {
      if (!variables.has(tokens.text([from, to]).replace(/^& ?/, ''))) continue;
      edits.before(from, 'kw_cpu::by_name(');
      edits.after(to - 1, ')');
    }
  }
}

function isInSystemHeader({ directives, list }: Tokens, at: number): boolean {
  const mark = directives.findLast(
    ({ start, text }) => start < list[at]!.start && /^# \d/.test(text),
  );
  return /".* 3( 4)?$/.test(mark?.text ?? '');
}

/** It errs towards silence: a function that shares its name with any of the device's is taken for one. */
export function checkSides(
  edits: Edits,
  declarations: Declaration[],
  variables: Set<string>,
  marksHostFunctions = false,
): void {
  const { tokens } = edits;
  const functions = declarations.flatMap(withMembers).filter(({ kind }) => kind === 'function');
  const has = (own: Declaration, words: RegExp) =>
    specifiersOf(tokens, own).some((word) => words.test(word));
  const onDevice = new Set(
    functions.filter((own) => has(own, /^__(device|global)__$/)).map(({ names }) => names[0]),
  );
  for (const own of functions) {
    const { body, names } = own;
    if (body === null || has(own, /^const(expr|eval)$/) || isInSystemHeader(tokens, body)) continue;
    const words = tokens.words(tokens.inside(body));
    const firstOnDevice = has(own, /^__(device|global)__$/) ? 0 : words.indexOf('__device__');
    if (firstOnDevice >= 0 && words.slice(firstOnDevice).some((word) => ALLOCATES.test(word)))
      edits.after(body, ' kw_cpu::note_device_heap();');
    if (marksHostFunctions && !onDevice.has(names[0]))
      edits.after(body, ` kw_cpu::enter_host_function("${names[0]}");`);
  }
  if (variables.size) checkVariablesPassed(edits, variables);
}
