// The primitives for asynchronous copies.
#pragma once

KW_THIN void __pipeline_memcpy_async(void* to, const void* from, size_t bytes, size_t zeros = 0) {
  kw_cpu::async_copy(to, from, bytes, bytes - zeros);
}
KW_THIN void __pipeline_commit() { kw_cpu::async_commit(); }
KW_THIN void __pipeline_wait_prior(size_t left) { kw_cpu::async_wait(left); }
