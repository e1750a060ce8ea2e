version: 1
rules:
  - name: gemm-1024-1024-1024-bf16-nt-h100
    match: { operator: gemm, tier: h100, m: 1024, n: 1024, k: 1024, dtype: bf16, layout: nt }
    exact: true
    variant: wgmma
    knobs: { BLOCK_M: 128, BLOCK_N: 64, CLUSTER_M: 1, CLUSTER_N: 1, SPLIT_K: 1, TRANSPOSED: 0 }
    tuned:
      {
        gpu: NVIDIA H100 80GB HBM3,
        compiler: NVRTC 13.0,
        source: 865061ae9539718f,
        medianUs: 6.005,
        gain: 1.045,
      }
  - name: gemm-4096-14336-4096-bf16-nt-h100
    match: { operator: gemm, tier: h100, m: 4096, n: 14336, k: 4096, dtype: bf16, layout: nt }
    exact: true
    variant: wgmma
    knobs: { BLOCK_M: 256, BLOCK_N: 176, CLUSTER_M: 2, CLUSTER_N: 1, SPLIT_K: 1, TRANSPOSED: 0 }
    tuned:
      {
        gpu: NVIDIA H100 80GB HBM3,
        compiler: NVRTC 13.0,
        source: 865061ae9539718f,
        medianUs: 678,
        gain: 1,
      }
  - name: gemm-128-7168-7168-e4m3-nt-block-h100
    match:
      {
        operator: gemm,
        tier: h100,
        m: 128,
        n: 7168,
        k: 7168,
        dtype: e4m3,
        layout: nt,
        scaling: block,
      }
    exact: true
    variant: wgmma
    knobs: { BLOCK_M: 128, BLOCK_N: 64, CLUSTER_M: 1, CLUSTER_N: 1, SPLIT_K: 1, TRANSPOSED: 0 }
    tuned:
      {
        gpu: NVIDIA H100 80GB HBM3,
        compiler: NVRTC 13.0,
        source: 865061ae9539718f,
        medianUs: 22.33,
        gain: 1.174,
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
        source: 865061ae9539718f,
        medianUs: 27.46,
        gain: 1,
      }
