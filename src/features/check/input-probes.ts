/** The contents that the checker makes up for a kernel's tensors. */
import type { Init } from '../../core/operator.ts';

export interface InputProbe {
  title: string;
  /** Replaces the values of each floating-point input that has no `init` of its own. */
  init?: Init;
  /** Its values tie, so that an index or a count among the outputs may have several right answers. */
  ties?: boolean;
  /** What outputs and scratch space hold before the run. */
  garbage?: 'zero' | 'large' | 'negative';
}

export const INPUT_PROBES = {
  // exp overflows f32 above 88, and a square overflows f16 above 255.
  large: { title: 'large inputs', init: { normal: { std: 100 } } },
  tiny: { title: 'tiny inputs', init: { normal: { std: 1e-4 } } },
  negative: { title: 'inputs that are all negative', init: { uniform: [-4, -1] } },
  'large-negative': {
    title: 'inputs that are all large and negative',
    init: { uniform: [-400, -200] },
    ties: true,
  },
  constant: { title: 'constant inputs', init: { constant: 1.5 }, ties: true },
  zero: { title: 'inputs of zeros', init: 'zeros', ties: true },
  'garbage-zero': { title: 'outputs and scratch that start as zeros', garbage: 'zero' },
  'garbage-large': { title: 'outputs and scratch that start as large numbers', garbage: 'large' },
  'garbage-negative': {
    title: 'outputs and scratch that start as large negative numbers',
    garbage: 'negative',
  },
} as const satisfies Record<string, InputProbe>;

export type ProbeName = keyof typeof INPUT_PROBES;

export const PROBE_NAMES = Object.keys(INPUT_PROBES) as ProbeName[];
