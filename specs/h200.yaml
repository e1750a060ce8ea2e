version: 1
rules:
  - name: gemm-4096-4096-4096-bf16-nt-h200
    match: { operator: gemm, tier: h200, m: 4096, n: 4096, k: 4096, dtype: bf16, layout: nt }
    exact: true
    variant: wgmma
    knobs: { BLOCK_M: 128, BLOCK_N: 256, CLUSTER_M: 2, CLUSTER_N: 1, SPLIT_K: 1, TRANSPOSED: 0 }
    tuned:
      { gpu: NVIDIA H200, compiler: NVRTC 13.0, source: 303ee4a8d15d117c, medianUs: 209.2, gain: 1 }
  - name: gemm-4096-4096-4096-f16-nn-h200
    match: { operator: gemm, tier: h200, m: 4096, n: 4096, k: 4096, dtype: f16, layout: nn }
    exact: true
    variant: wgmma
    knobs: { BLOCK_M: 128, BLOCK_N: 256, CLUSTER_M: 2, CLUSTER_N: 1, SPLIT_K: 1, TRANSPOSED: 0 }
    tuned:
      { gpu: NVIDIA H200, compiler: NVRTC 13.0, source: 303ee4a8d15d117c, medianUs: 218.3, gain: 1 }
  - name: gemm-4096-4096-14336-bf16-nt-h200
    match: { operator: gemm, tier: h200, m: 4096, n: 4096, k: 14336, dtype: bf16, layout: nt }
    exact: true
    variant: wgmma
    knobs: { BLOCK_M: 128, BLOCK_N: 256, CLUSTER_M: 2, CLUSTER_N: 1, SPLIT_K: 1, TRANSPOSED: 0 }
    tuned:
      { gpu: NVIDIA H200, compiler: NVRTC 13.0, source: 303ee4a8d15d117c, medianUs: 712.5, gain: 1 }
  - name: gemm-4096-4096-4096-bf16-tn-h200
    match: { operator: gemm, tier: h200, m: 4096, n: 4096, k: 4096, dtype: bf16, layout: tn }
    exact: true
    variant: wgmma
    knobs: { BLOCK_M: 128, BLOCK_N: 256, CLUSTER_M: 2, CLUSTER_N: 1, SPLIT_K: 1, TRANSPOSED: 0 }
    tuned:
      { gpu: NVIDIA H200, compiler: NVRTC 13.0, source: 303ee4a8d15d117c, medianUs: 209.3, gain: 1 }
  - name: gemm-2048-2048-2048-bf16-nt-h200
    match: { operator: gemm, tier: h200, m: 2048, n: 2048, k: 2048, dtype: bf16, layout: nt }
    exact: true
    variant: wgmma
    knobs: { BLOCK_M: 128, BLOCK_N: 256, CLUSTER_M: 1, CLUSTER_N: 1, SPLIT_K: 1, TRANSPOSED: 0 }
    tuned:
      { gpu: NVIDIA H200, compiler: NVRTC 13.0, source: 303ee4a8d15d117c, medianUs: 27.81, gain: 1 }
  - name: gemm-1024-1024-1024-bf16-nt-h200
    match: { operator: gemm, tier: h200, m: 1024, n: 1024, k: 1024, dtype: bf16, layout: nt }
    exact: true
    variant: wgmma
    knobs: { BLOCK_M: 64, BLOCK_N: 128, CLUSTER_M: 1, CLUSTER_N: 1, SPLIT_K: 1, TRANSPOSED: 0 }
    tuned:
      {
        gpu: NVIDIA H200,
        compiler: NVRTC 13.0,
        source: 303ee4a8d15d117c,
        medianUs: 6.199,
        gain: 1.023,
      }
  - name: gemm-128-4096-4096-bf16-nt-h200
    match: { operator: gemm, tier: h200, m: 128, n: 4096, k: 4096, dtype: bf16, layout: nt }
    exact: true
    variant: wgmma
    knobs: { BLOCK_M: 64, BLOCK_N: 64, CLUSTER_M: 1, CLUSTER_N: 1, SPLIT_K: 1, TRANSPOSED: 0 }
    tuned:
      { gpu: NVIDIA H200, compiler: NVRTC 13.0, source: 303ee4a8d15d117c, medianUs: 13.05, gain: 1 }
  - name: gemm-4097-4095-4099-bf16-nt-h200
    match: { operator: gemm, tier: h200, m: 4097, n: 4095, k: 4099, dtype: bf16, layout: nt }
    exact: true
    variant: wgmma
    knobs: { BLOCK_M: 128, BLOCK_N: 256, CLUSTER_M: 1, CLUSTER_N: 1, SPLIT_K: 1, TRANSPOSED: 0 }
    tuned:
      {
        gpu: NVIDIA H200,
        compiler: NVRTC 13.0,
        source: 303ee4a8d15d117c,
        medianUs: 291.3,
        gain: 1.013,
      }
  - name: gemm-4096-4096-4096-f32-nt-h200
    match: { operator: gemm, tier: h200, m: 4096, n: 4096, k: 4096, dtype: f32, layout: nt }
    exact: true
    variant: tiled
    knobs: { BLOCK_M: 128, BLOCK_N: 128, BLOCK_K: 8, THREAD_M: 8, THREAD_N: 16 }
    tuned:
      { gpu: NVIDIA H200, compiler: NVRTC 13.0, source: 85480cac0f612bb0, medianUs: 2734, gain: 1 }
  - name: gemm-4096-4096-4096-tf32-nt-h200
    match: { operator: gemm, tier: h200, m: 4096, n: 4096, k: 4096, dtype: tf32, layout: nt }
    exact: true
    variant: wgmma
    knobs: { BLOCK_M: 128, BLOCK_N: 256, CLUSTER_M: 1, CLUSTER_N: 1, SPLIT_K: 1, TRANSPOSED: 0 }
    tuned:
      {
        gpu: NVIDIA H200,
        compiler: NVRTC 13.0,
        source: 303ee4a8d15d117c,
        medianUs: 399.4,
        gain: 1.006,
      }
  - name: gemm-4096-4096-4096-e4m3-nt-h200
    match: { operator: gemm, tier: h200, m: 4096, n: 4096, k: 4096, dtype: e4m3, layout: nt }
    exact: true
    variant: wgmma
    knobs: { BLOCK_M: 256, BLOCK_N: 128, CLUSTER_M: 1, CLUSTER_N: 1, SPLIT_K: 1, TRANSPOSED: 0 }
    tuned:
      {
        gpu: NVIDIA H200,
        compiler: NVRTC 13.0,
        source: 303ee4a8d15d117c,
        medianUs: 116.9,
        gain: 1.019,
      }
  - name: attention-4-16-16-4096-4096-128-true-bf16-h200
    match:
      {
        operator: attention,
        tier: h200,
        batch: 4,
        heads: 16,
        kvHeads: 16,
        seq: 4096,
        kvSeq: 4096,
        dim: 128,
        causal: true,
        dtype: bf16,
      }
    exact: true
    variant: wgmma
    knobs: { BLOCK_M: 128, BLOCK_N: 128, PING_PONG: 1 }
    tuned:
      { gpu: NVIDIA H200, compiler: NVRTC 13.0, source: 81b6b873dafe470e, medianUs: 489.8, gain: 1 }
  - name: attention-1-16-16-16384-16384-128-true-bf16-h200
    match:
      {
        operator: attention,
        tier: h200,
        batch: 1,
        heads: 16,
        kvHeads: 16,
        seq: 16384,
        kvSeq: 16384,
        dim: 128,
        causal: true,
        dtype: bf16,
      }
    exact: true
    variant: wgmma
    knobs: { BLOCK_M: 128, BLOCK_N: 176, PING_PONG: 1 }
    tuned:
      {
        gpu: NVIDIA H200,
        compiler: NVRTC 13.0,
        source: 81b6b873dafe470e,
        medianUs: 1823,
        gain: 1.026,
      }
  - name: attention-16-16-16-1024-1024-128-true-bf16-h200
    match:
      {
        operator: attention,
        tier: h200,
        batch: 16,
        heads: 16,
        kvHeads: 16,
        seq: 1024,
        kvSeq: 1024,
        dim: 128,
        causal: true,
        dtype: bf16,
      }
    exact: true
    variant: wgmma
    knobs: { BLOCK_M: 128, BLOCK_N: 128, PING_PONG: 1 }
    tuned:
      { gpu: NVIDIA H200, compiler: NVRTC 13.0, source: 81b6b873dafe470e, medianUs: 152.5, gain: 1 }
  - name: attention-4-32-32-4096-4096-64-false-bf16-h200
    match:
      {
        operator: attention,
        tier: h200,
        batch: 4,
        heads: 32,
        kvHeads: 32,
        seq: 4096,
        kvSeq: 4096,
        dim: 64,
        causal: false,
        dtype: bf16,
      }
    exact: true
    variant: wgmma
    knobs: { BLOCK_M: 192, BLOCK_N: 128, PING_PONG: 1 }
    tuned:
      { gpu: NVIDIA H200, compiler: NVRTC 13.0, source: 81b6b873dafe470e, medianUs: 1112, gain: 1 }
  - name: attention-1-32-8-1-32768-128-false-bf16-h200
    match:
      {
        operator: attention,
        tier: h200,
        batch: 1,
        heads: 32,
        kvHeads: 8,
        seq: 1,
        kvSeq: 32768,
        dim: 128,
        causal: false,
        dtype: bf16,
      }
    exact: true
    variant: decode
    knobs: { BLOCK_N: 16, STAGES: 2, WARPS: 8 }
    tuned:
      {
        gpu: NVIDIA H200,
        compiler: NVRTC 13.0,
        source: 041c8a317d6a09a0,
        medianUs: 36.09,
        gain: 1.005,
      }
  - name: matvec-q4-1-4096-2560-128-bf16-h200
    match: { operator: matvec-q4, tier: h200, m: 1, n: 4096, k: 2560, group: 128, dtype: bf16 }
    exact: true
    variant: mma
    knobs: { TILES: 1, WARPS: 16, DEPTH: 2 }
    tuned:
      { gpu: NVIDIA H200, compiler: NVRTC 13.0, source: 8b02e41abf125ef0, medianUs: 3.483, gain: 1 }
  - name: matvec-q4-1-14336-4096-128-bf16-h200
    match: { operator: matvec-q4, tier: h200, m: 1, n: 14336, k: 4096, group: 128, dtype: bf16 }
    exact: true
    variant: mma
    knobs: { TILES: 1, WARPS: 4, DEPTH: 1 }
    tuned:
      { gpu: NVIDIA H200, compiler: NVRTC 13.0, source: 8b02e41abf125ef0, medianUs: 9.91, gain: 1 }
  - name: matvec-q4-1-28672-8192-128-bf16-h200
    match: { operator: matvec-q4, tier: h200, m: 1, n: 28672, k: 8192, group: 128, dtype: bf16 }
    exact: true
    variant: mma
    knobs: { TILES: 1, WARPS: 8, DEPTH: 1 }
    tuned:
      { gpu: NVIDIA H200, compiler: NVRTC 13.0, source: 8b02e41abf125ef0, medianUs: 31.97, gain: 1 }
  - name: matvec-q4-8-14336-4096-128-bf16-h200
    match: { operator: matvec-q4, tier: h200, m: 8, n: 14336, k: 4096, group: 128, dtype: bf16 }
    exact: true
    variant: mma
    knobs: { TILES: 1, WARPS: 4, DEPTH: 1 }
    tuned:
      { gpu: NVIDIA H200, compiler: NVRTC 13.0, source: 8b02e41abf125ef0, medianUs: 10.89, gain: 1 }
  - name: matvec-q4-8-28672-8192-128-bf16-h200
    match: { operator: matvec-q4, tier: h200, m: 8, n: 28672, k: 8192, group: 128, dtype: bf16 }
    exact: true
    variant: mma
    knobs: { TILES: 2, WARPS: 8, DEPTH: 1 }
    tuned:
      { gpu: NVIDIA H200, compiler: NVRTC 13.0, source: 8b02e41abf125ef0, medianUs: 35.53, gain: 1 }
  - name: reduce-268435456-f32-h200
    match: { operator: reduce, tier: h200, n: 268435456, dtype: f32 }
    exact: true
    variant: tree
    knobs: { THREADS: 512, LOADS: 4 }
    tuned:
      { gpu: NVIDIA H200, compiler: NVRTC 13.0, source: 25e6aebe94477797, medianUs: 237, gain: 1 }
