// libcu++'s calls for Hopper's bulk copies and TMA.
#pragma once

struct CUtensorMap_st;

namespace cuda::device {

using KwBarrier = barrier<thread_scope_block>;

KW_THIN uint64_t* barrier_native_handle(KwBarrier& own) {
  return reinterpret_cast<uint64_t*>(&own);
}
KW_THIN void barrier_expect_tx(KwBarrier& own, ptrdiff_t bytes) {
  kw_cpu::arrivals_expect(&own, bytes);
}
KW_THIN KwBarrier::arrival_token barrier_arrive_tx(KwBarrier& own, ptrdiff_t count,
                                                   ptrdiff_t bytes) {
  return barrier_expect_tx(own, bytes), own.arrive(count);
}
KW_THIN void memcpy_async_tx(void* to, const void* from, size_t bytes, KwBarrier& own) {
  kw_cpu::bulk_load(to, from, bytes, &own);
}

namespace experimental {

inline void fence_proxy_async_shared_cta() {}
KW_THIN void cp_async_bulk_global_to_shared(void* to, const void* from, uint32_t bytes,
                                            KwBarrier& own) {
  kw_cpu::bulk_load(to, from, bytes, &own);
}
KW_THIN void cp_async_bulk_shared_to_global(void* to, const void* from, uint32_t bytes) {
  kw_cpu::bulk_store(to, from, bytes, false);
}
KW_THIN void cp_async_bulk_commit_group() { kw_cpu::bulk_commit(); }
template <int LEFT>
KW_THIN void cp_async_bulk_wait_group_read() {
  kw_cpu::bulk_wait(LEFT);
}

#define KW_UNPACKED(...) __VA_ARGS__
#define KW_BOXES(RANK, PARAMETERS, ...)                                              \
  KW_THIN void cp_async_bulk_tensor_##RANK##d_global_to_shared(                      \
      void* to, const CUtensorMap_st* map, KW_UNPACKED PARAMETERS, KwBarrier& own) { \
    kw_cpu::bulk_load_box(to, {map, {__VA_ARGS__}}, &own);                           \
  }                                                                                  \
  KW_THIN void cp_async_bulk_tensor_##RANK##d_shared_to_global(                      \
      const CUtensorMap_st* map, KW_UNPACKED PARAMETERS, const void* from) {         \
    kw_cpu::bulk_store_box({map, {__VA_ARGS__}}, from, false);                       \
  }
KW_BOXES(1, (int a), a)
KW_BOXES(2, (int a, int b), a, b)
KW_BOXES(3, (int a, int b, int c), a, b, c)
KW_BOXES(4, (int a, int b, int c, int d), a, b, c, d)
KW_BOXES(5, (int a, int b, int c, int d, int e), a, b, c, d, e)
#undef KW_BOXES
#undef KW_UNPACKED

}  // namespace experimental
}  // namespace cuda::device
