#include "runtime/sandbox/directory.hpp"

#include <linux/magic.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace hutch::sandbox {
namespace {

constexpr const char* record_file = "sandbox.json";
constexpr const char* state_file = "state.json";
constexpr const char* socket_file = "control";

/// Goes by way of the descriptor, since the store's path may be too long for an address.
sockaddr_un socket_address(BorrowedFd directory) {
  sockaddr_un address{.sun_family = AF_UNIX};
  fmt::format("{}/{}", proc_path(directory), socket_file)
      .copy(address.sun_path, sizeof address.sun_path - 1);
  return address;
}

Fd open_socket(int flags = 0) {
  return Fd(check(::socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | flags, 0), "create a socket"));
}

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
  Fd socket = open_socket();
  const sockaddr_un address = socket_address(fd_);
  const auto connect = [&] {
    return ::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address);
  };
  if (retry_interrupted(connect) == 0) {
    return Channel(std::move(socket), "the sandbox's supervisor");
  }
  if (errno != ENOENT && errno != ECONNREFUSED) {
    fail_errno("reach the sandbox's supervisor");
  }
  return std::nullopt;
}

Fd Directory::listen() const {
  remove_file(fd_, socket_file);
  Fd socket = open_socket(SOCK_NONBLOCK);
  const sockaddr_un address = socket_address(fd_);
  check(::bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address),
        "create a socket in {}", quote(path_));
  check(::listen(socket.get(), SOMAXCONN), "listen for clients");
  return socket;
}

}  // namespace hutch::sandbox
