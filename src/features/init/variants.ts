/** Writes one variant, from what the file says of a launcher or of a kernel's launch. */
import { groupBy, remember } from '../../core/collections.ts';
import { bytesOf } from '../../core/dtypes.ts';
import {
  bareName,
  isTypeParameter,
  likelyArgument,
  type SourceFunction,
  signatureOf,
  splitDemangled,
} from '../../formats/cuda/functions.ts';
import {
  combine,
  constant,
  type Formula,
  type HostCode,
  type Naming,
  parseExpression,
} from '../../formats/cuda/geometry.ts';
import { elementOf } from '../../formats/cuda/layout.ts';
import {
  childrenOf,
  enclosing,
  field,
  launchesOf,
  type Node,
  nameIn,
  within,
} from '../../formats/cuda/syntax.ts';
import { splitList } from '../../formats/cuda/tokens.ts';
import type { Hints, Parameters } from './parameters.ts';
import type { Usage, Usages } from './usage.ts';

export interface Source {
  host: HostCode;
  functions: SourceFunction[];
  usages: Usages;
  /** Whether a function names another, itself or through a macro. */
  mentions(own: SourceFunction, other: SourceFunction): boolean;
  /** The compiler's first instance of a template kernel, asked for only if the text does not say. */
  instanceOf(kernel: string): string | undefined;
}

export interface GuessedVariant {
  name: string;
  knobs: Map<string, string>;
  /** The kernel or the launcher. `${KNOB}` stands for a knob. */
  callee: string;
  args: string[];
  /** Absent for a launcher. A part is absent where the file does not say. */
  launch?: { grid?: string[]; block?: string[]; sharedBytes?: string; usesDynamicShared: boolean };
}

/** A launcher's knobs reach its name as macros, where a plan's are interpolated. */
export const launcherName = (callee: string): string => callee.replace(/\$\{(\w+)\}/g, '$1');

const TUNABLE = /BLOCK|TILE|THREAD|WARPS|^[BT][MNK]$|TPB/i;
const quantity = (code: string): Formula => ({ code });

/** A library's headers have thousands of functions, so the tree is walked once. */
const definitions = new WeakMap<HostCode, Map<string, Node[]>>();

export const definitionOf = ({ host }: Source, { name }: SourceFunction): Node | undefined =>
  remember(definitions, host, () =>
    groupBy(within(host.root, 'function_definition'), (node) =>
      bareName(nameIn(field(node, 'declarator')) ?? ''),
    ),
  ).get(bareName(name))?.[0];

/** Numeric macros that look like tuning choices, and that this code uses. */
function macroKnobs({ host }: Source, code: string): Map<string, string> {
  const used = [...host.macros].filter(
    ([name, { type }]) =>
      type === 'number_literal' && TUNABLE.test(name) && new RegExp(`\\b${name}\\b`).test(code),
  );
  return new Map(used.map(([name, node]) => [name, host.formula(node, {})!.code]));
}

/** Template values become knobs, where they can be read or guessed. `given` is as the file writes them. */
function instantiate(
  own: SourceFunction,
  given: (string | undefined)[],
  knobs: Map<string, string>,
  parameters: Parameters,
) {
  const types = new Map<string, string>();
  const values = own.templateParameters.map((parameter, i) => {
    const { name, initial } = parameter;
    if (!given[i] && !initial) parameters.madeUp.add(name);
    const value = given[i] ?? likelyArgument(parameter) ?? '4';
    if (isTypeParameter(parameter)) types.set(name, value);
    if (knobs.has(value)) return `\${${value}}`;
    if (!/^(\d+|true|false)$/.test(value)) return value;
    knobs.set(name, value);
    return `\${${name}}`;
  });
  return { types, callee: values.length ? `${own.name}<${values.join(', ')}>` : own.name };
}

const argumentsOf = (instance: string | undefined) =>
  splitList(/<(.*)>$/s.exec(splitDemangled(instance ?? '').kernel)?.[1] ?? '');

/** The bytes that the host code allocates or copies for a pointer, as that many elements. */
function readSizes(
  host: HostCode,
  scope: Node | undefined,
  pointers: Map<string, string>,
  naming: Naming,
  parameters: Parameters,
): void {
  for (const call of scope ? within(scope, 'call_expression') : []) {
    const parts = childrenOf(field(call, 'arguments'));
    const place = /^cudaMalloc(Managed)?$/.test(field(call, 'function')!.text)
      ? 1
      : field(call, 'function')!.text === 'cudaMemcpy'
        ? 2
        : 0;
    const bytes = place && parts[place] && host.formula(parts[place], { bound: naming.bound });
    for (const part of bytes ? parts.slice(0, place) : []) {
      const tensor = parameters.tensors.get(pointers.get(/\w+$/.exec(part.text)?.[0] ?? '') ?? '');
      if (!tensor || !bytes) continue;
      const size = bytesOf(tensor.dtype);
      const whole = new RegExp(
        `^\\(?([\\w *]+?)\\)? \\* ${size}$|^${size} \\* \\(?([\\w *]+?)\\)?$`,
      ).exec(bytes.code);
      tensor.size ??=
        whole?.slice(1).find(Boolean) ?? combine(bytes, '/', constant(size), true).code;
    }
  }
}

export async function launcherVariant(
  source: Source,
  own: SourceFunction,
  parameters: Parameters,
): Promise<GuessedVariant> {
  const node = definitionOf(source, own)!;
  const uses = within(source.host.root, 'template_function').filter(
    (use) => field(use, 'name')!.text === bareName(own.name),
  );
  const given = uses
    .map((use) => argumentsOf(use.text))
    .find((values) =>
      values.every((value) => elementOf(value) || /^(\d+|true|false)$/.test(value)),
    );
  const reached = [...source.functions.filter((other) => source.mentions(own, other)), own];
  const knobs = macroKnobs(source, reached.map(({ body }) => body).join());
  const { types, callee } = instantiate(own, given ?? [], knobs, parameters);

  // A launch that a macro hides is taken to pass pointers on under the same names.
  const usages = new Map<string, Usage>();
  for (const other of reached)
    for (const [name, usage] of await source.usages.in(other)) usages.set(name, usage);
  const onHost = new Set(
    within(node, 'pointer_expression').flatMap((use) =>
      use.text.startsWith('*') ? field(use, 'argument')!.text : [],
    ),
  );
  const args = own.parameters
    .filter(({ type }) => !/\bcudaStream_t\b/.test(parameters.resolve(type, { types })))
    .map((parameter, i) =>
      parameters.argument(
        { ...parameter, name: parameter.name || `arg${i + 1}` },
        { types, usages, onHost },
      ),
    );
  const bound = (text: string) =>
    parameters.keys.has(text) ? quantity(parameters.key(text)) : undefined;
  readSizes(
    source.host,
    node,
    new Map(own.parameters.map(({ name }) => [name, name])),
    { bound },
    parameters,
  );
  return { name: bareName(own.name), knobs, callee, args };
}

export async function kernelVariant(
  source: Source,
  own: SourceFunction,
  parameters: Parameters,
): Promise<GuessedVariant> {
  const { host } = source;
  const site = launchesOf(host.root).find(({ kernel }) => kernel === bareName(own.name));
  const scope = site && enclosing(site.node, 'function_definition');
  const knobs = macroKnobs(source, `${own.body} ${scope?.text}`);
  const written = own.templateParameters.map((parameter, i) => {
    const node = site?.templateArguments[i];
    if (!node || knobs.has(node.text) || /^(true|false)$/.test(node.text)) return node?.text;
    return isTypeParameter(parameter)
      ? elementOf(node.text)
        ? node.text
        : undefined
      : host.formula(node, {})?.code;
  });
  const compiled = written.every(Boolean) ? [] : argumentsOf(source.instanceOf(own.name));
  const { types, callee } = instantiate(
    own,
    compiled.length ? compiled : written,
    knobs,
    parameters,
  );
  const hints: Hints = {
    types,
    usages: await source.usages.in(own),
    texel: /\btex\w+\s*<\s*([\w ]+?)\s*>/.exec(parameters.text)?.[1],
  };

  // An argument that cannot be read, or that is a plain size, takes its parameter's name as a shape key.
  const named = own.parameters.map((parameter, i) => ({
    ...parameter,
    name: parameter.name || `arg${i + 1}`,
    given: site?.arguments[i],
  }));
  const isInteger = ({ type, extents }: (typeof named)[number]) =>
    !extents.length &&
    !type.includes('*') &&
    /^[iu]/.test(elementOf(parameters.resolve(type, hints)) ?? '');
  const isSize = ({ given, name }: (typeof named)[number]) => {
    const formula = given && host.formula(given, { unknown: quantity });
    return (
      !formula ||
      /^[A-Za-z_]\w*$/.test(formula.code) ||
      (formula.value !== undefined && !/^B_?[rc]$/.test(name) && !TUNABLE.test(given!.text))
    );
  };
  const sizes = named.filter((parameter) => isInteger(parameter) && isSize(parameter));
  const naming: Naming = {
    bound(text) {
      const size = /^\d/.test(text) ? undefined : sizes.find(({ given }) => given?.text === text);
      const knob = [...knobs.keys()].find(
        (name) =>
          name === text ||
          site?.templateArguments[own.templateParameters.findIndex((one) => one.name === name)]
            ?.text === text,
      );
      return size ? quantity(parameters.key(size.name)) : knob ? quantity(knob) : undefined;
    },
    unknown: (name) => (/\W/.test(name) ? undefined : quantity(parameters.key(name))),
  };
  const args = named.map((parameter) => {
    const isScalar =
      !parameter.extents.length &&
      /^[^*]*$/.test(parameter.type) &&
      elementOf(parameters.resolve(parameter.type, hints));
    const derived =
      isScalar &&
      parameter.given &&
      !sizes.includes(parameter) &&
      host.formula(parameter.given, isInteger(parameter) ? naming : { bound: naming.bound });
    return derived ? derived.code : parameters.argument(parameter, hints);
  });
  readSizes(
    host,
    scope,
    new Map(named.map(({ given, name }) => [given?.text ?? '', name])),
    naming,
    parameters,
  );

  const isOpaque = (part: Node | undefined) =>
    scope &&
    part &&
    new RegExp(`\\bdim3\\W+${part.text.replace(/\W/g, '')}\\b`).test(
      field(scope, 'declarator')!.text,
    );
  const read = site && !site.configuration.some(isOpaque) ? host.geometry(site, naming) : undefined;
  // A fixed grid suits only the size that the file happened to use.
  const grid =
    read?.grid?.some(({ value }) => value === undefined) || !/blockIdx/.test(own.body)
      ? read?.grid
      : undefined;
  // A size of 0 is only where some counter started.
  const codes = (formulas: Formula[] | undefined) =>
    formulas?.every(({ value }) => value !== 0) ? formulas.map(({ code }) => code) : undefined;
  const limit = own.maxThreads && (await parseExpression(own.maxThreads));
  const bounds = limit && host.formula(limit, { bound: naming.bound });
  const launch = {
    grid: codes(grid),
    block: codes(read?.block) ?? codes(bounds ? [bounds] : undefined),
    sharedBytes: read?.sharedBytes?.code,
    usesDynamicShared: /extern\s+__shared__/.test(own.body),
  };
  const isOverloaded = source.functions.some(
    (other) => other.name === own.name && other.line !== own.line,
  );
  const meanings = new Map([
    ...[...knobs.keys()].map((knob) => [knob, `\${${knob}}`] as const),
    ...types,
  ]);
  const signature = isOverloaded ? signatureOf(own, meanings) : '';
  return { name: bareName(own.name), knobs, callee: callee + signature, args, launch };
}
