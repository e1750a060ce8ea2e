// wgmma. A product is computed when the first of its warps waits for it, so an operand that was
// released too soon, or a sum that is read too soon, gives a wrong result. All four warps' rows are
// computed then, since kernels let one thread release a stage. include/kw/wgmma.cuh has the
// layouts.
#include "state.h"

namespace kw_cpu {
namespace {

constexpr int WARPGROUP = 128, DEPTH_BYTES = 32, MOST_COLUMNS = 256, ADDRESS_SPAN = 1 << 18;
// A static array below this size is more likely to hold barriers than an operand.
constexpr size_t SMALL_STATIC = 1024;

using Rows = float (*)[DEPTH_BYTES];

// A descriptor has only the low bits of a place in the arena. The block's arrays tell the rest.
size_t start_of(const Worker& self, size_t low_bits) {
  const auto within = [&](size_t start) { return start + (low_bits - start) % ADDRESS_SPAN; };
  const size_t dynamic = within(DYNAMIC_AT);
  size_t found = dynamic < DYNAMIC_AT + self.grid->shared_bytes ? dynamic : 0, small = 0;
  for (const Region* array : self.statics) {
    const size_t place = within(array->start);
    if (place >= array->start + array->bytes) continue;
    if (array->bytes >= SMALL_STATIC && found) unsupported("wgmma beside so many shared arrays");
    (array->bytes < SMALL_STATIC ? small : found) = place;
  }
  return found ? found : small ? small : dynamic;
}

// Rows `first` to `first + count` of an operand. Eight lines of `width` bytes are swizzled
// together.
void read_operand(Worker& self, Rows to, u64 descriptor, Element type, bool mn_major, int first,
                  int count, void* pc) {
  if (descriptor >> 49 & 7) unsupported("a wgmma descriptor with a base offset");
  const auto field = [&](int shift) { return (descriptor >> shift & 0x3fff) << 4; };
  const int mode = descriptor >> 62, width = mode ? 256 >> mode : 16;
  const size_t start = start_of(self, field(0));
  size_t leading = field(16), stride = field(32);
  if (mn_major && !mode) std::swap(leading, stride);
  const int per_word = 32 / bits_of(type), per_chunk = 4 * per_word;
  for (int chunk = 0; chunk < 2 * count; ++chunk) {
    const int row = mn_major ? chunk / 16 * 8 : chunk / 2, mn = first + row,
              k = mn_major ? chunk % 16 : chunk % 2 * per_chunk;
    const size_t plain =
        start + (mn_major
                     ? 2 * mn / width * leading + 2 * mn % width + k / 8 * stride + k % 8 * width
                     : mn / 8 * stride + mn % 8 * width + chunk % 2 * (mode ? 16 : leading));
    const u32* words =
        reinterpret_cast<u32*>(self.arena + (plain ^ plain / 128 % (width / 16) * 16));
    if (self.analyses) check_access(self, uintptr_t(words), 16, READS | MAY_BE_UNWRITTEN, pc);
    const u64 held[] = {words[0], words[1], words[2], words[3]};
    for (int i = 0; i < per_chunk; ++i)
      (mn_major ? to[row + i][k] : to[row][k + i]) = element_at(held, i, type);
  }
}

// `term` is exact where it is a sum of bytes' products. A register holds two halves.
void add_to_sums(const QueuedProduct& own, int index, float term) {
  if (own.sum_type == Element::F32) {
    float& to = *static_cast<float*>(own.sums[index]);
    to = term + (own.accumulates ? to : 0);
  } else if (own.sum_type == Element::S32) {
    int& to = *static_cast<int*>(own.sums[index]);
    const i64 sum = i64(term) + (own.accumulates ? to : 0);
    to = own.saturates ? std::clamp<i64>(sum, INT32_MIN, INT32_MAX) : sum;
  } else {
    u16& to = static_cast<u16*>(own.sums[index / 2])[index % 2];
    to = encode(term + (own.accumulates ? decode(to, Format::F16) : 0), Format::F16, NEAREST);
  }
}

// The rows of the current warp.
void multiply(Worker& self, size_t index) {
  const auto of = [&](int lane) -> QueuedProduct& {
    return self.threads[self.current / 32 * 32 + lane].products[index];
  };
  const QueuedProduct& product = of(0);
  const int count = product.sums.size() * 32 / bits_of(product.sum_type),
            per_word = 32 / bits_of(product.a_type);
  float a[16][DEPTH_BYTES], b[MOST_COLUMNS][DEPTH_BYTES];
  read_operand(self, b, product.b, product.b_type, product.transposes_b, 0, 2 * count, product.pc);
  if (!product.a_in_registers)
    read_operand(self, a, product.a[0], product.a_type, product.transposes_a,
                 self.current / 32 % 4 * 16, 16, product.pc);
  for (int lane = 0; product.a_in_registers && lane < 32; ++lane) {
    for (int i = 0, word; (word = i / per_word) < 4; ++i)
      a[lane / 4 + word % 2 * 8][(word / 2 * 4 + lane % 4) * per_word + i % per_word] =
          element_at(of(lane).a, i, product.a_type);
  }
  for (int lane = 0; lane < 32; ++lane) {
    for (int i = 0; i < count; ++i) {
      const float *row = a[lane / 4 + i / 2 % 2 * 8], *column = b[i / 4 * 8 + lane % 4 * 2 + i % 2];
      float sum = 0;
      for (int k = 0; k < 8 * per_word; ++k) sum += row[k] * column[k];
      add_to_sums(of(lane), i, product.sign * sum);
    }
  }
}

// Whether each thread of the current warpgroup has committed so many groups.
bool has_committed(const Worker& self, int groups) {
  for (int step = 1; step < WARPGROUP; ++step) {
    const int other = self.current / WARPGROUP * WARPGROUP + (self.current + step) % WARPGROUP;
    if (self.threads[other].products_committed < groups) return false;
  }
  return true;
}

size_t products_before(const Thread& thread, int group) {
  return std::count_if(thread.products.begin(), thread.products.end(),
                       [&](const QueuedProduct& one) { return one.group < group; });
}

// Each warp's reads are judged as those of its own first lane.
void finish_products(Worker& self, int groups) {
  const int waiter = self.current, first = waiter / WARPGROUP * WARPGROUP;
  for (self.current = first; self.current < first + WARPGROUP; self.current += 32) {
    if (~self.warps[self.current / 32].alive)
      fault("wgmma needs all four warps of a warpgroup, whole");
    Thread* const lanes = self.threads + self.current;
    const size_t due = products_before(*lanes, groups);
    if (std::any_of(lanes, lanes + 32,
                    [&](Thread& one) { return products_before(one, groups) != due; }))
      fault("the lanes of a warp have issued different numbers of wgmma");
    for (size_t index = 0; index < due; ++index) multiply(self, index);
    for (Thread* one = lanes; one < lanes + 32; ++one)
      one->products.erase(one->products.begin(), one->products.begin() + due);
  }
  for (self.current = first; self.current < first + WARPGROUP; self.current += 32)
    release(self.threads + first);
  self.current = waiter;
}

}  // namespace

void warpgroup_multiply(const WarpgroupProduct& product, void* const* sums, int count) {
  Thread& thread = running("wgmma").threads[worker->current];
  if (settings.capability != 90) unsupported("wgmma on this tier");
  thread.products.push_back({product, {sums, sums + count}, thread.products_committed, KW_CALLER});
}

void warpgroup_commit() {
  Worker& self = running("wgmma");
  if (has_committed(self, ++self.threads[self.current].products_committed)) notify();
}

void warpgroup_wait(int groups_left) {
  Worker& self = running("wgmma");
  const Thread& thread = self.threads[self.current];
  const int groups = thread.products_committed - groups_left;
  while (products_before(thread, groups) && !has_committed(self, groups)) park_at(KW_CALLER);
  if (products_before(thread, groups)) finish_products(self, groups);
  acquire(self.threads + self.current / WARPGROUP * WARPGROUP);
  warp_barrier(~0u);
}

}  // namespace kw_cpu
