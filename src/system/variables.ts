/** The environment variables that bear on CUDA or on Kernelwright. */
export const RELEVANT_VARIABLES = [
  ...['VISIBLE_DEVICES', 'DEVICE_ORDER', 'HOME', 'PATH', 'MODULE_LOADING', 'LAUNCH_BLOCKING'].map(
    (name) => `CUDA_${name}`,
  ),
  ...[
    'DEVICE',
    'AS_TIER',
    'SPECS',
    'CUDA_HOME',
    'HIP_HOME',
    'CACHE_DIR',
    'PYTHON',
    'NVCC',
    'NCU',
    'NSYS',
    'NVDISASM',
    'COMPUTE_SANITIZER',
  ].map((name) => `KW_${name}`),
  ...['LD_LIBRARY_PATH', 'LD_PRELOAD', 'CONDA_PREFIX', 'VIRTUAL_ENV', 'CXX'],
];

export const relevantVariables = (): Record<string, string | undefined> =>
  Object.fromEntries(
    Object.entries(process.env).filter(([name]) => RELEVANT_VARIABLES.includes(name)),
  );
