// Kernels that do one thing as fast as the card can: read memory, or feed one arithmetic unit.
// Operands are pseudo-random, because zeros draw less power and run faster than real data.
// Launch: 256 threads a block, 4 blocks an SM. ceilings.ts counts the work.
#include <kw/mma.cuh>
#if __CUDA_ARCH__ == 900
#include <kw/wgmma.cuh>
#endif
using namespace kw;

// Each block reads one contiguous piece of 256 x LOADS x 16 bytes.
template <int LOADS>
__global__ void __launch_bounds__(256) read_only(const uint4* data, u32* sink) {
  const uint4* own = data + i64(blockIdx.x) * 256 * LOADS + threadIdx.x;
  u32 folded = 0;
#pragma unroll
  for (int i = 0; i < LOADS; ++i) {
    const uint4 word = load_streaming(own + 256 * i);
    folded ^= word.x ^ word.y ^ word.z ^ word.w;
  }
  if (folded == 0x12345678) *sink = folded;
}

// 16 multiply-adds a thread each turn.
__global__ void __launch_bounds__(256) fma_units(float* sink, float by, int turns) {
  float chains[16];
#pragma unroll
  for (int i = 0; i < 16; ++i) chains[i] = threadIdx.x + i;
#pragma unroll 16
  for (int turn = 0; turn < turns; ++turn) {
#pragma unroll
    for (float& chain : chains) chain = fmaf(chain, by, 0.37f);
  }
  float total = 0;
#pragma unroll
  for (float chain : chains) total += chain;
  if (total == 0.123f) *sink = total;
}

// Finite and of moderate size in every type.
KW_INLINE u32 operand_bits(int i) { return (u32(mix64(i + 1)) & 0x83838383) | 0x38383838; }

// One 64 x 128 product over 32 bytes of k, for each 128 threads, each turn.
template <class T>
__global__ void __launch_bounds__(256) tensor_units(float* sink, int turns) {
  float sums[64] = {};
#if __CUDA_ARCH__ == 900
  __shared__ __align__(1024) u32 panel[128 * 32];
  for (int i = threadIdx.x; i < 128 * 32; i += 256) panel[i] = operand_bits(i);
  fence_async_shared();
  __syncthreads();
  const u64 operand = k_major_descriptor(shared_address(panel));
  for (int turn = 0; turn < turns; turn += 4) {
    wgmma_fence(sums);
#pragma unroll
    for (int step = 0; step < 4; ++step)
      wgmma<T, 128>(sums, operand + 2 * step, operand + 2 * step, true);
    wgmma_commit();
    wgmma_wait<0>(sums);
  }
#else
  const u32 a[4] = {operand_bits(threadIdx.x), operand_bits(threadIdx.x + 256), operand_bits(1),
                    operand_bits(2)};
  for (int turn = 0; turn < turns; ++turn) {
#pragma unroll
    for (int tile = 0; tile < 16; ++tile) mma<T>(sums + 4 * tile, a, a[tile % 4], a[tile / 4]);
  }
#endif
  float total = 0;
#pragma unroll
  for (float sum : sums) total += sum;
  if (total == 0.123f) *sink = total;
}
