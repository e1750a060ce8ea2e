// Kernels are compiled with -fsanitize=thread,alignment and linked against these functions in place
// of the sanitizers' own, so the compiler announces every access to the analysis.
#include "hosts/host.h"
#include "streams.h"

namespace kw_cpu {
namespace {

__attribute__((noinline)) void check_host_access(uintptr_t address, size_t bytes, unsigned how,
                                                 void* pc) {
  const Region* region = region_near(address);
  if (!region || !settings.analyses) return;
  if (region->kind != Region::DEVICE || library_depth > 0) {
    if (how & WRITES) mark_written(reinterpret_cast<void*>(address), bytes);
    if (!library_depth && address - region->start < region->bytes)
      check_host_against_pending(*region, address, bytes, how, pc);
  } else if (is_new("crash", pc)) {
    report("crash",
           format("Host code %s %s, which is device memory: beside a GPU that is a segmentation "
                  "fault. Copy it with "
                  "cudaMemcpy, or allocate it with cudaMallocManaged.",
                  how & WRITES ? "writes" : "reads", element_name(*region, address, bytes).c_str()),
           pc);
  }
}

KW_THIN void announce(const volatile void* pointer, size_t bytes, unsigned how, void* pc) {
  const uintptr_t address = uintptr_t(pointer);
  Worker* self = worker;
  if (!self) {
    if (address - device_base < device_span) check_host_access(address, bytes, how, pc);
    if (address - twins_base >= twins_span) return;
    if (Region* region = region_near(address)) check_twin(*region, how, pc);
  } else if (!host::is_local(*self, address) && self->analyses) {
    check_access(*self, address, bytes, how, pc);
  }
}

}  // namespace

void note_access(const volatile void* address, size_t bytes, size_t alignment, bool writes) {
  if (worker) check_alignment(address, alignment, KW_CALLER);
  if (bytes) announce(address, bytes, writes, KW_CALLER);
}

}  // namespace kw_cpu

using namespace kw_cpu;

#define KW_HOOK(NAME, BYTES, HOW) \
  KW_EXPORT void __tsan_##NAME##BYTES(void* address) { announce(address, BYTES, HOW, KW_CALLER); }
#define KW_HOOKS(PREFIX, BYTES)                           \
  KW_HOOK(PREFIX##read, BYTES, READS)                     \
  KW_HOOK(PREFIX##write, BYTES, WRITES)                   \
  KW_HOOK(PREFIX##volatile_read, BYTES, READS | VOLATILE) \
  KW_HOOK(PREFIX##volatile_write, BYTES, WRITES | VOLATILE)
KW_HOOKS(, 1)
KW_HOOKS(, 2)
KW_HOOKS(, 4)
KW_HOOKS(, 8)
KW_HOOKS(, 16)
KW_HOOKS(unaligned_, 2)
KW_HOOKS(unaligned_, 4)
KW_HOOKS(unaligned_, 8)
KW_HOOKS(unaligned_, 16)

KW_EXPORT void __tsan_read_range(void* address, size_t bytes) {
  announce(address, bytes, READS, KW_CALLER);
}
KW_EXPORT void __tsan_write_range(void* address, size_t bytes) {
  announce(address, bytes, WRITES, KW_CALLER);
}
KW_EXPORT void __tsan_vptr_read(void** address) { announce(address, 8, READS, KW_CALLER); }
KW_EXPORT void __tsan_vptr_update(void** address, void*) {
  announce(address, 8, WRITES, KW_CALLER);
}
KW_EXPORT void __tsan_init() {}
KW_EXPORT void __tsan_func_entry(void*) {}
KW_EXPORT void __tsan_func_exit() {}
KW_EXPORT void __tsan_ignore_thread_begin() {}
KW_EXPORT void __tsan_ignore_thread_end() {}

// Older clangs copy structs by calling memcpy, which the linker's --wrap sends here.
#define KW_BYTE_FUNCTIONS(PREFIX)                                             \
  KW_EXPORT void* PREFIX##memmove(void* to, const void* from, size_t bytes) { \
    announce(to, bytes, WRITES, KW_CALLER);                                   \
    announce(from, bytes, READS, KW_CALLER);                                  \
    return memmove(to, from, bytes);                                          \
  }                                                                           \
  KW_EXPORT void* PREFIX##memcpy(void* to, const void* from, size_t bytes) {  \
    announce(to, bytes, WRITES, KW_CALLER);                                   \
    announce(from, bytes, READS, KW_CALLER);                                  \
    return memmove(to, from, bytes);                                          \
  }                                                                           \
  KW_EXPORT void* PREFIX##memset(void* to, int value, size_t bytes) {         \
    announce(to, bytes, WRITES, KW_CALLER);                                   \
    return memset(to, value, bytes);                                          \
  }
KW_BYTE_FUNCTIONS(__wrap_)
KW_BYTE_FUNCTIONS(__tsan_)

// The host's own atomics, which the compiler also hands over.
template <class T>
static T* met(T* word) {
  return note_host_atomic(word), word;
}
#define KW_FETCH(BITS, NAME, BUILT_IN)                                               \
  KW_EXPORT uint##BITS##_t __tsan_atomic##BITS##_##NAME(uint##BITS##_t* word,        \
                                                        uint##BITS##_t value, int) { \
    return BUILT_IN(met(word), value, __ATOMIC_SEQ_CST);                             \
  }
#define KW_ATOMICS(BITS, T)                                                                        \
  KW_FETCH(BITS, exchange, __atomic_exchange_n)                                                    \
  KW_FETCH(BITS, fetch_add, __atomic_fetch_add)                                                    \
  KW_FETCH(BITS, fetch_sub, __atomic_fetch_sub)                                                    \
  KW_FETCH(BITS, fetch_and, __atomic_fetch_and)                                                    \
  KW_FETCH(BITS, fetch_or, __atomic_fetch_or)                                                      \
  KW_FETCH(BITS, fetch_xor, __atomic_fetch_xor)                                                    \
  KW_FETCH(BITS, fetch_nand, __atomic_fetch_nand)                                                  \
  KW_EXPORT T __tsan_atomic##BITS##_load(T* word, int) {                                           \
    return __atomic_load_n(met(word), __ATOMIC_SEQ_CST);                                           \
  }                                                                                                \
  KW_EXPORT void __tsan_atomic##BITS##_store(T* word, T value, int) {                              \
    __atomic_store_n(met(word), value, __ATOMIC_SEQ_CST);                                          \
  }                                                                                                \
  KW_EXPORT int __tsan_atomic##BITS##_compare_exchange_strong(T* word, T* expected, T value, int,  \
                                                              int) {                               \
    return __atomic_compare_exchange_n(met(word), expected, value, false, __ATOMIC_SEQ_CST,        \
                                       __ATOMIC_SEQ_CST);                                          \
  }                                                                                                \
  KW_EXPORT int __tsan_atomic##BITS##_compare_exchange_weak(T* word, T* expected, T value, int,    \
                                                            int) {                                 \
    return __tsan_atomic##BITS##_compare_exchange_strong(word, expected, value, 0, 0);             \
  }                                                                                                \
  KW_EXPORT T __tsan_atomic##BITS##_compare_exchange_val(T* word, T expected, T value, int, int) { \
    return __sync_val_compare_and_swap(met(word), expected, value);                                \
  }
KW_ATOMICS(8, uint8_t)
KW_ATOMICS(16, uint16_t)
KW_ATOMICS(32, uint32_t)
KW_ATOMICS(64, uint64_t)
KW_EXPORT void __tsan_atomic_thread_fence(int) { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
KW_EXPORT void __tsan_atomic_signal_fence(int) {}

struct TypeMismatch {
  const char* file;
  u32 line, column;
  const void* type;
  u8 log_alignment, use;
};

// No access of a GPU needs more than 16 bytes, whatever the type asks for.
KW_EXPORT void __ubsan_handle_type_mismatch_v1(const TypeMismatch* found, void* address) {
  if (worker) check_alignment(address, std::min(16, 1 << found->log_alignment), KW_CALLER);
}
KW_EXPORT void __ubsan_handle_alignment_assumption(void*, void*, void*, void*) {}

// Signed arithmetic wraps, as on a GPU. Where it did is kept, in case an index then goes astray.
#define KW_OVERFLOW(NAME)                                                   \
  KW_EXPORT void __ubsan_handle_##NAME##_overflow(void*, void*, void*) {    \
    if (worker) worker->threads[worker->current].overflowed_at = KW_CALLER; \
  }
KW_OVERFLOW(add)
KW_OVERFLOW(sub)
KW_OVERFLOW(mul)
KW_OVERFLOW(negate)
KW_OVERFLOW(divrem)
