// Tensor maps are opaque, so each is remembered as the driver encodes it, and known by its bytes
// when it turns up among a launch's parameters.
#pragma once
#include <mutex>
#include <unordered_map>

#include "../../../devices/tracing/wire.h"
#include "cuda_abi.h"

namespace kw_wire {

class TensorMaps {
  static constexpr size_t BYTES = 128, ALIGNMENT = 64;
  struct Meaning {
    uint64_t address;
    // JSON fields.
    string layout;
  };
  std::mutex lock;
  std::unordered_map<string, Meaning> known;

  static string key_of(const char* map) {
    string key(map, BYTES);
    // CUTLASS clears bit 21 of the second word after encoding.
    key[10] &= ~0x20;
    return key;
  }

  template <class Number>
  static string list(const Number* values, size_t count) {
    string items;
    for (size_t i = 0; values && i < count; ++i) append(items, to_string(values[i]));
    return "[" + items + "]";
  }

 public:
  static constexpr uint32_t CALLS[] = {ENCODE_TILED, ENCODE_IM2COL, ENCODE_IM2COL_WIDE,
                                       REPLACE_ADDRESS};

  // Before and after each of CALLS.
  void note(uint32_t id, const CallbackData& data) {
    const std::lock_guard held(lock);
    const bool succeeded = data.site != ON_ENTRY && *data.status == 0;
    if (id == REPLACE_ADDRESS) {
      thread_local string layout;
      const auto& [map, address] = *static_cast<const Replacement*>(data.parameters);
      if (data.site == ON_ENTRY) {
        const auto old = map ? known.find(key_of(map)) : known.end();
        layout = old == known.end() ? "" : old->second.layout;
      } else if (succeeded && !layout.empty()) {
        known[key_of(map)] = {address, layout};
      }
    } else if (succeeded) {
      const auto& given = *static_cast<const Encoding*>(data.parameters);
      known[key_of(given.map)] = {
          given.address, "\"dtype\":" + to_string(given.dtype) +
                             ",\"extents\":" + list(given.extents, given.rank) +
                             ",\"strides\":" + list(given.strides, given.rank - 1) + ",\"box\":" +
                             list(id == ENCODE_TILED ? given.box : nullptr, given.rank)};
    }
  }

  // Makes each map a plain pointer to its tensor, and zeros. Gives the JSON field that lists them.
  string open(vector<string>& parameters) {
    const std::lock_guard held(lock);
    string maps;
    for (size_t i = 0; i < parameters.size(); ++i) {
      for (size_t at = 0; at + BYTES <= parameters[i].size(); at += ALIGNMENT) {
        char* map = parameters[i].data() + at;
        const auto found = known.find(key_of(map));
        if (found == known.end()) continue;
        memset(map, 0, BYTES);
        memcpy(map, &found->second.address, 8);
        append(maps, "{\"parameter\":" + to_string(i) + ",\"byte\":" + to_string(at) + "," +
                         found->second.layout + "}");
      }
    }
    return ",\"maps\":[" + maps + "]";
  }
};

}  // namespace kw_wire
