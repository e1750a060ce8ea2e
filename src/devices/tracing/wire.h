// How a recorded program talks to `kw`, over the socket KW_TRACE_SOCKET. The tracers for CUDA, for
// SYCL and in the cpu device share it. receiver.ts has the other end, which filters, hashes and
// stores. A launch is:
//   -> {"kernel", and where it is launched}      <- one byte: whether to record it
//   -> {geometry, parameters, pointers}, then each allocation's bytes and a byte for "readable"
//   -> {"refusal", "status", "timeNs"}, then, if the status is 0, each allocation again
#pragma once
#include <cxxabi.h>
#include <unistd.h>
#ifdef _WIN32
#include <fcntl.h>
#else
#include <sys/socket.h>
#include <sys/un.h>
#endif

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <vector>

namespace kw_wire {
using std::string, std::to_string, std::vector;

constexpr size_t CHUNK_BYTES = 4 << 20;

struct Allocation {
  uint64_t base;
  size_t bytes;
  // What the program calls it, where that is known.
  string variable;
  // Set where nothing has written any of it yet.
  bool unwritten;
};

struct Entry {
  string device;
  uintptr_t stream;
  // JSON: from `triple`, or null.
  string grid, block;
  size_t shared_bytes, used_bytes;
  // Each one's bytes.
  vector<string> parameters;
  // Further JSON fields, each after a comma.
  string more;
};

#ifdef _WIN32
inline int connect_to(const char* pipe) { return open(pipe, O_RDWR | O_BINARY | O_NOINHERIT); }
inline ssize_t send_some(int to, const char* data, size_t bytes) { return write(to, data, bytes); }
#else
inline int connect_to(const char* path) {
  sockaddr_un address{};
  address.sun_family = AF_UNIX;
  snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
  const int opened = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  return connect(opened, reinterpret_cast<sockaddr*>(&address), sizeof address) == 0 ? opened : -1;
}
inline ssize_t send_some(int to, const char* data, size_t bytes) {
  return send(to, data, bytes, MSG_NOSIGNAL);
}
#endif

inline int connection() {
  static const char* const path = getenv("KW_TRACE_SOCKET");
  static const int descriptor = path ? connect_to(path) : -1;
  return descriptor;
}

// If the receiver has gone, the program runs on unrecorded.
inline void send_bytes(const char* data, size_t bytes) {
  while (bytes) {
    const ssize_t sent = send_some(connection(), data, bytes);
    if (sent < 0 && errno != EINTR) return;
    if (sent > 0) data += sent, bytes -= sent;
  }
}

inline void send_fields(const string& fields) {
  const string line = "{" + fields + "}\n";
  send_bytes(line.data(), line.size());
}

inline string json_text(const string& text) {
  string result = "\"";
  for (const unsigned char c : text)
    result += c == '"' || c == '\\' ? string{'\\', char(c)} : string(1, c < ' ' ? ' ' : c);
  return result + '"';
}

inline string triple(size_t x, size_t y, size_t z) {
  return "[" + to_string(x) + "," + to_string(y) + "," + to_string(z) + "]";
}

inline void append(string& list, const string& item) { list += (list.empty() ? "" : ",") + item; }

inline string demangled(const char* symbol) {
  char* plain = abi::__cxa_demangle(symbol, nullptr, nullptr, nullptr);
  const string name = plain ? plain : symbol;
  free(plain);
  return name;
}

inline string hexadecimal(const string& bytes) {
  string text;
  for (const unsigned char byte : bytes)
    text += {"0123456789abcdef"[byte >> 4], "0123456789abcdef"[byte & 15]};
  return text;
}

inline string site_field(const char* file, unsigned line) {
  return ",\"site\":{\"file\":" + json_text(file ? file : "") + ",\"line\":" + to_string(line) +
         "}";
}

// `more` is further fields, each after a comma.
inline bool is_wanted(const string& kernel, const string& more) {
  send_fields("\"kernel\":" + json_text(kernel) + more);
  char answer = 0;
  while (read(connection(), &answer, 1) < 0 && errno == EINTR) {
  }
  return answer;
}

// Tries each aligned word of the parameters as a pointer: `find(word, allocation)` says whether it
// is one. Gives the allocations, whose contents must follow.
template <class Find>
vector<Allocation> send_entry(const Entry& entry, Find find) {
  vector<Allocation> allocations;
  string values, pointers, listed;
  for (size_t i = 0; i < entry.parameters.size(); ++i) {
    const string& bytes = entry.parameters[i];
    append(values, json_text(hexadecimal(bytes)));
    for (size_t at = 0; at + 8 <= bytes.size(); at += 8) {
      uint64_t word;
      memcpy(&word, bytes.data() + at, 8);
      Allocation found{};
      if (word < 4096 || !find(word, found)) continue;
      const size_t index = std::find_if(allocations.begin(), allocations.end(),
                                        [&](auto& known) { return known.base == found.base; }) -
                           allocations.begin();
      if (index == allocations.size()) allocations.push_back(found);
      append(pointers, "[" + to_string(i) + "," + to_string(at) + "," + to_string(index) + "," +
                           to_string(word - found.base) + "]");
    }
  }
  for (const auto& [base, bytes, variable, unwritten] : allocations)
    append(listed, "[" + to_string(base) + "," + to_string(bytes) + "," + json_text(variable) +
                       (unwritten ? ",true]" : ",false]"));
  send_fields("\"device\":" + json_text(entry.device) + ",\"stream\":" + to_string(entry.stream) +
              ",\"grid\":" + entry.grid + ",\"block\":" + entry.block +
              ",\"sharedBytes\":" + to_string(entry.shared_bytes) +
              ",\"usedBytes\":" + to_string(entry.used_bytes) + ",\"parameters\":[" + values +
              "],\"pointers\":[" + pointers + "],\"allocations\":[" + listed + "]" + entry.more);
  return allocations;
}

// `read(to, base, offset, bytes)` says whether it could.
template <class Read>
void send_contents(const vector<Allocation>& allocations, Read read) {
  static char* const chunk = new char[CHUNK_BYTES]();
  for (const Allocation& allocation : allocations) {
    char readable = 1;
    for (size_t done = 0; done < allocation.bytes; done += CHUNK_BYTES) {
      const size_t count = std::min(CHUNK_BYTES, allocation.bytes - done);
      readable &= read(chunk, allocation.base, done, count);
      send_bytes(chunk, count);
    }
    send_bytes(&readable, 1);
  }
}

inline void send_exit(int refusal, int status, uint64_t nanoseconds) {
  send_fields("\"refusal\":" + to_string(refusal) + ",\"status\":" + to_string(status) +
              ",\"timeNs\":" + to_string(nanoseconds));
}

}  // namespace kw_wire
