/** Traces in the form of PyTorch's profiler, made to order. */
export const event = (cat, name, ts, dur, args = {}) => ({
  ph: 'X',
  cat,
  name,
  pid: 1,
  tid: cat.startsWith('gpu') || cat === 'kernel' ? 7 : 1,
  ts,
  dur,
  args,
});

let correlation = 0;

/** An operator that launches one kernel, which starts `lag` after it. */
export function launch(operator, kernel, ts, dur, { lag = 12, inputs = {}, cat = 'kernel' } = {}) {
  const args = { correlation: ++correlation, stream: 7 };
  return [
    event('cpu_op', operator, ts, 10, inputs),
    event(
      'cuda_runtime',
      cat === 'kernel' ? 'cudaLaunchKernel' : 'cudaMemcpyAsync',
      ts + 4,
      5,
      args,
    ),
    event(cat, kernel, ts + lag, dur, args),
  ];
}

export const traceOf = (events, name = 'NVIDIA H100 80GB HBM3') =>
  JSON.stringify(
    { deviceProperties: [{ id: 0, name, numSms: 132 }], traceEvents: events.flat(3) },
    null,
    1,
  );

export const times = (count, make) => Array.from({ length: count }, (_, i) => make(i));

/** A linear layer's inputs. */
export const linear = (m, n, k) => ({
  'Input type': ['c10::BFloat16', 'c10::BFloat16'],
  'Input Dims': [
    [m, k],
    [k, n],
  ],
  'Input Strides': [
    [k, 1],
    [1, k],
  ],
});
