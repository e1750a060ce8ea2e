version: 1
rules:
  - name: gemm-4096-4096-4096-bf16-nt-h100
    match: { operator: gemm, tier: h100, m: 4096, n: 4096, k: 4096, dtype: bf16, layout: nt }
    exact: true
    variant: wgmma
    knobs: { BLOCK_M: 128, BLOCK_N: 256, CLUSTER_M: 1, CLUSTER_N: 1, SPLIT_K: 1 }
    tuned:
      {
        gpu: NVIDIA H100 80GB HBM3,
        compiler: NVRTC 13.0,
        source: ed44ed3333f74f44,
        medianUs: 192.5,
        gain: 1,
      }
  - name: gemm-4096-4096-4096-f16-nn-h100
    match: { operator: gemm, tier: h100, m: 4096, n: 4096, k: 4096, dtype: f16, layout: nn }
    exact: true
    variant: wgmma
    knobs: { BLOCK_M: 128, BLOCK_N: 256, CLUSTER_M: 1, CLUSTER_N: 1, SPLIT_K: 1 }
    tuned:
      {
        gpu: NVIDIA H100 80GB HBM3,
        compiler: NVRTC 13.0,
        source: ed44ed3333f74f44,
        medianUs: 201,
        gain: 1,
      }
  - name: gemm-4096-4096-14336-bf16-nt-h100
    match: { operator: gemm, tier: h100, m: 4096, n: 4096, k: 14336, dtype: bf16, layout: nt }
    exact: true
    variant: wgmma
    knobs: { BLOCK_M: 128, BLOCK_N: 256, CLUSTER_M: 1, CLUSTER_N: 1, SPLIT_K: 1 }
    tuned:
      {
        gpu: NVIDIA H100 80GB HBM3,
        compiler: NVRTC 13.0,
        source: ed44ed3333f74f44,
        medianUs: 657.7,
        gain: 1,
      }
  - name: gemm-4096-4096-4096-bf16-tn-h100
    match: { operator: gemm, tier: h100, m: 4096, n: 4096, k: 4096, dtype: bf16, layout: tn }
    exact: true
    variant: wgmma
    knobs: { BLOCK_M: 128, BLOCK_N: 256, CLUSTER_M: 1, CLUSTER_N: 1, SPLIT_K: 1 }
    tuned:
      {
        gpu: NVIDIA H100 80GB HBM3,
        compiler: NVRTC 13.0,
        source: ed44ed3333f74f44,
        medianUs: 191.8,
        gain: 1,
      }
  - name: gemm-2048-2048-2048-bf16-nt-h100
    match: { operator: gemm, tier: h100, m: 2048, n: 2048, k: 2048, dtype: bf16, layout: nt }
    exact: true
    variant: wgmma
    knobs: { BLOCK_M: 128, BLOCK_N: 256, CLUSTER_M: 1, CLUSTER_N: 1, SPLIT_K: 1 }
    tuned:
      {
        gpu: NVIDIA H100 80GB HBM3,
        compiler: NVRTC 13.0,
        source: ed44ed3333f74f44,
        medianUs: 27.38,
        gain: 1,
      }
  - name: gemm-1024-1024-1024-bf16-nt-h100
    match: { operator: gemm, tier: h100, m: 1024, n: 1024, k: 1024, dtype: bf16, layout: nt }
    exact: true
    variant: wgmma
    knobs: { BLOCK_M: 128, BLOCK_N: 64, CLUSTER_M: 1, CLUSTER_N: 1, SPLIT_K: 1 }
    tuned:
      {
        gpu: NVIDIA H100 80GB HBM3,
        compiler: NVRTC 13.0,
        source: ed44ed3333f74f44,
        medianUs: 6.437,
        gain: 1,
      }
  - name: gemm-128-4096-4096-bf16-nt-h100
    match: { operator: gemm, tier: h100, m: 128, n: 4096, k: 4096, dtype: bf16, layout: nt }
    exact: true
    variant: wgmma
    knobs: { BLOCK_M: 64, BLOCK_N: 64, CLUSTER_M: 1, CLUSTER_N: 1, SPLIT_K: 1 }
    tuned:
      {
        gpu: NVIDIA H100 80GB HBM3,
        compiler: NVRTC 13.0,
        source: ed44ed3333f74f44,
        medianUs: 15.21,
        gain: 1,
      }
  - name: gemm-4097-4095-4099-bf16-nt-h100
    match: { operator: gemm, tier: h100, m: 4097, n: 4095, k: 4099, dtype: bf16, layout: nt }
    exact: true
    variant: wgmma
    knobs: { BLOCK_M: 128, BLOCK_N: 256, CLUSTER_M: 1, CLUSTER_N: 2, SPLIT_K: 1 }
    tuned:
      {
        gpu: NVIDIA H100 80GB HBM3,
        compiler: NVRTC 13.0,
        source: ed44ed3333f74f44,
        medianUs: 303.7,
        gain: 1.028,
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
        source: 021a0d97c94dcdee,
        medianUs: 2728,
        gain: 1.012,
      }
  - name: gemm-4096-4096-4096-tf32-nt-h100
    match: { operator: gemm, tier: h100, m: 4096, n: 4096, k: 4096, dtype: tf32, layout: nt }
    exact: true
    variant: wgmma
    knobs: { BLOCK_M: 128, BLOCK_N: 256, CLUSTER_M: 1, CLUSTER_N: 1, SPLIT_K: 1 }
    tuned:
      {
        gpu: NVIDIA H100 80GB HBM3,
        compiler: NVRTC 13.0,
        source: ed44ed3333f74f44,
        medianUs: 375.3,
        gain: 1,
      }
  - name: gemm-4096-4096-4096-e4m3-nt-h100
    match: { operator: gemm, tier: h100, m: 4096, n: 4096, k: 4096, dtype: e4m3, layout: nt }
    exact: true
    variant: wgmma
    knobs: { BLOCK_M: 256, BLOCK_N: 128, CLUSTER_M: 1, CLUSTER_N: 1, SPLIT_K: 1 }
    tuned:
      {
        gpu: NVIDIA H100 80GB HBM3,
        compiler: NVRTC 13.0,
        source: ed44ed3333f74f44,
        medianUs: 112.4,
        gain: 1,
      }
  - name: attention-4-16-16-4096-4096-128-false-bf16-h100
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
        causal: false,
        dtype: bf16,
      }
    exact: true
    variant: wgmma
    knobs: { BLOCK_M: 128, BLOCK_N: 128, PING_PONG: 1 }
    tuned:
      {
        gpu: NVIDIA H100 80GB HBM3,
        compiler: NVRTC 13.0,
        source: 7a72e0f4bd417e94,
        medianUs: 897.4,
        gain: 1,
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
        source: 7a72e0f4bd417e94,
        medianUs: 500.1,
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
        source: 7a72e0f4bd417e94,
        medianUs: 1758,
        gain: 1.02,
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
        source: 7a72e0f4bd417e94,
        medianUs: 147.4,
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
        source: 7a72e0f4bd417e94,
        medianUs: 1132,
        gain: 1,
      }
  - name: attention-1-32-8-1-32768-128-false-bf16-h100
    match:
      {
        operator: attention,
        tier: h100,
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
    knobs: { BLOCK_N: 16, STAGES: 3, WARPS: 4 }
    tuned:
      {
        gpu: NVIDIA H100 80GB HBM3,
        compiler: NVRTC 13.0,
        source: f2c99ccf725a4bbb,
        medianUs: 49.49,
        gain: 1,
      }
  - name: attention-32-32-8-1-4096-128-false-bf16-h100
    match:
      {
        operator: attention,
        tier: h100,
        batch: 32,
        heads: 32,
        kvHeads: 8,
        seq: 1,
        kvSeq: 4096,
        dim: 128,
        causal: false,
        dtype: bf16,
      }
    exact: true
    variant: decode
    knobs: { BLOCK_N: 16, STAGES: 2, WARPS: 2 }
    tuned:
      {
        gpu: NVIDIA H100 80GB HBM3,
        compiler: NVRTC 13.0,
        source: f2c99ccf725a4bbb,
        medianUs: 180.4,
        gain: 1.01,
      }
