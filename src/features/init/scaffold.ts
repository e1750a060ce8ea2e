/** Writes a first declaration as text. Whatever the file did not say is marked as a guess. */
import { basename } from 'node:path';
import { type GuessedTensor, local, type Parameters } from './parameters.ts';
import { type GuessedVariant, launcherName } from './variants.ts';

const DEFAULT_BLOCK = '256';
export const GUESS = ' // guess';
const NOT_A_DIMENSION = /^ld|stride|pitch|offset|radius|^r$|^tex[WH]|^pad|tile|seed|^iter|bits$/i;
const HOLDS_INDICES =
  /ind(ex|ic|s\b)|idx|ids?$|offset|pos|len|map|slot|label|target|table|perm|ptr/i;

export const quoted = (text: string) => (/['\\]/.test(text) ? JSON.stringify(text) : `'${text}'`);

interface Building {
  includeDirs: string[];
  defines: object;
  flags: string[];
}

/** A variant's lines for the folders, macros and flags that it has. */
export const buildingFields = ({ includeDirs, defines, flags }: Building): string[] => [
  ...(includeDirs.length ? [`includeDirs: [${includeDirs.map(quoted).join(', ')}],`] : []),
  ...(Object.keys(defines).length ? [`defines: () => (${JSON.stringify(defines)}),`] : []),
  ...(flags.length ? [`flags: [${flags.map(quoted).join(', ')}],`] : []),
];

export const pattern = (names: Iterable<string>) =>
  `{ ${[...names].map((name) => (local(name) === name ? name : `${name}: ${local(name)}`)).join(', ')} }`;

/** Small enough for the cpu device, and a multiple of common tiles where there are several. */
function written(key: string, count: number): number {
  if (/offset|^pad/i.test(key)) return 0;
  if (/bits$/i.test(key)) return 8;
  if (/radius|^r$|^(b|batch\w*|nh|\w*heads|\w*iter\w*|repeat\w*)$/i.test(key)) return 2;
  if (/dilation|^stride_?[hw]$/i.test(key) || /^d[HW]$/.test(key)) return 1;
  if (/^channels$|^k(ernel)?_?([hw]|size)$|^patch/i.test(key)) return 3;
  return count === 1 ? 1000 : 64;
}

function shapeOf(name: string, { width }: GuessedTensor, keys: string[]): string[] {
  const key = (letter: string) => keys.find((own) => own.toLowerCase() === letter);
  const axes = { a: 'mk', b: 'kn', c: 'mn' }[name.toLowerCase().replace(/^d_?|_?(ptr|d)$/g, '')];
  const dimensions = keys.filter((own) => !NOT_A_DIMENSION.test(own));
  const total = keys.find((own) =>
    /^(size|count|len(gth)?|\w*numel|total\w*|num_?el\w*)$/i.test(own),
  );
  const chosen =
    axes && [...'mnk'].every(key)
      ? [...axes].map((letter) => key(letter)!)
      : total
        ? [total]
        : dimensions.slice(
            0,
            dimensions.filter((own) => written(own, 2) === 64).length > 3 ? 3 : 4,
          );
  return [
    ...chosen.map(local),
    ...(width > 1 || !chosen.length ? [String(chosen.length ? width : 1024)] : []),
  ];
}

const isBlockSize = (threads: number) => threads >= 1 && threads <= 1024;

function variantText(
  { name, knobs, callee, args, launch }: GuessedVariant,
  source: string,
  shape: string,
  count: string,
  undefine: string[],
): string {
  const parameters = `(${shape}${knobs.size ? `, ${pattern(knobs.keys())}` : ''})`;
  const block = launch?.block ?? [
    [...knobs].find(
      ([knob, value]) => /BLOCK|THREAD/i.test(knob) && isBlockSize(Number(value)),
    )?.[0] ?? DEFAULT_BLOCK,
  ];
  const shared =
    launch?.sharedBytes && launch.sharedBytes !== '0'
      ? `${launch.sharedBytes},`
      : launch?.usesDynamicShared && `32768,${GUESS}`;
  const own = launch
    ? [
        `plan: ${parameters} => [`,
        '  {',
        `    kernel: ${callee.includes('${') ? `\`${callee}\`` : quoted(callee)},`,
        `    grid: [${launch.grid?.join(', ') ?? `Math.ceil(${count.includes(' ') ? `(${count})` : count} / ${block.length > 1 ? `(${block.join(' * ')})` : block})`}],${launch.grid ? '' : GUESS}`,
        `    block: [${block.join(', ')}],${launch.block ? '' : GUESS}`,
        ...(shared ? [`    sharedBytes: ${shared}`] : []),
        `    args: [${args.join(', ')}],`,
        '  },',
        '],',
      ]
    : [
        `launcher: ${quoted(launcherName(callee))},`,
        `args: ${parameters} => [${args.join(', ')}],`,
      ];
  const fields = [
    `source: ${quoted(`./${basename(source)}`)},`,
    ...(undefine.length
      ? [
          `undefine: [${undefine.map(quoted).join(', ')}], // with which the file turns its kernels off`,
        ]
      : []),
    ...(knobs.size
      ? [`knobs: { ${[...knobs].map(([knob, value]) => `${knob}: [${value}]`).join(', ')} },`]
      : []),
    ...own,
  ];
  return [`    ${name}: {`, ...fields.map((line) => `      ${line}`), '    },'].join('\n');
}

export function scaffold(
  source: string,
  parameters: Parameters,
  variants: GuessedVariant[],
  more: Building & { extraSources: string[]; undefine: string[] },
): string {
  const { tensors, madeUp } = parameters;
  const keys = parameters.keys.size ? [...parameters.keys] : ['n'];
  const shape = pattern(keys);
  const shapes = new Map(
    [...tensors].map(([name, tensor]) => [
      name,
      tensor.size ? [tensor.size] : (tensor.axes ?? shapeOf(name, tensor, keys)),
    ]),
  );
  const output = [...tensors].find(([, { role }]) => role !== 'in')![0];
  const building = [
    ...buildingFields(more),
    ...(more.extraSources.length
      ? [`extraSources: [${more.extraSources.map(quoted).join(', ')}], // guess`]
      : []),
  ].map((line) => `\n      ${line}`);
  const texts = variants.map((variant) =>
    variantText(variant, source, shape, shapes.get(output)!.join(' * '), more.undefine).replace(
      /source: .*/,
      (line) => line + building.join(''),
    ),
  );
  const dimensions = keys.filter((key) => !NOT_A_DIMENSION.test(key)).map(local);
  const sizes = dimensions.length;
  const smallest = sizes > 1 ? `Math.min(${dimensions.join(', ')})` : (dimensions[0] ?? 2);
  const tensorText = ([name, { role, dtype, size }]: [string, GuessedTensor]) => {
    const indexes = role !== 'out' && /^[iu](32|64)$/.test(dtype) && HOLDS_INDICES.test(name);
    const init = indexes ? `, init: { integers: [0, ${smallest}] }` : '';
    return `    ${name}: { role: '${role}', dtype: '${dtype}', shape: [${shapes.get(name)!.join(', ')}]${init} },${size && !init ? '' : GUESS}`;
  };
  return `import { defineOperator${parameters.usesTextures ? ', texture' : ''} } from 'kernelwright';

// Write the reference, then check each line that is marked as a guess.${madeUp.size ? `\n// The values of these are guesses too: ${[...madeUp].join(', ')}.` : ''}
export default defineOperator({
  name: '${basename(source)
    .replace(/\.[^.]*$/, '')
    .replace(/[^\w-]+/g, '-')}',
  shapes: [{ ${keys.map((key) => `${key}: ${written(key, keys.length > 1 ? Math.max(sizes, 2) : 1)}`).join(', ')} }],${GUESS}
  tensors: (${shape}) => ({
${[...tensors].map(tensorText).join('\n')}
  }),
  // Each tensor is a flat Float64Array. Fill the outputs.
  reference: (${pattern(tensors.keys())}, ${shape}) => {
    throw new Error('the reference is not written yet');
  },
  // Faults that only made-up inputs and sizes show count too.
  strict: true,
  variants: {
${texts.join('\n')}
  },
});
`;
}
