// Bulk copies and TMA. Each happens as early or as late as a GPU may let it, whichever shows a
// missing wait: a load spoils its destination at once, and a store reads its source last.
#include "state.h"

namespace kw_cpu {
namespace {

constexpr int CHUNK = 16;

// Calls `visit` for every 16 bytes of a box, with how many of them lie within the tensor.
template <class Visit>
void for_each_chunk(const Box& box, const void* shared, void* pc, Visit visit) {
  const TensorMap& map = *static_cast<const TensorMap*>(box.map);
  const i64 element = map.strides[0], row_bytes = element * map.box[0];
  check_alignment(shared, 128, pc);
  if (box.place[0] * element % CHUNK) fault("a TMA box must start at a multiple of 16 bytes");
  if (map.swizzle && map.swizzle != row_bytes) unsupported("a TMA box narrower than its swizzle");
  uintptr_t plain = uintptr_t(shared);
  for (u32 row = 0; row < map.box[1] * map.box[2] * map.box[3] * map.box[4]; ++row) {
    char* start = map.base;
    bool inside = true;
    for (u32 axis = 1, rest = row; axis < 5; rest /= map.box[axis++]) {
      const u64 at = i64(box.place[axis]) + rest % map.box[axis];
      inside &= at < map.dims[axis];
      start += at * map.strides[axis];
    }
    for (i64 byte = 0; byte < row_bytes; byte += CHUNK, plain += CHUNK) {
      const i64 at = box.place[0] * element + byte, left = map.dims[0] * element - at;
      const uintptr_t flip = map.swizzle ? plain / 128 % (map.swizzle / CHUNK) * CHUNK : 0;
      visit(reinterpret_cast<char*>(plain ^ flip), start + at,
            inside && at >= 0 ? std::clamp<i64>(left, 0, CHUNK) : 0);
    }
  }
}

void check_span(const void* to, const void* from, u32 bytes, void* pc) {
  check_alignment(to, CHUNK, pc), check_alignment(from, CHUNK, pc);
  if (bytes % CHUNK) fault("a bulk copy's size must be a multiple of 16 bytes");
}

void round_to_tf32(u8* values, int bytes) {
  for (u8* at = values; at < values + bytes; at += sizeof(float)) {
    float value;
    memcpy(&value, at, sizeof value);
    const u32 bits = encode(value, Format::TF32, NEAREST);
    memcpy(at, &bits, sizeof bits);
  }
}

// Of `bytes`, only the first `valid` are read. The rest are zeros.
void load_chunk(Worker& self, char* to, const char* from, int bytes, int valid, void* barrier,
                void* pc, bool as_tf32 = false) {
  if (self.analyses) {
    if (valid) check_access(self, uintptr_t(from), valid, READS, pc);
    check_access(self, uintptr_t(to), bytes, WRITES | ASYNC, pc);
  }
  Worker* owner = shared_owner(to);
  if (!owner || owner != shared_owner(barrier))
    fault("a bulk copy and its barrier must be in the shared memory of one block");
  AsyncCopy copy{to, {}, bytes, 0, pc};
  memcpy(copy.data, from, valid);
  if (as_tf32) round_to_tf32(copy.data, valid);
  memset(to, POISON, bytes);
  owner->loads[barrier].push_back(copy);
}

// Calls `load` with the destination and the barrier of each block in `ranks`, or with those given.
template <class Load>
void multicast(void* to, void* barrier, u32 ranks, Load load) {
  if (!ranks) load(static_cast<char*>(to), barrier);
  for (; ranks; ranks &= ranks - 1)
    load(in_rank(to, __builtin_ctz(ranks)), in_rank(barrier, __builtin_ctz(ranks)));
  notify();
}

template <class Word>
void add_words(const BulkStore& store) {
  for (int at = 0; at < store.bytes; at += sizeof(Word)) {
    auto& word = *reinterpret_cast<std::atomic<Word>*>(store.to + at);
    const double term = decode(*reinterpret_cast<const Word*>(store.from + at), store.format);
    const auto sum = [&](Word old) {
      return encode(decode(old, store.format) + term, store.format, NEAREST);
    };
    for (Word old = word; !word.compare_exchange_weak(old, sum(old));) {
    }
  }
}

}  // namespace

void bulk_load(void* to, const void* from, u32 bytes, void* barrier, u32 ranks) {
  Worker& self = running("a bulk copy");
  void* pc = KW_CALLER;
  check_span(to, from, bytes, pc);
  multicast(to, barrier, ranks, [&](char* start, void* own) {
    for (u32 at = 0; at < bytes; at += CHUNK)
      load_chunk(self, start + at, static_cast<const char*>(from) + at, CHUNK, CHUNK, own, pc);
  });
}

void bulk_load_box(void* to, const Box& from, void* barrier, u32 ranks) {
  Worker& self = running("TMA");
  void* pc = KW_CALLER;
  const bool as_tf32 = static_cast<const TensorMap*>(from.map)->format == int(Format::TF32);
  multicast(to, barrier, ranks, [&](char* start, void* own) {
    for_each_chunk(from, start, pc, [&](char* shared, char* global, int valid) {
      load_chunk(self, shared, global, CHUNK, valid, own, pc, as_tf32);
    });
  });
}

void async_store(void* to, const void* from, int bytes, void* barrier) {
  Worker& self = running("st.async");
  if (bytes > CHUNK) unsupported("st.async of more than 16 bytes");
  check_alignment(to, bytes, KW_CALLER);
  load_chunk(self, static_cast<char*>(to), static_cast<const char*>(from), bytes, bytes, barrier,
             KW_CALLER);
  notify();
}

int land_loads(Worker& self, void* barrier) {
  const auto waiting = self.loads.extract(barrier);
  if (!waiting) return 0;
  int bytes = 0;
  for (const AsyncCopy& copy : waiting.mapped()) {
    if (self.analyses) complete_copy(self, copy);
    memcpy(copy.to, copy.data, copy.bytes);
    bytes += copy.bytes;
  }
  return bytes;
}

void bulk_store(void* to, const void* from, u32 bytes, bool adds_floats) {
  Thread& thread = running("a bulk copy").threads[worker->current];
  check_span(to, from, bytes, KW_CALLER);
  thread.stores.push_back({static_cast<char*>(to), static_cast<const char*>(from), int(bytes),
                           thread.stores_committed, adds_floats, Format::F32, KW_CALLER});
}

void bulk_store_box(const Box& to, const void* from, bool adds) {
  const int format = static_cast<const TensorMap*>(to.map)->format;
  if (adds && (format < 0 || format == int(Format::TF32)))
    unsupported("adding through TMA to other than f16, bf16 or f32");
  Thread& thread = running("TMA").threads[worker->current];
  void* pc = KW_CALLER;
  for_each_chunk(to, from, pc, [&](char* shared, char* global, int valid) {
    if (valid)
      thread.stores.push_back(
          {global, shared, valid, thread.stores_committed, adds, Format(format), pc});
  });
}

void bulk_commit() { ++running("a bulk copy").threads[worker->current].stores_committed; }

void bulk_wait(int groups_left) {
  Worker& self = running("a bulk copy");
  Thread& thread = self.threads[self.current];
  auto store = thread.stores.begin();
  for (; store != thread.stores.end() && store->group < thread.stores_committed - groups_left;
       ++store) {
    if (self.analyses) check_access(self, uintptr_t(store->from), store->bytes, READS, store->pc);
    const unsigned how = store->adds ? WRITES | UPDATES | ATOMIC : WRITES;
    if (self.analyses) check_access(self, uintptr_t(store->to), store->bytes, how, store->pc);
    if (!store->adds)
      memcpy(store->to, store->from, store->bytes);
    else if (store->format == Format::F32)
      add_words<u32>(*store);
    else
      add_words<u16>(*store);
  }
  thread.stores.erase(thread.stores.begin(), store);
}

}  // namespace kw_cpu
