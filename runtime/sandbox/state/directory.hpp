#pragma once

#include <optional>
#include <string>

#include "base/channel.hpp"
#include "base/fd.hpp"
#include "base/file_lock.hpp"
#include "base/files.hpp"
#include "base/io.hpp"
#include "runtime/sandbox/state/record.hpp"

namespace hutch::sandbox {

/// The files of one sandbox.
///
/// A sandbox is running exactly while its supervisor listens on the socket here, and then only the
/// supervisor writes the record and the state. Otherwise only the holder of the exclusive lock may,
/// and only that holder may start it. A holder may be slow or stopped, so looking at a sandbox,
/// ending it and forcing its removal all work without the lock.
class Directory {
 public:
  Directory(Fd directory, std::string path) : fd_(std::move(directory)), path_(std::move(path)) {}

  [[nodiscard]] BorrowedFd fd() const { return fd_; }
  [[nodiscard]] const std::string& path() const { return path_; }
  /// False once the sandbox has been removed, though its files may not be deleted yet.
  [[nodiscard]] bool exists() const;
  /// Nothing if `timeout` passes or the sandbox is removed first.
  [[nodiscard]] std::optional<FileLock> try_lock(FileLock::Mode mode, Timeout timeout) const;

  /// Nothing while the sandbox is being created, and once it is removed. A record that cannot be
  /// read is returned as `damaged`.
  [[nodiscard]] std::optional<Record> try_read_record() const;
  /// Throws if the sandbox has been removed, or its record is damaged.
  [[nodiscard]] Record read_record() const;
  void write_record(const Record& record) const;
  void remove_record() const;
  /// Keeps what must be known even of a damaged record in the name of an empty file, since a name
  /// survives much that content does not.
  void write_summary(const Record& record) const;

  /// A state that was never written, or was lost in a power cut, reads as `starting`.
  [[nodiscard]] State read_state() const;
  void write_state(const State& state, Durability durability = Durability::cached) const;

  /// Tells the supervisor of a start that is under way to end the sandbox as soon as it is up.
  void cancel_start() const;
  void clear_cancellation() const;
  [[nodiscard]] bool is_start_cancelled() const;

  [[nodiscard]] bool has_writable_layer() const;
  /// Creates it, unless it exists. Its root takes the owner and mode of the image's.
  void ensure_writable_layer(const std::string& top_layer) const;

  /// A running sandbox has a supervisor. A stopped one has a copy server while files are copied.
  enum class Server { supervisor, copies };
  /// Nothing if there is no such server.
  [[nodiscard]] std::optional<Channel> try_connect(Server server = Server::supervisor) const;
  [[nodiscard]] Fd listen(Server server = Server::supervisor) const;

 private:
  [[nodiscard]] std::string id() const;
  [[nodiscard]] Record damaged_record() const;
  void ensure_empty_file(const std::string& name) const;

  Fd fd_;
  std::string path_;
};

}  // namespace hutch::sandbox
