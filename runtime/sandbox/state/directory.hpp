#pragma once

#include <optional>
#include <string>

#include "base/channel.hpp"
#include "base/fd.hpp"
#include "base/file_lock.hpp"
#include "base/files.hpp"
#include "base/io.hpp"
#include "base/unix_socket.hpp"
#include "runtime/sandbox/state/record.hpp"

namespace hutch::sandbox {

/// Holds the restored files during a rollback. Once it exists, the rollback must be finished.
inline constexpr const char* rollback_directory = "rollback";
inline constexpr const char* snapshots_area = "snapshots";

/// The files of one sandbox.
///
/// A sandbox is running exactly while its supervisor listens on the socket here, and then only the
/// supervisor writes the record and the state. Otherwise only the holder of the exclusive lock may
/// write them or start it. That holder may be slow or suspended, so reading the state, stopping and
/// forced removal all work without the lock.
class Directory {
 public:
  Directory(Fd directory, std::string path) : fd_(std::move(directory)), path_(std::move(path)) {}

  [[nodiscard]] BorrowedFd fd() const { return fd_; }
  [[nodiscard]] const std::string& path() const { return path_; }
  /// Returns false once the sandbox has been removed, though its files may not be deleted yet.
  [[nodiscard]] bool exists() const;
  /// Returns `std::nullopt` if `timeout` passes or the sandbox is removed first.
  [[nodiscard]] std::optional<FileLock> try_lock(FileLock::Mode mode, Timeout timeout) const;

  /// Returns `std::nullopt` while the sandbox is being created, and after its removal. A record
  /// that cannot be read is returned with `damaged` set.
  [[nodiscard]] std::optional<Record> try_read_record() const;
  /// Throws if the sandbox has been removed, or its record is damaged.
  [[nodiscard]] Record read_record() const;
  void write_record(const Record& record) const;
  void remove_record() const;
  /// Stores the image id and `auto_remove` in the name of an empty file. They are needed even if
  /// the record is damaged, and a name survives crashes that a file's content does not.
  void write_summary(const Record& record) const;

  /// A state that was never written, or was lost in a power cut, reads as `starting`.
  [[nodiscard]] State read_state() const;
  void write_state(const State& state, Durability durability = Durability::cached) const;
  /// Makes a new sandbox `created`, by an empty file. Unlike a state, that needs no sync of its own
  /// and no block of the disk, which is slow to free. The next write of the record syncs it.
  void mark_created() const;
  /// Makes a stopped sandbox `starting`.
  void mark_starting(Durability durability) const;

  /// Tells the supervisor of a start that is under way to end the sandbox as soon as it is up.
  void cancel_start() const;
  void clear_cancellation() const;
  [[nodiscard]] bool is_start_cancelled() const;

  [[nodiscard]] bool is_rolling_back() const { return has(rollback_directory); }
  [[nodiscard]] bool has_writable_layer() const { return has("work"); }
  /// Creates the layer unless it exists. As in Docker, its root is root's and open to all, whatever
  /// the image's "./" says. If it does exist, waits a while for its last overlay to go.
  void ensure_writable_layer() const;
  /// Takes the lock that tells others that the layer is in an overlay, unless it is held.
  [[nodiscard]] std::optional<FileLock> try_mark_as_mounted() const;

  /// A running sandbox has a supervisor. A stopped one has a copy server while files are copied.
  enum class Server { supervisor, copies };
  /// Returns `std::nullopt` if no such server is listening.
  [[nodiscard]] std::optional<Channel> try_connect(Server server = Server::supervisor) const;
  /// Whether a supervisor listens, or is about to. This does not wake it.
  [[nodiscard]] bool has_supervisor(const SocketProbe& probe = {}) const;
  /// The supervisor keeps this mark up while it freezes the sandbox. It is much quicker to ask for
  /// than the cgroup, takes no space, and goes with the supervisor.
  void mark_as_frozen(bool is_frozen) const;
  [[nodiscard]] bool may_be_frozen() const;
  [[nodiscard]] Fd listen(Server server = Server::supervisor) const;

 private:
  [[nodiscard]] bool has(const char* name) const { return try_status_of(fd_, name).has_value(); }
  [[nodiscard]] std::string id() const;
  [[nodiscard]] Record damaged_record() const;
  void ensure_empty_file(const std::string& name) const;

  Fd fd_;
  std::string path_;
};

}  // namespace hutch::sandbox
