// What the runtime asks of the operating system. posix.cpp and windows.cpp each answer all of it.
#pragma once
#include "../state.h"

namespace kw_cpu::host {

// Memory. Open pages read as zero, and cost nothing until they are touched.
extern const size_t LARGEST_SPAN;
void* map_closed(size_t bytes);
bool open_pages(void* start, size_t bytes);
void* map_open(size_t bytes);
void unmap(void* start, size_t bytes);
void discard_pages(void* start, size_t bytes);
// For open pages that a program may hand to the system, as by reading a file into them.
bool hold_pages(void* start, size_t bytes);

// Fibers. The first is called before a worker's thread starts, and the others on that thread.
void prepare_fibers(Worker& self, bool guarded);
void enter_worker();
// The `index`th fiber of the block, which enters `body` when it is switched to. Where a body that
// has finished is switched to again, it must return.
void* start_fiber(Worker& self, int index, void (*body)());
void switch_fiber(void** from, void* to);
// Frees the stacks, whatever they were in the middle of.
void drop_fibers(Worker& self);
bool is_local(const Worker& self, uintptr_t address);

// Places in the code. Each frame is a return address, innermost first.
constexpr size_t MAX_FRAMES = 24;
vector<const void*> frames();
struct Module {
  string path;
  uintptr_t base;
};
Module module_of(const void* pc);

// Stops a worker for good, and has `last_words` called as if by it. They need `mutex`.
bool halt(Worker& stuck, void (*last_words)(), std::recursive_mutex& mutex);
// The file that KW_CPU_REPORTS names, or -1.
int open_reports();
// Makes a program's output leave as it comes.
void stream_output();
// Ends a program with the process that KW_RUN_PARENT names, if that one started it.
void end_with_parent();

}  // namespace kw_cpu::host
