// Sums a tile whose PARTS of k were computed by the blocks of one cluster. Each warp's strip has
// one owner among them. The others send it their sums, into the stages that the product no longer
// needs. The order of the sum is fixed, so results repeat bit for bit.
#pragma once
#include <kw/hopper.cuh>

#include "problem.cuh"

// A block has WARPS consumer warps, and TOGETHER neighbours have one owner.
template <int PARTS, int WARPS, int TOGETHER>
struct ClusterSum {
  SharedAddress space, barriers;

  // Ends its phase once no block of the cluster reads its stages.
  KW_INLINE Barrier multiplied() const { return {barriers}; }
  KW_INLINE Barrier received(int warp) const { return {barriers + (1 + warp) * Barrier::BYTES}; }

  // Every thread calls this first. Consumers then call `gather`, and the others `stand_by`.
  KW_INLINE void start(bool prepares) const {
    if (prepares && elect_one()) {
      multiplied().init(PARTS * WARPS);
#pragma unroll
      for (int warp = 0; warp < WARPS; ++warp) received(warp).init(1);
      Barrier::publish_inits();
    }
    __syncwarp();
    cluster_arrive();
  }

  // Nobody waits for the cluster before its own work is done: racecheck hangs if one must go on.
  static KW_INLINE void stand_by() { __syncwarp(), cluster_wait(); }

  static KW_INLINE void send(const float* four, SharedAddress to, Barrier barrier, int rank) {
    asm volatile(
        "{ .reg .b32 to, barrier; mapa.shared::cluster.u32 to, %0, %2;\n"
        "mapa.shared::cluster.u32 barrier, %1, %2;\n"
        "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.f32 [to], {%3, %4, %5, %6}, "
        "[barrier]; }" ::"r"(to),
        "r"(barrier.address), "r"(rank), "f"(four[0]), "f"(four[1]), "f"(four[2]), "f"(four[3])
        : "memory");
  }

  // Whether this block owns the warp's strip. Its sums are then whole.
  template <int STRIPS, int COUNT>
  KW_INLINE bool gather(float (&sums)[STRIPS][COUNT], int warp, bool has_rows) const {
    constexpr int PER_STRIP = COUNT / 4, FRAGMENTS = STRIPS * PER_STRIP;
    constexpr int FRAGMENT_BYTES = 32 * sizeof(float4), PART_BYTES = FRAGMENTS * FRAGMENT_BYTES;
    stand_by();
    if (threadIdx.x % 32 < PARTS) multiplied().arrive_at(threadIdx.x % 32);
    multiplied().wait(0);
    if (!has_rows) return false;
    const int part = blockIdx.x % PARTS, owner = warp / TOGETHER % PARTS;
    const int place = warp / (TOGETHER * PARTS) * TOGETHER + warp % TOGETHER;
    const int first = place * (PARTS - 1) * PART_BYTES + threadIdx.x % 32 * sizeof(float4);
    if (part != owner) {
      const SharedAddress to = space + first + (part - (part > owner)) * PART_BYTES;
#pragma unroll
      for (int i = 0; i < FRAGMENTS; ++i)
        send(sums[i / PER_STRIP] + i % PER_STRIP * 4, to + i * FRAGMENT_BYTES, received(warp),
             owner);
      return false;
    }
    if (elect_one()) received(warp).expect((PARTS - 1) * PART_BYTES);
    received(warp).wait(0);
#pragma unroll 1
    for (int other = 0; other < PARTS - 1; ++other) {
#pragma unroll
      for (int i = 0; i < FRAGMENTS; ++i) {
        const float4 sent = *shared_at<float4>(first + other * PART_BYTES + i * FRAGMENT_BYTES);
        float* own = sums[i / PER_STRIP] + i % PER_STRIP * 4;
        own[0] += sent.x, own[1] += sent.y, own[2] += sent.z, own[3] += sent.w;
      }
    }
    return true;
  }
};
