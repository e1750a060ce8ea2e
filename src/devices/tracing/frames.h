// Where a recorded program was when it launched. It needs Linux.
#pragma once
#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>

#include "wire.h"

namespace kw_wire {

// The callers as [module, address in it], innermost first, for the receiver to find their lines.
inline string frames_field() {
  void* frames[32];
  string list;
  for (int i = 0, count = backtrace(frames, 32); i < count; ++i) {
    Dl_info found;
    link_map* module = nullptr;
    if (!dladdr1(frames[i], &found, reinterpret_cast<void**>(&module), RTLD_DL_LINKMAP)) continue;
    static const char* const program = realpath("/proc/self/exe", nullptr);
    const char* path = *module->l_name || !program ? module->l_name : program;
    // A return address lies just after its call.
    append(list, "[" + json_text(path) + "," +
                     to_string(uintptr_t(frames[i]) - 1 - module->l_addr) + "]");
  }
  return ",\"frames\":[" + list + "]";
}

}  // namespace kw_wire
