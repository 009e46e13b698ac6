#include "runtime/sandbox/state/directory.hpp"

#include <linux/magic.h>
#include <sys/socket.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/interruptible_lock.hpp"
#include "base/path.hpp"
#include "base/remove_tree.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "base/unix_socket.hpp"

namespace hutch::sandbox {
namespace {

constexpr const char* record_file = "sandbox.json";
constexpr const char* state_file = "state.json";
constexpr const char* created_file = "created";
constexpr const char* cancellation_file = "cancelled";
constexpr std::string_view summary_prefix = "image-";
constexpr std::string_view auto_remove_suffix = ".rm";

const char* socket_file(Directory::Server server) {
  return server == Directory::Server::supervisor ? "control" : "copies";
}

/// A lock of fcntl(2) on the directory's second byte. The first is for its deletion.
struct flock frozen_mark(short type) {
  struct flock range {};
  range.l_type = type;
  range.l_start = 1;
  range.l_len = 1;
  return range;
}

/// Such an error is about this process, and does not mean that the file is damaged.
bool is_lack_of_resources(const Error& error) {
  const int number = error.error_number();
  return number == EMFILE || number == ENFILE || number == ENOMEM;
}

}  // namespace

std::string Directory::id() const {
  return split_path(path_).name;
}

bool Directory::exists() const {
  return try_status_of(current_directory, path_).has_value();
}

std::optional<FileLock> Directory::try_lock(FileLock::Mode mode, Timeout timeout) const {
  return try_acquire_within(fd_, mode, timeout, [this] { return exists(); });
}

std::optional<Record> Directory::try_read_record() const {
  std::optional<Record> record;
  try {
    auto json = try_read_file(fd_, record_file);
    if (!json && !has("upper")) {
      return std::nullopt;
    }
    // The record is written before the writable layer is made, so it may be there by now.
    if (json || (json = try_read_file(fd_, record_file))) {
      record = decode_record(*json);
    }
  } catch (const std::exception&) {
    if (is_lack_of_resources(current_error())) {
      throw;
    }
  }
  if (!record || record->id != id()) {
    record = damaged_record();
  }
  return exists() ? std::move(record) : std::nullopt;
}

Record Directory::read_record() const {
  auto record = try_read_record();
  if (!record) {
    fail(ErrorCode::not_found, "the sandbox {} has been removed", id());
  }
  record->require_intact();
  return std::move(*record);
}

Record Directory::damaged_record() const {
  Record record{.id = id(), .name = "(damaged)", .damaged = true};
  for (const std::string& name : exists() ? list_directory(fd_) : std::vector<std::string>()) {
    if (name.starts_with(summary_prefix)) {
      record.image_id = cut(std::string_view(name).substr(summary_prefix.size()), '.').before;
      std::ranges::replace(record.image_id, '-', ':');
      record.settings.auto_remove = name.ends_with(auto_remove_suffix);
    }
  }
  return record;
}

void Directory::write_record(const Record& record) const {
  record.require_intact();
  const std::string json = encode(record);
  if (json.size() > default_file_limit) {
    fail(ErrorCode::invalid_argument, "the sandbox's settings take {}, and the limit is {}",
         format_size(json.size()), format_size(default_file_limit));
  }
  replace_file(fd_, record_file, json,
               record.settings.auto_remove ? Durability::cached : Durability::synced);
}

void Directory::write_summary(const Record& record) const {
  std::string name = fmt::format("{}{}{}", summary_prefix, record.image_id,
                                 record.settings.auto_remove ? auto_remove_suffix : "");
  std::ranges::replace(name, ':', '-');
  ensure_empty_file(name);
}

void Directory::remove_record() const {
  remove_file(fd_, record_file);
}

State Directory::read_state() const {
  const auto json = try_read_file(fd_, state_file);
  try {
    return json ? decode_state(*json)
                : State{.status = has(created_file) ? Status::created : Status::starting};
  } catch (const std::exception&) {
    return {};
  }
}

void Directory::write_state(const State& state, Durability durability) const {
  replace_file(fd_, state_file, encode(state), durability);
}

void Directory::mark_created() const {
  ensure_empty_file(created_file);
}

void Directory::mark_starting(Durability durability) const {
  if (has(state_file) || !remove_file(fd_, created_file)) {
    write_state({.status = Status::starting}, durability);
  } else if (durability == Durability::synced) {
    check(::fsync(fd_.get()), "sync {}", quote(path_));
  }
}

void Directory::cancel_start() const {
  ensure_empty_file(cancellation_file);
}

void Directory::clear_cancellation() const {
  remove_file(fd_, cancellation_file);
}

bool Directory::is_start_cancelled() const {
  return has(cancellation_file);
}

void Directory::ensure_empty_file(const std::string& name) const {
  if (::mknodat(fd_.get(), name.c_str(), S_IFREG | 0600, 0) < 0 && errno != EEXIST && exists()) {
    fail_errno("create a file in {}", quote(path_));
  }
}

void Directory::ensure_writable_layer() const {
  if (const Fd existing = try_open_file(fd_, "work", O_PATH)) {
    // No process can reach the last overlay, but the kernel logs a warning if it still exists.
    (void)try_acquire_within(existing, FileLock::Mode::exclusive, short_lock_timeout);
    // overlayfs refuses a layer that was mounted as volatile, in case the host went down since.
    // Such a sandbox is deleted after a crash, so this one is only being restarted.
    if (const Fd work = try_open_file(fd_, "work/work", O_RDONLY | O_DIRECTORY)) {
      remove_tree(work, "incompat");
    }
    return;
  }
  struct statfs filesystem {};
  check(::fstatfs(fd_.get(), &filesystem), "examine the store");
  if (filesystem.f_type == OVERLAYFS_SUPER_MAGIC || filesystem.f_type == NFS_SUPER_MAGIC) {
    fail(
        ErrorCode::unsupported,
        "the store is on overlayfs or NFS, which cannot hold a sandbox's files; choose a --root on "
        "a volume or a tmpfs. 'hutch doctor' names some");
  }
  const Fd upper = ensure_directory(fd_, "upper", 0700);
  check(::fchown(upper.get(), 0, 0), "set the owner of the sandbox's /");
  check(::fchmod(upper.get(), 0755), "set the mode of the sandbox's /");
  ensure_directory(fd_, "work", 0700);
}

std::optional<FileLock> Directory::try_mark_as_mounted() const {
  const Fd work = try_open_file(fd_, "work", O_PATH);
  return work ? FileLock::try_acquire(work, FileLock::Mode::exclusive) : std::nullopt;
}

std::optional<Channel> Directory::try_connect(Server server) const {
  if (Fd socket = try_connect_in(fd_, socket_file(server), SOCK_SEQPACKET)) {
    return Channel(std::move(socket), "the sandbox's supervisor");
  }
  if (errno != ENOENT && errno != ECONNREFUSED) {
    fail_errno("reach the sandbox's supervisor");
  }
  return std::nullopt;
}

bool Directory::has_supervisor(const SocketProbe& probe) const {
  return probe.is_bound_in(fd_, socket_file(Server::supervisor));
}

void Directory::mark_as_frozen(bool is_frozen) const {
  const struct flock range = frozen_mark(is_frozen ? F_RDLCK : F_UNLCK);
  ::fcntl(fd_.get(), F_OFD_SETLK, &range);
}

bool Directory::may_be_frozen() const {
  struct flock range = frozen_mark(F_WRLCK);
  return ::fcntl(fd_.get(), F_OFD_GETLK, &range) < 0 || range.l_type != F_UNLCK;
}

Fd Directory::listen(Server server) const {
  return in_context(quote(path_), [&] {
    return listen_in(fd_, socket_file(server), SOCK_SEQPACKET | SOCK_NONBLOCK);
  });
}

}  // namespace hutch::sandbox
