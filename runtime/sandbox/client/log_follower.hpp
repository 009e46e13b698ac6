#pragma once

#include <array>
#include <deque>
#include <optional>

#include "hutch/logs.hpp"
#include "runtime/sandbox/client/change_watch.hpp"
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
  /// Drops the lines that are out of the time range, and puts the time before the others.
  void apply_times(LogChunk& chunk);

  struct Line {
    bool has_begun = false;
    bool is_wanted = false;
  };

  Directory directory_;
  LogOptions options_;
  LogCursor cursor_;
  std::deque<LogChunk> ready_;
  /// The time of the last entry, which one without a time gets too.
  std::int64_t time_;
  /// The current line of stdout and of stderr.
  std::array<Line, 2> lines_;
  std::optional<ChangeWatch> changes_;
  /// This connection carries no messages. It closes when the sandbox ends.
  std::optional<Channel> supervisor_;
};

}  // namespace hutch::sandbox
