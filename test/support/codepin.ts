// Writes logs as CodePin's C++ writer does: two-space indent, and nothing escaped.

export const scalar = (value, type = 'float') => ({ Type: `"${type}"`, Data: [value] });
export const pointer = (values, address, type = 'float') => ({
  Type: '"Pointer"',
  Address: `"${address}"`,
  Data: values.map((value) => (typeof value === 'object' ? value : scalar(value, type))),
});
export const struct = (type, members) => ({
  Type: `"${type}"`,
  Data: Object.entries(members).map(([name, value]) => ({ [name]: value })),
});

function print(node, pad) {
  if (typeof node !== 'object') return String(node);
  const inner = `${pad}  `;
  const items = Object.entries(node).map(
    ([key, value]) => `${inner}${Array.isArray(node) ? '' : `"${key}": `}${print(value, inner)}`,
  );
  return Array.isArray(node)
    ? `[\n${items.join(',\n')}\n${pad}]`
    : `{\n${items.join(',\n')}\n${pad}}`;
}

/** A launch is { kernel, before, after }: its variables at the prolog, and those that have changed by the epilog. */
export function codePinLog(launches, { file = '/src/a.cu', percent = 100 } = {}) {
  const header = {
    'CodePin Random Seed': '"0"',
    'CodePin Sampling Threshold': '"20"',
    'CodePin Sampling Percent': `"${percent}"`,
  };
  const checkpoints = launches.flatMap(({ kernel = 'k', before, after = {}, ms = 1 }) =>
    Object.entries({ prolog: before, epilog: { ...before, ...after } }).map(
      ([phase, CheckPoint]) => ({
        ID: `"${kernel}:${file}:20:5:${phase}"`,
        'Device Name': '"GPU"',
        'Stream Address': '"0"',
        'Free Device Memory': '"400"',
        'Total Device Memory': '"1000"',
        'Elapse Time(ms)': `"${phase === 'prolog' ? 0 : ms}"`,
        CheckPoint,
      }),
    ),
  );
  return `${print([header, ...checkpoints], '')}\n`;
}

/** `count` launches of x = x + 1 in place. From launch `spoiled` on, one element is off. */
export const counting = (count, spoiled = count, kernels = ['step']) =>
  Array.from({ length: count }, (_, i) => {
    const x = (n) => pointer([n, n > spoiled ? -n : n], '0x10', 'int');
    return { kernel: kernels[i % kernels.length], before: { x: x(i) }, after: { x: x(i + 1) } };
  });
