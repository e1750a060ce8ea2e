// What the driver can tell of a kernel: its name, and the bytes of its parameters.
#pragma once
#include "../../../devices/tracing/wire.h"
#include "cuda_abi.h"

namespace kw_wire {

inline string name_of(const char* symbol) {
  return !symbol ? "unnamed" : strncmp(symbol, "_Z", 2) == 0 ? demangled(symbol) : symbol;
}

// Each parameter's bytes. The runtime passes a CUkernel, and other callers a CUfunction.
inline vector<string> parameters_of(const PlainLaunch& launch) {
  const char* packed = nullptr;
  size_t packed_bytes = 0, offset = 0, bytes = 0;
  for (void** entry = launch.extra; entry && entry[0]; entry += 2) {
    if (uintptr_t(entry[0]) == EXTRA_BUFFER) packed = static_cast<const char*>(entry[1]);
    if (uintptr_t(entry[0]) == EXTRA_SIZE) packed_bytes = *static_cast<size_t*>(entry[1]);
  }
  vector<string> parameters;
  for (const char* query : {"cuFuncGetParamInfo", "cuKernelGetParamInfo"}) {
    for (size_t i = 0; cu(query, launch.kernel, i, &offset, &bytes) == 0; ++i) {
      if (launch.arguments)
        parameters.emplace_back(static_cast<const char*>(launch.arguments[i]), bytes);
      else if (packed && offset < packed_bytes)
        parameters.emplace_back(packed + offset, std::min(bytes, packed_bytes - offset));
    }
    if (!parameters.empty()) return parameters;
  }
  if (packed) parameters.emplace_back(packed, packed_bytes);
  return parameters;
}

}  // namespace kw_wire
