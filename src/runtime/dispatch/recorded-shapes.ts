import { fail } from '../../core/errors.ts';
import type { Operator, Shape } from '../../core/operator.ts';
import { formatPairs, parsePairs, resolveShape } from '../../core/shape.ts';
import { readText } from '../../system/files.ts';
import { shortPath } from '../../system/paths.ts';

/** One line of a shapes file: `operator k=v,...`, or the pairs alone. `#` starts a comment. */
export function readShapeLines(path: string): { operator: string | null; shape: Shape }[] {
  return readText(path)
    .split(/\r\n?|\n/)
    .flatMap((raw, i) => {
      const line = raw.replace(/#.*/, '').trim();
      if (!line) return [];
      const [, operator = null, pairs = line] = /^([^\s=,]+)\s+([^\s=].*)$/.exec(line) ?? [];
      try {
        return [{ operator, shape: parsePairs(pairs) }];
      } catch {
        return fail(
          'bad-file',
          `${shortPath(path)}:${i + 1}: cannot read "${line.slice(0, 80)}".`,
          'Write one shape a line, as `gemm m=128,n=4096,k=4096`.',
        );
      }
    });
}

/** The operator's distinct shapes in a list that a person wrote, or that KW_RECORD_SHAPES recorded. */
export function shapesIn(path: string, operator: Operator): Shape[] {
  const own = readShapeLines(path).filter(
    (line) => (line.operator ?? operator.name) === operator.name,
  );
  if (!own.length)
    fail(
      'bad-file',
      `${shortPath(path)} has no shape of ${operator.name}.`,
      'Record a run that calls it, or list its shapes.',
    );
  const shapes = own.map(({ shape }) => resolveShape(operator, shape));
  return [...new Map(shapes.map((shape) => [formatPairs(shape), shape])).values()];
}
