#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>

#include "base/fd.hpp"

// A log of a sandbox, in two files of bounded size. Each piece is a byte for its
// stream, its length in three bytes with the lowest first, and its data.
namespace hutch::sandbox {

class Handle;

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

struct LogOptions {
  const char* name = output_log_name;
  /// Begins with only this many of the last lines.
  std::optional<std::size_t> tail;
  /// Goes on until the sandbox stops.
  bool follow = false;
};

using LogSink = std::function<void(Stream, std::string_view)>;

void read_log(const Handle& sandbox, const LogOptions& options, const LogSink& sink);

}  // namespace hutch::sandbox
