import type { Shape } from '../../core/operator.ts';
import { formatPairs } from '../../core/shape.ts';
import { clip, indent, kwLine, lines, table } from '../../formats/text.ts';
import type { ListData, OperatorSummary } from './describe.ts';

export function renderList({ operators, tiers }: ListData): string {
  return lines(
    table(
      ['operator', 'variants', 'peers', ''],
      operators.map((operator) => [
        operator.path ?? operator.name,
        clip(operator.variants.map(({ name }) => name).join(', '), 40),
        operator.peers.join(', '),
        operator.summary,
      ]),
    ),
    '',
    table(
      ['tier', 'arch', 'SMs', 'GB/s', '16-bit TFLOP/s'],
      tiers.map(({ name, target, peaks }) => [
        name,
        target.arch,
        target.smCount,
        peaks.gbPerS,
        peaks.tflops.f16,
      ]),
    ),
    '',
    `${kwLine(['list', operators.at(-1)!.path ?? operators[0]!.name])} shows one operator's shapes, variants and knobs.`,
  );
}

export function renderOperator({
  name,
  summary,
  shapes,
  optional,
  variants,
  peers,
}: OperatorSummary): string {
  return lines(
    summary ? `${name}: ${summary}` : name,
    '',
    'shapes (the first gives the defaults)',
    ...shapes.map((shape) => indent(formatPairs(shape))),
    Object.keys(optional).length > 0 && indent(`optional: ${formatPairs(optional as Shape)}`),
    '',
    'variants',
    ...variants.flatMap((variant) => [
      indent(
        `${variant.name}${variant.baseline ? ' (baseline)' : ''}${variant.summary && `: ${variant.summary}`}`,
      ),
      indent(`runs on ${variant.runsOn.join(', ') || 'none of these shapes'}`, '    '),
      ...Object.entries(variant.knobs).map(([knob, values]) =>
        indent(`${knob}: ${values.join(', ')}`, '    '),
      ),
    ]),
    '',
    `peers: ${peers.join(', ') || 'none'}`,
  );
}
