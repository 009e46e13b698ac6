#pragma once

#include <deque>
#include <optional>

#include "hutch/logs.hpp"
#include "runtime/sandbox/client/handle.hpp"
#include "runtime/sandbox/state/log.hpp"

namespace hutch::sandbox {

/// Hands out one of a sandbox's logs, a piece at a time.
class LogFollower {
 public:
  LogFollower(const Handle& sandbox, const char* name, const LogOptions& options);

  /// Blocks while a log that is followed has nothing new, and can be interrupted. Returns an empty
  /// piece at the end.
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
  /// A supervisor says nothing to a client that asks for nothing, and hangs up when it ends.
  std::optional<Channel> supervisor_;
};

}  // namespace hutch::sandbox
