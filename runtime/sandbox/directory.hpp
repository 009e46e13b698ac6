#pragma once

#include <optional>
#include <string>

#include "base/channel.hpp"
#include "base/fd.hpp"
#include "base/file_lock.hpp"
#include "runtime/sandbox/record.hpp"

namespace hutch::sandbox {

/// The files of one sandbox.
///
/// A sandbox is running exactly while its supervisor listens on the socket here. Only the holder of
/// the lock may start or end that, and may write the files unless a supervisor is listening: then
/// only the supervisor may. A supervisor needs the lock to end, so no holder may wait for one.
class Directory {
 public:
  Directory(Fd directory, std::string path) : fd_(std::move(directory)), path_(std::move(path)) {}

  [[nodiscard]] BorrowedFd fd() const { return fd_; }
  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] FileLock lock() const { return FileLock::acquire(fd_, FileLock::Mode::exclusive); }

  /// Nothing while the sandbox is being created or deleted.
  [[nodiscard]] std::optional<Record> try_read_record() const;
  void write_record(const Record& record) const;
  void remove_record() const;

  /// A state that was never written, or was lost in a power cut, reads as `starting`.
  [[nodiscard]] State read_state() const;
  void write_state(const State& state) const;

  /// Creates it, unless it exists. Its root takes the owner and mode of the image's.
  void ensure_writable_layer(const std::string& top_layer) const;

  /// Nothing if the sandbox is not running.
  [[nodiscard]] std::optional<Channel> try_connect() const;
  [[nodiscard]] Fd listen() const;

 private:
  Fd fd_;
  std::string path_;
};

}  // namespace hutch::sandbox
