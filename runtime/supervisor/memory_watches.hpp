#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "base/channel.hpp"
#include "runtime/supervisor/connection.hpp"

namespace hutch::sandbox {

bool is_memory_request(const Message& request);

/// The supervisor's part in runtime/sandbox/state/memory_protocol.hpp. It looks at an instance only
/// when it is asked, so changes do not wake it.
class MemoryWatches {
 public:
  void serve(Connection& client, const Message& request);

 private:
  struct Watch {
    /// Empty if the user has too few to spare.
    Fd inotify;
    std::uint64_t round = 0;
    bool is_scanned = false;
  };
  std::map<std::string, Watch> watches_;
};

}  // namespace hutch::sandbox
