// Cooperative groups: blocks, clusters, grids, tiles and coalesced lanes, with reduce, scans and
// memcpy_async.
#pragma once
#define _COOPERATIVE_GROUPS_H_
#include "kw_cpu/collectives.h"

namespace kw_cpu {
inline dim3 by_threads(dim3 blocks, uint3 more) {
  return {blocks.x * blockDim.x + more.x, blocks.y * blockDim.y + more.y,
          blocks.z * blockDim.z + more.z};
}
}  // namespace kw_cpu

namespace cooperative_groups {

// Some lanes of one warp, or with a mask of 0 a run of whole warps.
class thread_group {
 protected:
  unsigned mask_, size_, rank_;

 public:
  KW_THIN thread_group(unsigned mask, unsigned size, unsigned rank)
      : mask_(mask), size_(size), rank_(rank) {}
  KW_THIN unsigned size() const { return size_; }
  KW_THIN unsigned num_threads() const { return size_; }
  KW_THIN unsigned thread_rank() const { return rank_; }
  KW_THIN unsigned kw_mask() const { return mask_; }
  KW_THIN void sync(KW_LINE) const {
    if (mask_)
      __syncwarp(mask_);
    else if (size_ >= unsigned(kw_cpu::threads_in_block()))
      __syncthreads(line);
    else
      kw_cpu::named_barrier(15 - kw_cpu::thread_rank() / size_, size_, true);
  }
};

struct thread_block : thread_group {
  KW_THIN thread_block() : thread_group(0, kw_cpu::threads_in_block(), kw_cpu::thread_rank()) {}
  static dim3 group_index() { return blockIdx; }
  static dim3 thread_index() { return threadIdx; }
  static dim3 group_dim() { return blockDim; }
  static dim3 dim_threads() { return blockDim; }
};

struct cluster_group {
  struct arrival_token {};
  static KW_THIN arrival_token barrier_arrive() {
    return __cluster_barrier_arrive(), arrival_token();
  }
  static KW_THIN void barrier_wait(arrival_token&& = {}) { __cluster_barrier_wait(); }
  static KW_THIN void sync(int = 0) { barrier_wait(barrier_arrive()); }
  static dim3 block_index() { return __clusterRelativeBlockIdx(); }
  static unsigned block_rank() { return __clusterRelativeBlockRank(); }
  static dim3 dim_blocks() { return __clusterDim(); }
  static unsigned num_blocks() { return __clusterSizeInBlocks(); }
  static dim3 dim_threads() { return kw_cpu::by_threads(dim_blocks(), {0, 0, 0}); }
  static dim3 thread_index() { return kw_cpu::by_threads(block_index(), threadIdx); }
  static unsigned num_threads() { return num_blocks() * kw_cpu::threads_in_block(); }
  static unsigned size() { return num_threads(); }
  static unsigned thread_rank() {
    return block_rank() * kw_cpu::threads_in_block() + kw_cpu::thread_rank();
  }
  static KW_THIN unsigned query_shared_rank(const void* p) {
    return __cluster_query_shared_rank(p);
  }
  template <class T>
  static KW_THIN T* map_shared_rank(T* p, int rank) {
    return reinterpret_cast<T*>(kw_cpu::in_rank(p, rank));
  }
};

struct grid_group {
  static bool is_valid() { return true; }
  static dim3 group_dim() { return gridDim; }
  static dim3 dim_blocks() { return gridDim; }
  static dim3 block_index() { return blockIdx; }
  static unsigned long long num_blocks() { return 1ull * gridDim.x * gridDim.y * gridDim.z; }
  static unsigned long long block_rank() {
    return (1ull * blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  }
  static unsigned long long num_threads() { return num_blocks() * kw_cpu::threads_in_block(); }
  static unsigned long long size() { return num_threads(); }
  static unsigned long long thread_rank() {
    return block_rank() * kw_cpu::threads_in_block() + kw_cpu::thread_rank();
  }
  static dim3 dim_threads() { return kw_cpu::by_threads(gridDim, {0, 0, 0}); }
  static dim3 thread_index() { return kw_cpu::by_threads(blockIdx, threadIdx); }
  static dim3 dim_clusters() { return __clusterGridDimInClusters(); }
  static dim3 cluster_index() { return __clusterIdx(); }
  static unsigned long long num_clusters() { return num_blocks() / __clusterSizeInBlocks(); }
  static unsigned long long cluster_rank() {
    const dim3 size = dim_clusters(), own = cluster_index();
    return (1ull * own.z * size.y + own.y) * size.x + own.x;
  }
  static KW_THIN void sync(KW_LINE) { kw_cpu::grid_barrier(line); }
};

class coalesced_group : public thread_group {
  unsigned meta_rank_, meta_size_;

  // A mask of lanes, as a mask of ranks.
  unsigned packed(unsigned lanes) const {
    unsigned ranks = 0;
    for (unsigned rank = 0; rank < size_; ++rank)
      ranks |= (lanes >> __fns(mask_, 0, rank + 1) & 1) << rank;
    return ranks;
  }
  template <class T>
  KW_THIN T from_rank(T value, unsigned rank) const {
    return kw_cpu::shuffled(mask_, value,
                            rank < size_ ? __fns(mask_, 0, rank + 1) : kw_cpu::lane());
  }

 public:
  KW_THIN explicit coalesced_group(unsigned mask, unsigned meta_rank = 0, unsigned meta_size = 1)
      : thread_group(mask, __popc(mask), __popc(mask & ((1u << kw_cpu::lane()) - 1))),
        meta_rank_(meta_rank),
        meta_size_(meta_size) {}
  KW_THIN unsigned meta_group_rank() const { return meta_rank_; }
  KW_THIN unsigned meta_group_size() const { return meta_size_; }
  template <class T>
  KW_THIN T shfl(T value, unsigned source) const {
    return from_rank(value, source % size_);
  }
  template <class T>
  KW_THIN T shfl_down(T value, unsigned by) const {
    return from_rank(value, rank_ + by);
  }
  template <class T>
  KW_THIN T shfl_up(T value, unsigned by) const {
    return from_rank(value, rank_ - by);
  }
  template <class T>
  KW_THIN T shfl_xor(T value, unsigned bits) const {
    return from_rank(value, rank_ ^ bits);
  }
  KW_THIN int any(int vote) const { return __any_sync(mask_, vote); }
  KW_THIN int all(int vote) const { return __all_sync(mask_, vote); }
  KW_THIN unsigned ballot(int vote) const { return packed(__ballot_sync(mask_, vote)); }
  template <class T>
  KW_THIN unsigned match_any(T value) const {
    return packed(__match_any_sync(mask_, value));
  }
  template <class T>
  KW_THIN unsigned match_all(T value, int& all) const {
    return packed(__match_all_sync(mask_, value, &all));
  }
};

namespace detail {
// The lanes of `parent` in the running thread's tile.
KW_THIN coalesced_group tile_of(const thread_group& parent, unsigned size) {
  const unsigned lanes = parent.kw_mask() ? parent.kw_mask() : ~0u;
  const unsigned first = parent.thread_rank() % 32 / size * size;
  unsigned mask = 0, rank = 0;
  for (unsigned rest = lanes; rest; rest &= rest - 1, ++rank)
    mask |= rank - first < size ? rest & -rest : 0;
  return coalesced_group(mask, parent.thread_rank() / size, (parent.size() + size - 1) / size);
}
}  // namespace detail

template <unsigned SIZE, class Parent = void>
struct thread_block_tile : coalesced_group {
  KW_THIN explicit thread_block_tile(const thread_group& parent)
      : coalesced_group(detail::tile_of(parent, SIZE)) {
    if (SIZE > 32) mask_ = 0, size_ = SIZE, rank_ = parent.thread_rank() % SIZE;
  }
  template <class Other>
  KW_THIN thread_block_tile(const thread_block_tile<SIZE, Other>& other) : coalesced_group(other) {}
  static constexpr unsigned size() { return SIZE; }
  static constexpr unsigned num_threads() { return SIZE; }
};

template <unsigned THREADS = 1024>
struct block_tile_memory {};
KW_THIN thread_block this_thread_block() { return {}; }
template <unsigned THREADS>
KW_THIN thread_block this_thread_block(block_tile_memory<THREADS>&) {
  return {};
}
KW_THIN cluster_group this_cluster() { return {}; }
KW_THIN grid_group this_grid() { return {}; }
KW_THIN coalesced_group coalesced_threads() { return coalesced_group(__activemask()); }
template <unsigned SIZE, class Parent>
KW_THIN thread_block_tile<SIZE, Parent> tiled_partition(const Parent& parent) {
  return thread_block_tile<SIZE, Parent>(parent);
}
KW_THIN coalesced_group tiled_partition(const thread_group& parent, unsigned size) {
  return detail::tile_of(parent, size);
}
KW_THIN thread_block_tile<1> this_thread() { return tiled_partition<1>(this_thread_block()); }
template <class T>
KW_THIN coalesced_group labeled_partition(const coalesced_group& group, T label) {
  return coalesced_group(__match_any_sync(group.kw_mask(), (long long)label));
}
KW_THIN coalesced_group binary_partition(const coalesced_group& group, bool side) {
  return labeled_partition(group, side);
}
template <class Group>
KW_THIN void sync(const Group& group, KW_LINE) {
  group.sync(line);
}
template <class Group>
KW_THIN void synchronize(const Group& group, KW_LINE) {
  group.sync(line);
}
template <class Group>
KW_THIN auto thread_rank(const Group& group) {
  return group.thread_rank();
}
template <class Group>
KW_THIN auto group_size(const Group& group) {
  return group.size();
}

#define KW_OPERATION(NAME, RESULT)                  \
  template <class T>                                \
  struct NAME {                                     \
    T operator()(T a, T b) const { return RESULT; } \
  };
KW_OPERATION(plus, a + b)
KW_OPERATION(less, b < a ? b : a)
KW_OPERATION(greater, a < b ? b : a)
KW_OPERATION(bit_and, a& b)
KW_OPERATION(bit_or, a | b)
KW_OPERATION(bit_xor, a ^ b)
#undef KW_OPERATION

namespace detail {
template <class T, class Op>
KW_THIN T fold(const thread_group& group, T value, unsigned count, Op op) {
  if (group.kw_mask()) return kw_cpu::fold_lanes(group.kw_mask(), value, count, op, T{});
  // A group of several warps shows its values as a block does, so every tile must take part.
  T result{};
  kw_cpu::show_operand(&value);
  for (unsigned i = 0; i < count; ++i) {
    const T& next =
        *static_cast<T*>(kw_cpu::operand_of(kw_cpu::thread_rank() - group.thread_rank() + i));
    result = i ? T(op(result, next)) : next;
  }
  kw_cpu::block_barrier(0, 0);
  return result;
}
}  // namespace detail

template <class T, class Op>
KW_THIN auto reduce(const thread_group& group, T value, Op op) {
  return detail::fold<decltype(op(value, value))>(group, value, group.size(), op);
}
template <class T, class Op = plus<T>>
KW_THIN T inclusive_scan(const thread_group& group, T value, Op op = {}) {
  return detail::fold(group, value, group.thread_rank() + 1, op);
}
template <class T, class Op = plus<T>>
KW_THIN T exclusive_scan(const thread_group& group, T value, Op op = {}) {
  return detail::fold(group, value, group.thread_rank(), op);
}

template <class F>
KW_THIN void invoke_one(const thread_group& group, F work) {
  if (group.thread_rank() == 0) work();
}

template <class F>
KW_THIN auto invoke_one_broadcast(const coalesced_group& group, F work) {
  decltype(work()) result{};
  if (group.thread_rank() == 0) result = work();
  return group.shfl(result, 0);
}

template <class Group>
KW_THIN void memcpy_async(const Group& group, void* to, const void* from, size_t bytes) {
  kw_cpu::copy_in_parts(to, from, bytes, group.thread_rank(), group.size());
  kw_cpu::async_commit();
}
template <class Group, class T>
KW_THIN void memcpy_async(const Group& group, T* to, size_t room, const T* from, size_t count) {
  memcpy_async(group, to, from, min(room, count) * sizeof(T));
}
template <unsigned LEFT, class Group>
KW_THIN void wait_prior(const Group& group, KW_LINE) {
  kw_cpu::async_wait(LEFT);
  group.sync(line);
}
template <class Group>
KW_THIN void wait(const Group& group, KW_LINE) {
  wait_prior<0>(group, line);
}

// Where CUDA 11 had tiles of several warps.
namespace experimental {
template <unsigned VALUE_BYTES = 8, unsigned THREADS = 1024>
using block_tile_memory = cooperative_groups::block_tile_memory<THREADS>;
using cooperative_groups::this_thread_block;
using cooperative_groups::tiled_partition;
}  // namespace experimental

}  // namespace cooperative_groups
