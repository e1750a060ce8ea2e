// mma.sync, ldmatrix and stmatrix. Throughout, lane l is in group g = l / 4, at place u = l % 4.
#include <limits.h>

#include "state.h"

namespace kw_cpu {
namespace {

constexpr int MAX_DEPTH = 64;
// In the order of Element, whose floating-point types are in the order of Format.
constexpr int BITS[] = {16, 16, 8, 8, 32, 32, 64, 8, 8, 4, 4, 32};

int per_register(Element type) { return std::max(32 / bits_of(type), 1); }

template <class To, class From>
To same_bits(From value) {
  return __builtin_bit_cast(To, value);
}

u64 bits_for(double value, const MatrixProduct& product) {
  if (product.d == Element::F32) return same_bits<u32>(float(value));
  if (product.d != Element::S32) return encode(value, Format(product.d), NEAREST);
  return u32(i64(product.saturates ? std::clamp<double>(value, INT_MIN, INT_MAX) : value));
}

void require_whole_warp(void* const (&lanes)[32]) {
  if (std::count(lanes, lanes + 32, nullptr))
    fault("a matrix operation needs all 32 lanes, and some have exited");
}

struct Factors {
  const MatrixProduct* product;
  u64* d;
  const u64 *a, *b, *c;
};

// A's register j is row g + 8 (j % 2), word u + 4 (j / 2); B's is column g, word u + 4 j.
// Element i of C and D is row g + 8 (i / 2), column 2 u + i % 2.
void multiply(void* const (&lanes)[32]) {
  require_whole_warp(lanes);
  const MatrixProduct& product = *static_cast<Factors*>(lanes[0])->product;
  const int packed = per_register(product.a), halves = product.m / 8,
            words = product.k / packed / 4;
  double rows[16][MAX_DEPTH], columns[8][MAX_DEPTH];
  for (int lane = 0; lane < 32; ++lane) {
    const Factors& own = *static_cast<Factors*>(lanes[lane]);
    for (int word = 0; word < words; ++word) {
      for (int i = 0; i < packed; ++i) {
        const int depth = (4 * word + lane % 4) * packed + i;
        columns[lane / 4][depth] = element_at(own.b + word, i, product.b);
        for (int half = 0; half < halves; ++half)
          rows[lane / 4 + 8 * half][depth] = element_at(own.a + word * halves + half, i, product.a);
      }
    }
  }
  for (int lane = 0; lane < 32; ++lane) {
    const Factors& own = *static_cast<Factors*>(lanes[lane]);
    for (int i = 0; i < 2 * halves; ++i) {
      double sum = element_at(own.c, i, product.c);
      for (int depth = 0; depth < product.k; ++depth)
        sum += rows[lane / 4 + 8 * (i / 2)][depth] * columns[lane % 4 * 2 + i % 2][depth];
      own.d[i / per_register(product.d)] |= bits_for(sum, product)
                                            << i % per_register(product.d) * bits_of(product.d);
    }
  }
}

struct Moved {
  u16* row;
  u64* registers;
  int count;
  bool transposes, stores;
};

// Lane l names row l % 8 of matrix l / 8, and holds columns 2 u and 2 u + 1 of row g of each.
void move(void* const (&lanes)[32]) {
  require_whole_warp(lanes);
  for (int lane = 0; lane < 32; ++lane) {
    const Moved& own = *static_cast<Moved*>(lanes[lane]);
    for (int i = 0; i < 2 * own.count; ++i) {
      int row = lane / 4, column = lane % 4 * 2 + i % 2;
      if (own.transposes) std::swap(row, column);
      u16& element = static_cast<Moved*>(lanes[i / 2 * 8 + row])->row[column];
      if (own.stores)
        element = own.registers[i / 2] >> i % 2 * 16;
      else
        own.registers[i / 2] |= u64(element) << i % 2 * 16;
    }
  }
}

}  // namespace

int bits_of(Element type) { return BITS[int(type)]; }

double element_at(const u64* registers, int index, Element type) {
  const int unused = 64 - bits_of(type);
  const u64 high = registers[index / per_register(type)] >>
                   index % per_register(type) * bits_of(type) << unused,
            bits = high >> unused;
  if (type == Element::BF16) return same_bits<float>(u32(bits << 16));
  if (type == Element::F32) return same_bits<float>(u32(bits));
  if (type == Element::F16 && (bits & 0x7c00) != 0x7c00)
    return same_bits<float>(u32((bits & 0x8000) << 16 | (bits & 0x7fff) << 13)) * 0x1p112f;
  if (type <= Element::F64) return decode(bits, Format(type));
  return type == Element::U8 || type == Element::U4 ? i64(bits) : i64(high) >> unused;
}

void multiply_matrices(const MatrixProduct& product, u64* d, const u64* a, const u64* b,
                       const u64* c) {
  Factors own{&product, d, a, b, c};
  warp_collective(~0u, &own, multiply);
}

void move_matrices(void* row, u64* registers, int count, bool transposes, bool stores) {
  Moved own{static_cast<u16*>(row), registers, count, transposes, stores};
  const bool names_row = lane() < 8 * count;
  if (names_row) check_alignment(row, 16, KW_CALLER);
  // The lanes meet first, so what any of them wrote before is in place.
  warp_barrier(~0u);
  if (names_row && worker->analyses)
    check_access(*worker, uintptr_t(row), 16, stores ? WRITES : READS | MAY_BE_UNWRITTEN,
                 KW_CALLER);
  warp_collective(~0u, &own, move);
}

}  // namespace kw_cpu
