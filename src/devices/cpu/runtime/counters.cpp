// Counts what each access would cost a GPU. Lanes run in turn here, so their accesses are joined
// into a warp's request by their place in the code, and by how often each lane has passed it.
#include <unordered_map>

#include "state.h"

namespace kw_cpu {
namespace {

constexpr size_t SECTOR_BYTES = 32, BANKS = 32, WIDEST_ACCESS = 16;

struct Request {
  unsigned lanes;
  uintptr_t addresses[32];
};

struct Pending {
  size_t bytes;
  bool shared, writes;
  u32 passes[32];
  vector<Request> requests;
};

struct Total {
  size_t bytes;
  u64 requests, transactions, ideal, lanes;
  // Bytes between neighbouring lanes in the most wasteful request, and how wasteful that was.
  i64 stride;
  u64 worst;
};

struct Key {
  void* pc;
  bool shared, writes;
  bool operator<(const Key& other) const {
    return std::tie(pc, shared, writes) < std::tie(other.pc, other.shared, other.writes);
  }
};

std::mutex totals_mutex;
auto& totals = forever<std::map<string, std::map<Key, Total>>>();

// The distinct units of `unit` bytes that these lanes touch, in order.
vector<uintptr_t> units_of(const Request& request, unsigned lanes, size_t bytes, size_t unit) {
  vector<uintptr_t> units;
  for (lanes &= request.lanes; lanes; lanes &= lanes - 1) {
    const uintptr_t address = request.addresses[__builtin_ctz(lanes)];
    for (uintptr_t at = address / unit; at <= (address + bytes - 1) / unit; ++at)
      units.push_back(at);
  }
  std::sort(units.begin(), units.end());
  units.erase(std::unique(units.begin(), units.end()), units.end());
  return units;
}

struct Cost {
  u64 transactions, ideal;
};

Cost global_cost(const Request& request, size_t bytes) {
  const size_t unit = bytes & -bytes;
  return {units_of(request, ~0u, bytes, SECTOR_BYTES).size(),
          (units_of(request, ~0u, bytes, unit).size() * unit + SECTOR_BYTES - 1) / SECTOR_BYTES};
}

// Whether every lane reads the same address as the lane `distance` away, or that lane is inactive.
bool reads_in_pairs(const Request& request, int distance) {
  for (int lane = 0; lane < 32; ++lane) {
    const int other = lane ^ distance;
    if (request.lanes >> lane & request.lanes >> other & 1 &&
        request.addresses[lane] != request.addresses[other])
      return false;
  }
  return true;
}

// 8- and 16-byte accesses go by half and quarter warps, or by twice that where lanes read in pairs.
Cost shared_cost(const Request& request, size_t bytes, bool writes) {
  int width = 128 / std::max<size_t>(bytes, 4);
  if (width < 32 && !writes && (reads_in_pairs(request, 1) || reads_in_pairs(request, 2)))
    width *= 2;
  Cost cost{};
  for (int first = 0; first < 32; first += width) {
    const auto words = units_of(request, unsigned(((u64(1) << width) - 1) << first), bytes, 4);
    u64 in_bank[BANKS] = {};
    for (const uintptr_t word : words) ++in_bank[word % BANKS];
    cost.transactions += *std::max_element(in_bank, in_bank + BANKS);
    cost.ideal += (words.size() + BANKS - 1) / BANKS;
  }
  return cost;
}

i64 stride_of(const Request& request) {
  const unsigned rest = request.lanes & (request.lanes - 1);
  return rest ? request.addresses[__builtin_ctz(rest)] -
                    request.addresses[__builtin_ctz(request.lanes)]
              : 0;
}

}  // namespace

struct Counters {
  // By the place in the code, whose lowest two bits are replaced by the space and the direction.
  std::unordered_map<uintptr_t, Pending> warps[MAX_WARPS];
};

void count_access(Worker& self, uintptr_t address, size_t bytes, bool shared, bool writes,
                  void* pc) {
  if (!self.counters) self.counters = new Counters;
  Pending& pending =
      self.counters->warps[self.current / 32][uintptr_t(pc) << 2 | shared << 1 | writes];
  // A struct that no single instruction can move goes in pieces.
  const size_t piece = std::min(bytes & -bytes, WIDEST_ACCESS);
  const int lane = self.current % 32;
  pending.bytes = piece;
  pending.shared = shared;
  pending.writes = writes;
  for (size_t done = 0; done < bytes; done += piece) {
    const u32 pass = pending.passes[lane]++;
    if (pass == pending.requests.size()) pending.requests.emplace_back();
    pending.requests[pass].lanes |= 1u << lane;
    pending.requests[pass].addresses[lane] = address + done;
  }
}

void flush_counts(Worker& self, int warp) {
  auto& sites = self.counters->warps[warp];
  if (sites.empty()) return;
  const Lock held(totals_mutex);
  auto& kernel = totals[self.grid->kernel];
  for (const auto& [key, pending] : sites) {
    Total& total = kernel[{reinterpret_cast<void*>(key >> 2), pending.shared, pending.writes}];
    total.bytes = pending.bytes;
    for (const Request& request : pending.requests) {
      const Cost cost = pending.shared ? shared_cost(request, pending.bytes, pending.writes)
                                       : global_cost(request, pending.bytes);
      ++total.requests;
      total.transactions += cost.transactions;
      total.ideal += cost.ideal;
      total.lanes += __builtin_popcount(request.lanes);
      if (total.requests > 1 && cost.transactions - cost.ideal <= total.worst) continue;
      total.worst = cost.transactions - cost.ideal;
      total.stride = stride_of(request);
    }
  }
  sites.clear();
}

void report_counts() {
  for (const auto& [kernel, sites] : totals) {
    for (const auto& [key, total] : sites) {
      send(
          format(
              R"("type":"count","at":[%s],"space":"%s","writes":%s,"bytes":%zu,"requests":%llu,"transactions":%llu,)"
              R"("idealTransactions":%llu,"lanes":%llu,"strideBytes":%lld,"kernel":)",
              place_of(key.pc).c_str(), key.shared ? "shared" : "global",
              key.writes ? "true" : "false", total.bytes, total.requests, total.transactions,
              total.ideal, total.lanes, total.stride) +
          quoted(kernel));
    }
  }
  totals.clear();
}

}  // namespace kw_cpu
