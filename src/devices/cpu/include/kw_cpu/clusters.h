// The functions of thread block clusters.
#pragma once

inline dim3 __clusterDim() { return kw_cpu::cluster_size(); }
inline unsigned __clusterSizeInBlocks() {
  const dim3 size = __clusterDim();
  return size.x * size.y * size.z;
}
inline unsigned __clusterDimIsSpecified() { return __clusterSizeInBlocks() > 1; }
inline unsigned __clusterRelativeBlockRank() { return kw_cpu::cluster_rank(); }

#define KW_BY_AXIS(NAME, WHOLE, OPERATOR)                                               \
  inline dim3 NAME() {                                                                  \
    const dim3 size = __clusterDim();                                                   \
    return {WHOLE.x OPERATOR size.x, WHOLE.y OPERATOR size.y, WHOLE.z OPERATOR size.z}; \
  }
KW_BY_AXIS(__clusterRelativeBlockIdx, blockIdx, %)
KW_BY_AXIS(__clusterIdx, blockIdx, /)
KW_BY_AXIS(__clusterGridDimInClusters, gridDim, /)
#undef KW_BY_AXIS

KW_THIN void __cluster_barrier_arrive() { kw_cpu::cluster_arrive(); }
KW_THIN void __cluster_barrier_arrive_relaxed() { kw_cpu::cluster_arrive(); }
KW_THIN void __cluster_barrier_wait() { kw_cpu::cluster_wait(); }
inline void __threadfence_cluster() { kw_cpu::fence(); }

KW_THIN void* __cluster_map_shared_rank(const void* p, unsigned rank) {
  return kw_cpu::in_rank(p, rank);
}
KW_THIN unsigned __cluster_query_shared_rank(const void* p) { return kw_cpu::rank_of(p); }
inline unsigned __isCtaShared(const void* p) { return __isShared(p); }
inline unsigned __isClusterShared(const void* p) {
  return __isShared(p) || kw_cpu::space_of(p) == kw_cpu::Space::CLUSTER;
}
