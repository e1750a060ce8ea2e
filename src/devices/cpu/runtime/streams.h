// What a stream runs, as the analysis remembers it until the host has waited for it.
#pragma once
#include <memory>

#include "records.h"

namespace kw_cpu {

// One side of a copy or a fill.
struct Rows {
  uintptr_t start;
  size_t pitch, width, height;
  bool writes;
  void* pc;
};

// The logical times of a kernel's accesses are [start, end).
struct KernelRun {
  string name;
  u32 start, end;
};

struct Operation;
using SharedOperation = std::shared_ptr<const Operation>;

// Work that a GPU may still be doing.
struct Overlaps {
  vector<SharedOperation> owners;
  vector<const KernelRun*> kernels;
  vector<const Rows*> copies;

  void add(const SharedOperation& other);
  const KernelRun* kernel_at(u32 time) const;
};

// A launch, a copy, or a whole graph.
struct Operation {
  u64 id;
  vector<KernelRun> kernels;
  vector<Rows> copies;
  Overlaps overlaps;
};

// streams.cpp. The operation that this host thread is running, if it is analysed.
extern thread_local Operation* operation;
// It changes whenever the pending operations do.
extern std::atomic<u64> pending_version;
Overlaps pending_operations();
// overlaps.cpp
void note_kernel(const Grid& grid);
void check_copy(const Rows& rows);
void check_against_copies(const Overlaps& overlaps, const Region& region, uintptr_t address,
                          size_t bytes, unsigned how, void* pc);
void report_overlap(const Overlaps& overlaps, const Region& region, uintptr_t address, unsigned how,
                    void* pc, Record other, bool other_writes);
void check_host_against_pending(const Region& region, uintptr_t address, size_t bytes, unsigned how,
                                void* pc);

}  // namespace kw_cpu
