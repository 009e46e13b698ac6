#pragma once

#include <deque>
#include <optional>

#include "hutch/logs.hpp"
#include "runtime/sandbox/client/handle.hpp"
#include "runtime/sandbox/state/log.hpp"

namespace hutch::sandbox {

/// Reads one of a sandbox's logs, a chunk at a time.
class LogFollower {
 public:
  LogFollower(const Handle& sandbox, const char* name, const LogOptions& options);

  /// Blocks while a followed log has nothing new, and can be interrupted. Returns an empty chunk at
  /// the end.
  LogChunk next();

 private:
  void read_new();
  void keep_last_lines(std::size_t count);
  void wait_for_change();

  Directory directory_;
  LogOptions options_;
  LogCursor cursor_;
  std::deque<LogChunk> ready_;
  Fd changes_;
  /// This connection carries no messages. It closes when the sandbox ends.
  std::optional<Channel> supervisor_;
};

}  // namespace hutch::sandbox
