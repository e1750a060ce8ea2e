import type { Variant } from '../../core/operator.ts';
import { readSources } from '../../devices/compile/sources.ts';
import { sha256 } from '../../system/files.ts';
import { INCLUDE_DIR } from '../../system/paths.ts';
import type { RuleText } from './spec-schema.ts';

/** Covers the source and its headers. It is the same wherever they lie, and with any line ends. */
export function sourceHash(variant: Pick<Variant, 'source' | 'includeDirs'>): string {
  const texts = readSources(variant.source, [...(variant.includeDirs ?? []), INCLUDE_DIR]).values();
  return sha256([...texts].join('\0').replaceAll('\r\n', '\n')).slice(0, 16);
}

/** Why a tuned rule's measurement may no longer hold. Facts that are not given are not compared. */
export function whyStale(
  { tuned }: RuleText,
  variant: Variant,
  now: { gpu?: string; compiler?: string } = {},
): string[] {
  if (!tuned) return [];
  const differs = (then?: string, current?: string) => then && current && then !== current;
  return [
    tuned.source &&
      tuned.source !== sourceHash(variant) &&
      'the source has changed since it was tuned',
    differs(tuned.gpu, now.gpu) && `it was tuned on ${tuned.gpu}, not ${now.gpu}`,
    differs(tuned.compiler, now.compiler) &&
      `it was tuned with ${tuned.compiler}, not ${now.compiler}`,
  ].filter((reason): reason is string => Boolean(reason));
}
