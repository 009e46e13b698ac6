#include "runtime/sandbox/directory.hpp"

#include <linux/magic.h>
#include <sys/socket.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "base/unix_socket.hpp"

namespace hutch::sandbox {
namespace {

constexpr const char* record_file = "sandbox.json";
constexpr const char* state_file = "state.json";
constexpr const char* socket_file = "control";

}  // namespace

std::optional<Record> Directory::try_read_record() const {
  const auto json = try_read_file(fd_, record_file);
  // Only a record that was never synced, as a sandbox with --rm has, can be left empty.
  if (!json || json->empty()) {
    return std::nullopt;
  }
  try {
    return decode_record(*json);
  } catch (const std::exception&) {
    // So it can still be listed and removed, and spoils no listing of the others.
    return Record{.id = split_path(path_).name, .name = "(damaged)", .damaged = true};
  }
}

void Directory::write_record(const Record& record) const {
  record.require_whole();
  replace_file(fd_, record_file, encode(record),
               record.settings.auto_remove ? Durability::cached : Durability::synced);
}

void Directory::remove_record() const {
  remove_file(fd_, record_file);
}

State Directory::read_state() const {
  const auto json = try_read_file(fd_, state_file);
  try {
    return json ? decode_state(*json) : State{};
  } catch (const std::exception&) {
    return {};
  }
}

void Directory::write_state(const State& state) const {
  replace_file(fd_, state_file, encode(state), Durability::cached);
}

void Directory::ensure_writable_layer(const std::string& top_layer) const {
  if (try_status_of(fd_, "work")) {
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
  const struct stat root = status_of(open_file(current_directory, top_layer, O_PATH));
  const Fd upper = ensure_directory(fd_, "upper", 0700);
  check(::fchown(upper.get(), root.st_uid, root.st_gid), "set the owner of the sandbox's /");
  check(::fchmod(upper.get(), root.st_mode & ALLPERMS), "set the mode of the sandbox's /");
  ensure_directory(fd_, "work", 0700);
}

std::optional<Channel> Directory::try_connect() const {
  if (Fd socket = try_connect_in(fd_, socket_file, SOCK_SEQPACKET)) {
    return Channel(std::move(socket), "the sandbox's supervisor");
  }
  if (errno != ENOENT && errno != ECONNREFUSED) {
    fail_errno("reach the sandbox's supervisor");
  }
  return std::nullopt;
}

Fd Directory::listen() const {
  return in_context(quote(path_),
                    [&] { return listen_in(fd_, socket_file, SOCK_SEQPACKET | SOCK_NONBLOCK); });
}

}  // namespace hutch::sandbox
