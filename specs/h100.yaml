version: 1
rules:
  - name: gemm-4096-4096-4096-f32-nt-h100
    match: { operator: gemm, tier: h100, m: 4096, n: 4096, k: 4096, dtype: f32, layout: nt }
    exact: true
    variant: tiled
    knobs: { BLOCK_M: 128, BLOCK_N: 128, BLOCK_K: 8, THREAD_M: 8, THREAD_N: 16 }
    tuned:
      {
        gpu: NVIDIA H100 80GB HBM3,
        compiler: NVRTC 13.0,
        source: 85480cac0f612bb0,
        medianUs: 2725,
        gain: 1,
      }
  - name: reduce-268435456-f32-h100
    match: { operator: reduce, tier: h100, n: 268435456, dtype: f32 }
    exact: true
    variant: tree
    knobs: { THREADS: 512, LOADS: 4 }
    tuned:
      {
        gpu: NVIDIA H100 80GB HBM3,
        compiler: NVRTC 13.0,
        source: 25e6aebe94477797,
        medianUs: 334.8,
        gain: 1,
      }
