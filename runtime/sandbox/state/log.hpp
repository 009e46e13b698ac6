#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "base/fd.hpp"

// A log of a sandbox, in two files of bounded size. Each piece is a byte for its
// stream, its length in three bytes with the lowest first, and its data.
namespace hutch::sandbox {

enum class Stream : std::uint8_t { out = 1, err = 2 };

/// What the sandbox's own command wrote.
inline constexpr const char* output_log_name = "log";

class LogWriter {
 public:
  /// When the file has reached this size, it replaces the older one.
  static constexpr std::size_t file_limit = 8 << 20;

  explicit LogWriter(BorrowedFd directory, const char* name = output_log_name)
      : directory_(directory), name_(name) {}

  /// A full disk loses the piece, and must not stop the sandbox.
  void append(Stream stream, std::string_view data) noexcept;
  /// Whether anything was appended since the last call.
  bool take_news() { return std::exchange(has_news_, false); }

 private:
  BorrowedFd directory_;
  const char* name_;
  Fd file_;
  std::size_t size_ = 0;
  bool has_news_ = false;
};

using LogSink = std::function<void(Stream, std::string_view)>;

/// Reads a log across its rotations.
class LogCursor {
 public:
  LogCursor(BorrowedFd directory, const char* name) : directory_(directory), name_(name) {}

  /// Passes on the pieces that have been completed since the last call.
  void read_new(const LogSink& sink);

 private:
  [[nodiscard]] bool is_current(const Fd& file) const;
  void move_on(Fd next, const LogSink& sink);
  void drain(const LogSink& sink);

  BorrowedFd directory_;
  const char* name_;
  Fd file_;
  std::string pending_;
};

}  // namespace hutch::sandbox
