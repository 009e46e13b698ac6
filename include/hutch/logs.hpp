#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>

#include "hutch/export.hpp"
#include "hutch/result.hpp"

namespace hutch {

struct LogOptions {
  /// Begins with only this many of the last lines.
  std::optional<std::size_t> tail{};
  /// Goes on until the sandbox stops.
  bool follow = false;
  /// Which streams to include. All that a command writes to a terminal counts as stdout.
  bool out = true;
  bool err = true;
  /// Keeps only the lines that began in this time, of those that `tail` chose. `follow` ends at
  /// `until`.
  std::optional<std::chrono::system_clock::time_point> since{};
  std::optional<std::chrono::system_clock::time_point> until{};
  /// Begins each line with its time in RFC 3339, and a space.
  bool timestamps = false;
  /// As in Docker, `follow` ends with the command's run, even if the restart policy starts another.
  bool ends_with_run = false;
};

struct LogChunk {
  /// Bytes, which need not end with a line or a character.
  std::string data;
  bool is_stderr = false;
  /// When it was written. Output that release 0.1 logged has the time of the sandbox's creation.
  std::chrono::system_clock::time_point time{};
};

/// Reads what a sandbox's own command wrote. Copies share one position, and `read` is thread-safe.
class HUTCH_EXPORT LogReader {
 public:
  /// Blocks until there is a chunk. One without data means the end.
  Result<LogChunk> read() const;

 private:
  friend class Sandbox;
  struct Impl;
  explicit LogReader(std::shared_ptr<Impl> impl) : impl_(std::move(impl)) {}

  std::shared_ptr<Impl> impl_;
};

}  // namespace hutch
