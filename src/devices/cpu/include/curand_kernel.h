// cuRAND's common calls. The distributions are right, but the sequences are not those of a GPU.
#pragma once
// Other people's headers test for the library's include guard.
#define CURAND_H_

struct curandState {
  unsigned long long counter;
};
using curandState_t = curandState;
using curandStateXORWOW = curandState;
using curandStateXORWOW_t = curandState;
struct curandStatePhilox4_32_10 : curandState {};
struct curandStateMRG32k3a : curandState {};
using curandStatePhilox4_32_10_t = curandStatePhilox4_32_10;
using curandStateMRG32k3a_t = curandStateMRG32k3a;

namespace kw_cpu {
// SplitMix64: a counter with this step, through this mix.
constexpr u64 RANDOM_STEP = 0x9e3779b97f4a7c15;
inline u64 mixed(u64 x) {
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
  x = (x ^ x >> 27) * 0x94d049bb133111eb;
  return x ^ x >> 31;
}
}  // namespace kw_cpu

KW_THIN void curand_init(unsigned long long seed, unsigned long long sequence,
                         unsigned long long offset, curandState* state) {
  state->counter = kw_cpu::mixed(kw_cpu::mixed(seed + 1) + sequence) + offset * kw_cpu::RANDOM_STEP;
}
KW_THIN unsigned curand(curandState* state) {
  return kw_cpu::mixed(state->counter += kw_cpu::RANDOM_STEP) >> 32;
}
KW_THIN double curand_uniform_double(curandState* state) {
  return ((kw_cpu::mixed(state->counter += kw_cpu::RANDOM_STEP) >> 11) + 1) * 0x1p-53;
}
KW_THIN double curand_normal_double(curandState* state) {
  const double radius = sqrt(-2 * log(curand_uniform_double(state)));
  return radius * cos(2 * M_PI * curand_uniform_double(state));
}
KW_THIN float curand_uniform(curandState* state) { return curand_uniform_double(state); }
KW_THIN float curand_normal(curandState* state) { return curand_normal_double(state); }
KW_THIN float curand_log_normal(curandState* state, float mean, float deviation) {
  return expf(mean + deviation * curand_normal(state));
}
KW_THIN float2 curand_normal2(curandState* s) { return {curand_normal(s), curand_normal(s)}; }
KW_THIN double2 curand_normal2_double(curandState* s) {
  return {curand_normal_double(s), curand_normal_double(s)};
}
KW_THIN double2 curand_uniform2_double(curandState* s) {
  return {curand_uniform_double(s), curand_uniform_double(s)};
}
// Counts the arrivals within a time of `mean`.
KW_THIN unsigned curand_poisson(curandState* state, double mean) {
  unsigned count = 0;
  while ((mean += log(curand_uniform_double(state))) > 0) ++count;
  return count;
}
KW_THIN void skipahead(unsigned long long count, curandState* state) {
  state->counter += count * kw_cpu::RANDOM_STEP;
}
KW_THIN uint4 curand4(curandState* s) { return {curand(s), curand(s), curand(s), curand(s)}; }
KW_THIN float4 curand_uniform4(curandState* s) {
  return {curand_uniform(s), curand_uniform(s), curand_uniform(s), curand_uniform(s)};
}
KW_THIN float4 curand_normal4(curandState* s) {
  return {curand_normal(s), curand_normal(s), curand_normal(s), curand_normal(s)};
}

enum curandStatus {
  CURAND_STATUS_SUCCESS,
  CURAND_STATUS_VERSION_MISMATCH = 100,
  CURAND_STATUS_NOT_INITIALIZED,
  CURAND_STATUS_ALLOCATION_FAILED,
  CURAND_STATUS_TYPE_ERROR,
  CURAND_STATUS_OUT_OF_RANGE,
  CURAND_STATUS_LENGTH_NOT_MULTIPLE,
  CURAND_STATUS_DOUBLE_PRECISION_REQUIRED,
  CURAND_STATUS_LAUNCH_FAILURE = 201,
  CURAND_STATUS_PREEXISTING_FAILURE,
  CURAND_STATUS_INITIALIZATION_FAILED,
  CURAND_STATUS_ARCH_MISMATCH,
  CURAND_STATUS_INTERNAL_ERROR = 999
};
typedef curandStatus curandStatus_t;
enum curandRngType_t {
  CURAND_RNG_PSEUDO_DEFAULT = 100,
  CURAND_RNG_PSEUDO_XORWOW,
  CURAND_RNG_PSEUDO_MRG32K3A = 121,
  CURAND_RNG_PSEUDO_MTGP32 = 141,
  CURAND_RNG_PSEUDO_MT19937,
  CURAND_RNG_PSEUDO_PHILOX4_32_10 = 161
};
using curandGenerator_t = curandState*;
inline curandStatus_t curandCreateGenerator(curandGenerator_t* generator, curandRngType_t) {
  return *generator = new curandState(), CURAND_STATUS_SUCCESS;
}
#define curandCreateGeneratorHost curandCreateGenerator
inline curandStatus_t curandSetGeneratorOffset(curandGenerator_t generator, unsigned long long by) {
  return skipahead(by, generator), CURAND_STATUS_SUCCESS;
}
inline curandStatus_t curandDestroyGenerator(curandGenerator_t generator) {
  return delete generator, CURAND_STATUS_SUCCESS;
}
inline curandStatus_t curandSetStream(curandGenerator_t, cudaStream_t) {
  return CURAND_STATUS_SUCCESS;
}
inline curandStatus_t curandSetPseudoRandomGeneratorSeed(curandGenerator_t generator,
                                                         unsigned long long seed) {
  return curand_init(seed, 0, 0, generator), CURAND_STATUS_SUCCESS;
}
#define KW_GENERATE(NAME, T, VALUE)                                                     \
  inline curandStatus_t NAME(curandGenerator_t state, T* out, size_t count, T mean = 0, \
                             T deviation = 1) {                                         \
    const kw_cpu::LibraryCall call;                                                     \
    for (size_t i = 0; i < count; ++i) out[i] = mean + deviation * VALUE(state);        \
    return CURAND_STATUS_SUCCESS;                                                       \
  }
KW_GENERATE(curandGenerate, unsigned, curand)
KW_GENERATE(curandGenerateUniform, float, curand_uniform)
KW_GENERATE(curandGenerateUniformDouble, double, curand_uniform_double)
KW_GENERATE(curandGenerateNormal, float, curand_normal)
KW_GENERATE(curandGenerateNormalDouble, double, curand_normal_double)
#undef KW_GENERATE
