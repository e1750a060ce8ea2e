// The checker's own kernels: seeded inputs, checksums and comparison. They run on the device, so a
// tensor of a billion elements never crosses the bus. Any grid works; all of them stride over it.
#include <kw/numeric.cuh>
using namespace kw;

enum Dtype { F64 = 1, F32, F16, BF16, E4M3, I8, U8, I16, U16, I32, U32, I64, U64, E5M2, BOOL };
using E5m2 = SoftFloat<5, 2>;
enum Distribution { NORMAL, UNIFORM, INTEGERS, CONSTANT, BITS };

// Comparison works on runs of 64 elements, one bit each in a word of marks.
constexpr int RUN = 64;
constexpr u64 GOLDEN = 0x9e3779b97f4a7c15ull;

#define FOR_EACH(I, COUNT)                                              \
  for (i64 I = i64(blockIdx.x) * blockDim.x + threadIdx.x; I < (COUNT); \
       I += i64(gridDim.x) * blockDim.x)

KW_INLINE bool is_integer(int dtype) { return dtype >= I8 && dtype != E5M2; }

KW_INLINE int bytes_of(int dtype) {
  if (dtype >= E5M2) return 1;
  if (dtype == F64 || dtype >= I64) return 8;
  if (dtype == F32 || dtype >= I32) return 4;
  return dtype >= E4M3 && dtype <= U8 ? 1 : 2;
}

KW_INLINE double load(const void* data, int dtype, i64 i) {
  switch (dtype) {
    case F64: return static_cast<const double*>(data)[i];
    case F32: return static_cast<const float*>(data)[i];
    case F16: return to_float(static_cast<const f16*>(data)[i]);
    case BF16: return to_float(static_cast<const bf16*>(data)[i]);
    case E4M3: return to_float(static_cast<const e4m3*>(data)[i]);
    case I8: return static_cast<const signed char*>(data)[i];
    case E5M2: return E5m2::decode(static_cast<const u8*>(data)[i]);
    case BOOL:
    case U8: return static_cast<const u8*>(data)[i];
    case I16: return static_cast<const short*>(data)[i];
    case U16: return static_cast<const u16*>(data)[i];
    case I32: return static_cast<const int*>(data)[i];
    case U32: return static_cast<const u32*>(data)[i];
    case I64: return double(static_cast<const i64*>(data)[i]);
    default: return double(static_cast<const u64*>(data)[i]);
  }
}

KW_INLINE void store_bits(void* data, int dtype, i64 i, u64 bits) {
  switch (bytes_of(dtype)) {
    case 1: static_cast<u8*>(data)[i] = u8(bits); break;
    case 2: static_cast<u16*>(data)[i] = u16(bits); break;
    case 4: static_cast<u32*>(data)[i] = u32(bits); break;
    default: static_cast<u64*>(data)[i] = bits;
  }
}

KW_INLINE void store(void* data, int dtype, i64 i, double value) {
  switch (dtype) {
    case F64: static_cast<double*>(data)[i] = value; break;
    case F32: static_cast<float*>(data)[i] = float(value); break;
    case F16: static_cast<f16*>(data)[i] = from_float<f16>(float(value)); break;
    case BF16: static_cast<bf16*>(data)[i] = from_float<bf16>(float(value)); break;
    case E4M3: static_cast<e4m3*>(data)[i] = from_float<e4m3>(float(value)); break;
    case E5M2: static_cast<u8*>(data)[i] = E5m2::encode(float(value)); break;
    default: store_bits(data, dtype, i, u64(i64(value)));
  }
}

// The value as a tensor of `dtype` would hold it. Integers are left alone.
KW_INLINE double rounded(double value, int dtype) {
  if (dtype == F32) return float(value);
  if (dtype == F16) return to_float(from_float<f16>(float(value)));
  if (dtype == BF16) return to_float(from_float<bf16>(float(value)));
  if (dtype == E5M2) return E5m2::decode(E5m2::encode(float(value)));
  return dtype == E4M3 ? to_float(from_float<e4m3>(float(value))) : value;
}

KW_INLINE bool is_finite(double x) { return x - x == 0; }

// Element i depends on the seed and i alone, so every device and every grid give the same tensor.
__global__ void fill(void* data, i64 count, int dtype, int distribution, double a, double b,
                     u64 seed) {
  const u64 key = mix64(seed + GOLDEN);
  FOR_EACH (i, count) {
    const u64 bits = mix64(key + u64(i) * GOLDEN);
    const double u = (double(u32(bits >> 32)) + 0.5) * 0x1p-32, v = double(u32(bits)) * 0x1p-32;
    if (distribution == BITS)
      store_bits(data, dtype, i, bits);
    else if (distribution == NORMAL)
      store(data, dtype, i, a + b * sqrt(-2 * log(u)) * cospi(2 * v));
    else if (distribution == UNIFORM)
      store(data, dtype, i, a + (b - a) * u);
    else
      store(data, dtype, i, distribution == INTEGERS ? a + floor((b - a) * u) : a);
  }
}

__global__ void widen(const void* from, double* to, i64 count, int dtype) {
  FOR_EACH (i, count) to[i] = load(from, dtype, i);
}

// Reads memory that nothing else uses, so that L2 forgets what earlier kernels left in it.
__global__ void evict(u64* data, i64 count) {
  u64 folded = 0;
#pragma unroll 8
  FOR_EACH (i, count) folded ^= data[i];
  if (folded == GOLDEN) *data = 0;
}

// A GPU deals blocks to its SMs in an order that earlier launches set. Blocks that end at random,
// and are replaced as they do, leave it in a random one.
__global__ void __launch_bounds__(1024) stir(u64 seed) {
  constexpr u32 MOST_CYCLES = 500;
  const i64 end = clock64() + u32(mix64(seed * GOLDEN + blockIdx.x)) % MOST_CYCLES;
  while (threadIdx.x == 0 && clock64() < end) {
  }
  __syncthreads();
}

// Adds a position-dependent hash of the bytes to *sum. `data` is 8-byte aligned.
__global__ void checksum(const u8* data, i64 bytes, u64* sum) {
  u64 own = 0;
  FOR_EACH (i, ceil_div(bytes, 8ll)) {
    u64 word = 0;
    if (8 * i + 8 <= bytes)
      word = reinterpret_cast<const u64*>(data)[i];
    else
      for (i64 at = 8 * i; at < bytes; ++at) word = word << 8 | data[at];
    own += mix64(mix64(word) + u64(i + 1) * GOLDEN);
  }
  if (own) atomicAdd(sum, own);
}

// For each row, the sum of squares of its finite values, and their count.
__global__ void row_scales(const void* expected, int dtype, i64 count, i64 row_length,
                           double* scales) {
  const i64 run = row_length < 65536 ? RUN : 16 * RUN, runs_per_row = ceil_div(row_length, run);
  FOR_EACH (index, count / row_length * runs_per_row) {
    const i64 row = index / runs_per_row, start = index % runs_per_row * run;
    double squares = 0, finite = 0;
    for (i64 i = start; i < lesser(start + run, row_length); ++i) {
      const double value = load(expected, dtype, row * row_length + i);
      if (is_finite(value)) squares += value * value, ++finite;
    }
    atomicAdd(&scales[2 * row], squares);
    atomicAdd(&scales[2 * row + 1], finite);
  }
}

struct Limits {
  double rtol, scale_tol, atol;
  double nudge;  // the relative error of "a slightly wrong answer"
  u32 poison;    // the 16-bit pattern that the output held before the run
  bool allow_nan;
  bool only_finite;  // leave out the elements for which the reference has no finite answer
};

// harness.ts reads this as 64-bit words.
struct Findings {
  u64 wrong, unwritten, expected_nan;
  u64 worst;  // the leading bits of error / allowance, above a 40-bit index
  u64 zeros_would_fail, nudge_would_fail;
  double error_squares, expected_squares;
};

KW_INLINE bool holds_poison(const void* data, int dtype, i64 i, u32 poison) {
  const int bytes = bytes_of(dtype);
  for (i64 at = i * bytes; at < (i + 1) * bytes; ++at) {
    if (static_cast<const u8*>(data)[at] != u8(poison >> 8 * (at & 1))) return false;
  }
  return true;
}

// marks[run] gets the run's wrong elements, and marks[runs + run] its unwritten ones.
__global__ void compare(const void* output, int dtype, const void* expected, int expected_dtype,
                        i64 count, i64 row_length, const double* scales, Limits limits, u64* marks,
                        Findings* findings) {
  Findings own{};
  const i64 runs = ceil_div(count, i64(RUN));
  FOR_EACH (run, runs) {
    u64 wrong = 0, unwritten = 0;
    i64 row_end = 0;
    double slack = 0;
    for (i64 i = run * RUN; i < lesser((run + 1) * RUN, count); ++i) {
      if (i >= row_end) {
        const i64 row = i / row_length;
        row_end = (row + 1) * row_length;
        slack =
            limits.atol + limits.scale_tol * sqrt(scales[2 * row] / fmax(scales[2 * row + 1], 1.0));
      }
      const double got = load(output, dtype, i), want = load(expected, expected_dtype, i);
      if (limits.only_finite && !is_finite(rounded(want, dtype))) continue;
      const double allowed = is_finite(want) ? slack + limits.rtol * fabs(want) : 0;
      const double best = rounded(want, dtype);
      auto passes = [&](double value) { return value == best || fabs(value - want) <= allowed; };
      own.zeros_would_fail |= !passes(0);
      own.nudge_would_fail |=
          !passes(is_integer(dtype) ? want + 1 : rounded(want * (1 + limits.nudge), dtype));
      if (is_finite(got) && is_finite(want)) {
        own.error_squares += (got - want) * (got - want);
        own.expected_squares += want * want;
      }
      // A double cannot tell large 64-bit integers apart.
      const bool exact =
          bytes_of(dtype) == 8 && is_integer(dtype) && expected_dtype == dtype && allowed == 0;
      if (exact ? static_cast<const u64*>(output)[i] == static_cast<const u64*>(expected)[i]
                : passes(got))
        continue;

      const u64 bit = 1ull << i % RUN;
      if (holds_poison(output, dtype, i, limits.poison)) {
        unwritten |= bit;
      } else if (!(limits.allow_nan && want != want && got != got)) {
        wrong |= bit;
        own.expected_nan += want != want;
        const double excess = fabs(got - want) / fmax(allowed, 1e-30);
        own.worst = greater(
            own.worst,
            u64(__float_as_uint(excess == excess ? float(excess) : infinity()) >> 8) << 40 | i);
      }
    }
    marks[run] = wrong;
    marks[runs + run] = unwritten;
    own.wrong += __popcll(wrong);
    own.unwritten += __popcll(unwritten);
  }
  if (own.wrong) atomicAdd(&findings->wrong, own.wrong), atomicMax(&findings->worst, own.worst);
  if (own.unwritten) atomicAdd(&findings->unwritten, own.unwritten);
  if (own.expected_nan) atomicAdd(&findings->expected_nan, own.expected_nan);
  if (own.zeros_would_fail) findings->zeros_would_fail = 1;
  if (own.nudge_would_fail) findings->nudge_would_fail = 1;
  if (own.error_squares != 0) atomicAdd(&findings->error_squares, own.error_squares);
  if (own.expected_squares != 0) atomicAdd(&findings->expected_squares, own.expected_squares);
}
