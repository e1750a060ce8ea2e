/** The launches and arguments that every variant of the backward has. */
import type { Launch } from '../../core/plan.ts';
import { generalArgument, type Problem, storagesOf } from '../attention/general.ts';

export const commonArguments = (p: Problem) => [
  generalArgument(p),
  {
    o: 'o',
    d_o: 'dO',
    lse: 'lse',
    deltas: 'deltas',
    d_q: 'dQ',
    d_k: 'dK',
    d_v: 'dV',
    d_sinks: p.sinks ? 'dSinks' : null,
  },
];

export const deltasOf = (p: Problem, dtype: 'f32' | 'f64') => ({
  dtype,
  shape: storagesOf(p).rows.dims,
});

export const sinkLaunches = (p: Problem, types: string): Launch[] =>
  p.sinks
    ? [
        {
          kernel: `sink_gradients${types}`,
          grid: [p.heads],
          block: [128],
          args: commonArguments(p),
        },
      ]
    : [];
