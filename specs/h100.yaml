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
        source: a429dadab3f43ed4,
        medianUs: 6.075,
        gain: 1.052,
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
        source: a429dadab3f43ed4,
        medianUs: 24.07,
        gain: 1,
      }
