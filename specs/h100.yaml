version: 1
rules:
  - name: gemm-4096-4096-4096-bf16-nt-h100
    match: { operator: gemm, tier: h100, m: 4096, n: 4096, k: 4096, dtype: bf16, layout: nt }
    exact: true
    variant: wgmma
    knobs: { BLOCK_M: 128, BLOCK_N: 256, CLUSTER_M: 2, CLUSTER_N: 1, SPLIT_K: 1, TRANSPOSED: 0 }
    tuned:
      {
        gpu: NVIDIA H100 80GB HBM3,
        compiler: NVRTC 13.0,
        source: 303ee4a8d15d117c,
        medianUs: 193.3,
        gain: 1,
      }
  - name: gemm-4096-4096-4096-f16-nn-h100
    match: { operator: gemm, tier: h100, m: 4096, n: 4096, k: 4096, dtype: f16, layout: nn }
    exact: true
    variant: wgmma
    knobs: { BLOCK_M: 128, BLOCK_N: 256, CLUSTER_M: 2, CLUSTER_N: 1, SPLIT_K: 1, TRANSPOSED: 0 }
    tuned:
      {
        gpu: NVIDIA H100 80GB HBM3,
        compiler: NVRTC 13.0,
        source: 303ee4a8d15d117c,
        medianUs: 206.1,
        gain: 1,
      }
  - name: gemm-4096-4096-14336-bf16-nt-h100
    match: { operator: gemm, tier: h100, m: 4096, n: 4096, k: 14336, dtype: bf16, layout: nt }
    exact: true
    variant: wgmma
    knobs: { BLOCK_M: 128, BLOCK_N: 256, CLUSTER_M: 2, CLUSTER_N: 1, SPLIT_K: 1, TRANSPOSED: 0 }
    tuned:
      {
        gpu: NVIDIA H100 80GB HBM3,
        compiler: NVRTC 13.0,
        source: 303ee4a8d15d117c,
        medianUs: 658,
        gain: 1,
      }
  - name: gemm-4096-4096-4096-bf16-tn-h100
    match: { operator: gemm, tier: h100, m: 4096, n: 4096, k: 4096, dtype: bf16, layout: tn }
    exact: true
    variant: wgmma
    knobs: { BLOCK_M: 128, BLOCK_N: 256, CLUSTER_M: 2, CLUSTER_N: 1, SPLIT_K: 1, TRANSPOSED: 0 }
    tuned:
      {
        gpu: NVIDIA H100 80GB HBM3,
        compiler: NVRTC 13.0,
        source: 303ee4a8d15d117c,
        medianUs: 195.4,
        gain: 1,
      }
  - name: gemm-2048-2048-2048-bf16-nt-h100
    match: { operator: gemm, tier: h100, m: 2048, n: 2048, k: 2048, dtype: bf16, layout: nt }
    exact: true
    variant: wgmma
    knobs: { BLOCK_M: 128, BLOCK_N: 256, CLUSTER_M: 1, CLUSTER_N: 1, SPLIT_K: 1, TRANSPOSED: 0 }
    tuned:
      {
        gpu: NVIDIA H100 80GB HBM3,
        compiler: NVRTC 13.0,
        source: 303ee4a8d15d117c,
        medianUs: 27.28,
        gain: 1,
      }
  - name: gemm-1024-1024-1024-bf16-nt-h100
    match: { operator: gemm, tier: h100, m: 1024, n: 1024, k: 1024, dtype: bf16, layout: nt }
    exact: true
    variant: wgmma
    knobs: { BLOCK_M: 128, BLOCK_N: 64, CLUSTER_M: 1, CLUSTER_N: 1, SPLIT_K: 1, TRANSPOSED: 0 }
    tuned:
      {
        gpu: NVIDIA H100 80GB HBM3,
        compiler: NVRTC 13.0,
        source: 303ee4a8d15d117c,
        medianUs: 6.307,
        gain: 1,
      }
  - name: gemm-128-4096-4096-bf16-nt-h100
    match: { operator: gemm, tier: h100, m: 128, n: 4096, k: 4096, dtype: bf16, layout: nt }
    exact: true
    variant: wgmma
    knobs: { BLOCK_M: 64, BLOCK_N: 64, CLUSTER_M: 1, CLUSTER_N: 1, SPLIT_K: 1, TRANSPOSED: 0 }
    tuned:
      {
        gpu: NVIDIA H100 80GB HBM3,
        compiler: NVRTC 13.0,
        source: 303ee4a8d15d117c,
        medianUs: 15.03,
        gain: 1,
      }
  - name: gemm-4097-4095-4099-bf16-nt-h100
    match: { operator: gemm, tier: h100, m: 4097, n: 4095, k: 4099, dtype: bf16, layout: nt }
    exact: true
    variant: wgmma
    knobs: { BLOCK_M: 128, BLOCK_N: 256, CLUSTER_M: 1, CLUSTER_N: 2, SPLIT_K: 1, TRANSPOSED: 0 }
    tuned:
      {
        gpu: NVIDIA H100 80GB HBM3,
        compiler: NVRTC 13.0,
        source: 303ee4a8d15d117c,
        medianUs: 306.8,
        gain: 1,
      }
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
  - name: gemm-4096-4096-4096-tf32-nt-h100
    match: { operator: gemm, tier: h100, m: 4096, n: 4096, k: 4096, dtype: tf32, layout: nt }
    exact: true
    variant: wgmma
    knobs: { BLOCK_M: 128, BLOCK_N: 256, CLUSTER_M: 1, CLUSTER_N: 1, SPLIT_K: 1, TRANSPOSED: 0 }
    tuned:
      {
        gpu: NVIDIA H100 80GB HBM3,
        compiler: NVRTC 13.0,
        source: 303ee4a8d15d117c,
        medianUs: 374.9,
        gain: 1.007,
      }
  - name: gemm-4096-4096-4096-e4m3-nt-h100
    match: { operator: gemm, tier: h100, m: 4096, n: 4096, k: 4096, dtype: e4m3, layout: nt }
    exact: true
    variant: wgmma
    knobs: { BLOCK_M: 256, BLOCK_N: 128, CLUSTER_M: 1, CLUSTER_N: 1, SPLIT_K: 1, TRANSPOSED: 0 }
    tuned:
      {
        gpu: NVIDIA H100 80GB HBM3,
        compiler: NVRTC 13.0,
        source: 303ee4a8d15d117c,
        medianUs: 109.1,
        gain: 1.018,
      }
  - name: attention-4-16-16-4096-4096-128-true-bf16-h100
    match:
      {
        operator: attention,
        tier: h100,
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
      {
        gpu: NVIDIA H100 80GB HBM3,
        compiler: NVRTC 13.0,
        source: 81b6b873dafe470e,
        medianUs: 498.6,
        gain: 1,
      }
  - name: attention-1-16-16-16384-16384-128-true-bf16-h100
    match:
      {
        operator: attention,
        tier: h100,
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
        gpu: NVIDIA H100 80GB HBM3,
        compiler: NVRTC 13.0,
        source: 81b6b873dafe470e,
        medianUs: 1705,
        gain: 1.024,
      }
  - name: attention-16-16-16-1024-1024-128-true-bf16-h100
    match:
      {
        operator: attention,
        tier: h100,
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
      {
        gpu: NVIDIA H100 80GB HBM3,
        compiler: NVRTC 13.0,
        source: 81b6b873dafe470e,
        medianUs: 146.2,
        gain: 1,
      }
  - name: attention-4-32-32-4096-4096-64-false-bf16-h100
    match:
      {
        operator: attention,
        tier: h100,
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
      {
        gpu: NVIDIA H100 80GB HBM3,
        compiler: NVRTC 13.0,
        source: 81b6b873dafe470e,
        medianUs: 1112,
        gain: 1,
      }
  - name: matvec-q4-1-4096-2560-128-bf16-h100
    match: { operator: matvec-q4, tier: h100, m: 1, n: 4096, k: 2560, group: 128, dtype: bf16 }
    exact: true
    variant: mma
    knobs: { TILES: 1, WARPS: 16, DEPTH: 2 }
    tuned:
      {
        gpu: NVIDIA H100 80GB HBM3,
        compiler: NVRTC 13.0,
        source: 8b02e41abf125ef0,
        medianUs: 3.677,
        gain: 1,
      }
  - name: matvec-q4-1-14336-4096-128-bf16-h100
    match: { operator: matvec-q4, tier: h100, m: 1, n: 14336, k: 4096, group: 128, dtype: bf16 }
    exact: true
    variant: mma
    knobs: { TILES: 1, WARPS: 4, DEPTH: 1 }
    tuned:
      {
        gpu: NVIDIA H100 80GB HBM3,
        compiler: NVRTC 13.0,
        source: 8b02e41abf125ef0,
        medianUs: 11.63,
        gain: 1,
      }
  - name: matvec-q4-1-28672-8192-128-bf16-h100
    match: { operator: matvec-q4, tier: h100, m: 1, n: 28672, k: 8192, group: 128, dtype: bf16 }
    exact: true
    variant: mma
    knobs: { TILES: 1, WARPS: 8, DEPTH: 1 }
    tuned:
      {
        gpu: NVIDIA H100 80GB HBM3,
        compiler: NVRTC 13.0,
        source: 8b02e41abf125ef0,
        medianUs: 39.79,
        gain: 1,
      }
  - name: matvec-q4-8-14336-4096-128-bf16-h100
    match: { operator: matvec-q4, tier: h100, m: 8, n: 14336, k: 4096, group: 128, dtype: bf16 }
    exact: true
    variant: mma
    knobs: { TILES: 1, WARPS: 4, DEPTH: 1 }
    tuned:
      {
        gpu: NVIDIA H100 80GB HBM3,
        compiler: NVRTC 13.0,
        source: 8b02e41abf125ef0,
        medianUs: 12.05,
        gain: 1,
      }
  - name: matvec-q4-8-28672-8192-128-bf16-h100
    match: { operator: matvec-q4, tier: h100, m: 8, n: 28672, k: 8192, group: 128, dtype: bf16 }
    exact: true
    variant: mma
    knobs: { TILES: 4, WARPS: 8, DEPTH: 1 }
    tuned:
      {
        gpu: NVIDIA H100 80GB HBM3,
        compiler: NVRTC 13.0,
        source: 8b02e41abf125ef0,
        medianUs: 42.45,
        gain: 1.022,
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
