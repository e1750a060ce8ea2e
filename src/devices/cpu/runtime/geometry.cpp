// The launches that a GPU would refuse, and why.
#include "geometry.h"

namespace kw_cpu {
namespace {

constexpr size_t MAX_ARGUMENT_BYTES = 32764;

// `declared` is the kernel's own __cluster_dims__. Gives nothing if all is well.
string wrong_with_cluster(const Configuration& asked, dim3 declared, unsigned most_blocks) {
  const dim3 grid = asked.grid, own = asked.cluster;
  if (product(own) == 1) return "";
  if (settings.capability < 90) unsupported("clusters on this tier");
  const string clusters = format("clusters of [%u, %u, %u]", own.x, own.y, own.z);
  if (product(declared) != 1 && memcmp(&own, &declared, sizeof own))
    return clusters + ", which differs from its __cluster_dims__";
  if (!product(own) || product(own) > most_blocks) {
    return clusters +
           "; a cluster has 1 to 8 blocks, or up to 16 with "
           "cudaFuncAttributeNonPortableClusterSizeAllowed";
  }
  if (grid.x % own.x || grid.y % own.y || grid.z % own.z)
    return clusters +
           format(", which do not divide its grid of [%u, %u, %u]", grid.x, grid.y, grid.z);
  return "";
}

}  // namespace

int blocks_per_sm(size_t threads, size_t shared_bytes) {
  constexpr size_t RESERVED_SHARED = 1024;
  if (!threads || threads > MAX_THREADS) return 0;
  return std::min<i64>({settings.blocks_per_sm,
                        i64(settings.threads_per_sm / ((threads + 31) / 32 * 32)),
                        i64(settings.shared_per_sm / (shared_bytes + RESERVED_SHARED))});
}

Refusal refusal_of(const Configuration& asked, unsigned most_threads, dim3 cluster, Limits limits,
                   size_t argument_bytes) {
  const dim3 grid = asked.grid, block = asked.block;
  const u64 threads = product(block), blocks = product(grid);
  if (!threads || threads > MAX_THREADS || block.z > 64) {
    return {cudaErrorInvalidValue,
            format("a block of [%u, %u, %u]; a block has 1 to 1024 threads, and at most 64 along z",
                   block.x, block.y, block.z)};
  }
  if (!blocks || grid.x >= 1u << 31 || grid.y > 65535 || grid.z > 65535) {
    return {cudaErrorInvalidValue,
            format("a grid of [%u, %u, %u]; each size is at least 1, and y and z are at most 65535",
                   grid.x, grid.y, grid.z)};
  }
  if (most_threads && threads > most_threads) {
    return {cudaErrorInvalidValue, format("%llu threads a block, above its __launch_bounds__ of %u",
                                          threads, most_threads)};
  }
  if (const string why = wrong_with_cluster(asked, cluster, limits.cluster); !why.empty())
    return {cudaErrorInvalidClusterSize, why};
  if (asked.shared_bytes > limits.shared_bytes) {
    return {cudaErrorInvalidValue,
            format("%zu bytes of dynamic shared memory; the limit is %zu, which "
                   "cudaFuncSetAttribute can raise to %lld",
                   asked.shared_bytes, limits.shared_bytes, settings.shared_per_block)};
  }
  if (argument_bytes > MAX_ARGUMENT_BYTES + 8)
    return {cudaErrorInvalidValue,
            format("%zu bytes of arguments; the limit is %zu", argument_bytes, MAX_ARGUMENT_BYTES)};
  const u64 resident = settings.sm_count * blocks_per_sm(threads, asked.shared_bytes);
  if (asked.cooperative && blocks > resident) {
    return {cudaErrorCooperativeLaunchTooLarge,
            format("%llu cooperating blocks, of which the GPU holds only %llu at once", blocks,
                   resident)};
  }
  if (blocks >> 32 && !settings.sampled_blocks) unsupported("a grid of more than 2^32 blocks");
  return {cudaSuccess, ""};
}

}  // namespace kw_cpu
