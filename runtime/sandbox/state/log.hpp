#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "base/fd.hpp"

// A log of a sandbox, in two files of bounded size. Each entry has one byte for its stream, its
// length in three bytes, and its data. If the first byte's high bit is set, the data begins with
// eight bytes of nanoseconds since 1970. Numbers are little-endian.
namespace hutch::sandbox {

enum class Stream : std::uint8_t { out = 1, err = 2 };

/// What the sandbox's own command wrote.
inline constexpr const char* output_log_name = "log";
inline constexpr const char* network_log_name = "net-log";

// These two are for both logs of a sandbox, while no supervisor writes them.

/// Syncs the logs, and the names in the sandbox's directory.
void sync_logs(BorrowedFd directory);
/// Cuts off an entry that a crash has left unfinished, since it would hide all later ones.
void repair_logs(BorrowedFd directory);

class LogWriter {
 public:
  /// When the file has reached this size, it replaces the older one.
  static constexpr std::size_t file_limit = 8 << 20;

  explicit LogWriter(BorrowedFd directory, const char* name = output_log_name)
      : directory_(directory), name_(name) {}

  /// If the disk is full the entry is lost, since that must not stop the sandbox.
  void append(Stream stream, std::string_view data) noexcept;
  /// Whether anything was appended since the last call.
  bool take_activity() { return std::exchange(has_activity_, false); }

 private:
  BorrowedFd directory_;
  const char* name_;
  Fd file_;
  std::size_t size_ = 0;
  bool has_activity_ = false;
};

/// `time` is 0 for an entry that has none.
using LogSink = std::function<void(Stream stream, std::int64_t time, std::string_view data)>;

/// Reads a log across its rotations.
class LogCursor {
 public:
  LogCursor(BorrowedFd directory, const char* name) : directory_(directory), name_(name) {}

  /// Calls `sink` for each entry that has been completed since the last call.
  void read_new(const LogSink& sink);

 private:
  [[nodiscard]] bool is_current(const Fd& file) const;
  void switch_to(Fd next, const LogSink& sink);
  void drain(const LogSink& sink);

  BorrowedFd directory_;
  const char* name_;
  Fd file_;
  std::string pending_;
};

}  // namespace hutch::sandbox
