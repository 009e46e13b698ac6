#include "runtime/oci/container.hpp"

#include <sys/mount.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/fork.hpp"
#include "base/io.hpp"
#include "base/json.hpp"
#include "base/path.hpp"
#include "base/privilege.hpp"
#include "base/remove_tree.hpp"
#include "base/timestamp.hpp"
#include "base/unix_socket.hpp"
#include "runtime/container/mount_tree.hpp"
#include "runtime/container/process_json.hpp"
#include "runtime/oci/freezer.hpp"

namespace hutch::oci {

HUTCH_JSON_OBJECT(Record, key("version", self.version), key("bundle", self.bundle),
                  key("rootfs", self.rootfs), key("created", self.created),
                  key("annotations", self.annotations), key("process", self.process),
                  key("launched", self.launched), key("new_keyring", self.new_keyring),
                  key("cgroups", self.cgroups), key("kept_cgroups", self.kept_cgroups),
                  key("shares_mounts", self.shares_mounts), key("shares_pids", self.shares_pids))

namespace {

constexpr const char* record_file = "state.json";
constexpr const char* config_file = "config.json";
constexpr const char* start_socket_file = "start.sock";
constexpr const char* mount_point = "rootfs";

std::string path_of(const std::string& root, const std::string& id) {
  constexpr std::string_view allowed =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_+-.";
  if (id.find_first_not_of(allowed) != std::string::npos || id.empty() || id == "." || id == "..") {
    fail(ErrorCode::invalid_argument, "the id {} must be made of letters, digits and _+-.",
         quote(id));
  }
  return fmt::format("{}/{}", root, id);
}

/// The kernel refuses only if a mount on the directory is in the caller's own namespace.
void remove_from_empty_namespace(BorrowedFd directory) {
  run_in_vfork({}, [&] {
    container::enter_private_mount_namespace();
    check(::umount2("/", MNT_DETACH), "empty a mount namespace");
    check(::unlinkat(directory.get(), mount_point, AT_REMOVEDIR), "delete a mount point");
  });
}

/// Removing the directory also ends the mounts that other namespaces have on it.
void remove_mount_point(BorrowedFd directory, const std::string& path) {
  while (::rmdir(path.c_str()) < 0 && errno != ENOENT) {
    if (errno != EBUSY) {
      fail_errno("delete {}", quote(path));
    }
    // A bind may be a peer of its source, where the mounts below it would be unmounted too.
    if (::mount(nullptr, path.c_str(), nullptr, MS_PRIVATE | MS_REC, nullptr) < 0) {
      // What is left is at another path, as in another container's recursive bind of /run.
      return in_context(quote(path), [&] { remove_from_empty_namespace(directory); });
    }
    check(::umount2(path.c_str(), MNT_DETACH | UMOUNT_NOFOLLOW), "unmount {}", quote(path));
  }
}

/// containerd and podman look for these words.
[[noreturn]] void fail_missing(const std::string& id) {
  fail(ErrorCode::not_found, "container {} does not exist", quote(id));
}

}  // namespace

std::string_view name_of(Status status) {
  constexpr std::array names = {"creating", "created", "running", "paused", "stopped"};
  return names.at(static_cast<std::size_t>(status));
}

Container::Container(std::string path, std::string id, Fd directory)
    : path_(std::move(path)), id_(std::move(id)), directory_(std::move(directory)) {}

Container Container::create(const std::string& root, const std::string& id,
                            std::string_view config) {
  const std::string path = path_of(root, id);
  if (::mkdirat(ensure_directory(current_directory, root, 0700).get(), id.c_str(), 0700) < 0) {
    if (errno == EEXIST) {
      fail(ErrorCode::conflict, "container {} already exists", quote(id));
    }
    fail_errno("create {}", quote(path));
  }
  Container container(path, id, open_directory(current_directory, path));
  try {
    container.lock_.emplace(FileLock::acquire(container.directory_, FileLock::Mode::exclusive));
    write_all(open_file(container.directory_, config_file, O_WRONLY | O_CREAT | O_EXCL, 0600),
              config);
  } catch (const Error&) {
    container.remove();
    throw;
  }
  return container;
}

std::optional<Container> Container::try_open(const std::string& root, const std::string& id) {
  const std::string path = path_of(root, id);
  Container container(path, id, try_open_file(current_directory, path, O_RDONLY | O_DIRECTORY));
  return container.directory_ && container.load() ? std::optional(std::move(container))
                                                  : std::nullopt;
}

Container Container::open(const std::string& root, const std::string& id) {
  std::optional<Container> container = try_open(root, id);
  if (!container) {
    fail_missing(id);
  }
  return std::move(*container);
}

Container Container::open_locked(const std::string& root, const std::string& id) {
  Container container = open(root, id);
  if (!container.lock()) {
    fail_missing(id);
  }
  return container;
}

void Container::remove_unsaved(const std::string& root, const std::string& id) {
  const std::string path = path_of(root, id);
  Container container(path, id, try_open_file(current_directory, path, O_RDONLY | O_DIRECTORY));
  if (container.directory_ && !container.lock() && status_of(container.directory_).st_nlink > 0) {
    // A --root that was given by mistake may hold anything, so only our own files go.
    for (const std::string& name : list_directory(container.directory_)) {
      if (name == config_file || name.starts_with(fmt::format(".{}.", record_file))) {
        remove_file(container.directory_, name);
      }
    }
    check(::rmdir(path.c_str()), "delete {}", quote(path));
  }
}

bool Container::load() {
  const auto text = try_read_file(directory_, record_file);
  if (!text) {
    return false;
  }
  in_context(quote(path_ + "/" + record_file), [&] { parse_json(*text).get_to(record); });
  if (record.version != Record{}.version || record.bundle.empty() || record.process.pid == 0) {
    fail(ErrorCode::unsupported, "{} was made by another runtime, or another version of this one",
         quote(path_));
  }
  return true;
}

bool Container::lock() {
  lock_.emplace(FileLock::acquire(directory_, FileLock::Mode::exclusive));
  return load();
}

void Container::save() const {
  replace_file(directory_, record_file, Json(record).dump(), Durability::cached);
}

std::string Container::create_mount_point() const {
  return read_link(current_directory, proc_path(ensure_directory(directory_, mount_point, 0700)));
}

void Container::remove() const {
  remove_mount_point(directory_, fmt::format("{}/{}", path_, mount_point));
  const PathParts parts = split_path(path_);
  remove_tree(open_directory(current_directory, parts.parent), parts.name);
}

Status Container::status() const {
  if (record.process.has_ended()) {
    return Status::stopped;
  }
  if (!record.launched) {
    return Status::creating;
  }
  if (is_paused(record.cgroups)) {
    return Status::paused;
  }
  return try_status_of(directory_, start_socket_file) ? Status::created : Status::running;
}

void Container::require(std::initializer_list<Status> wanted, std::string_view action) const {
  const Status now = status();
  if (std::ranges::count(wanted, now) == 0) {
    // containerd looks for these words too.
    fail(now == Status::stopped ? ErrorCode::not_running : ErrorCode::conflict,
         "cannot {} {}: {}it is {}", action, quote(id_),
         now == Status::stopped ? "container not running; " : "", name_of(now));
  }
}

std::string Container::state(Status status, pid_t pid) const {
  if (pid == 0 && record.launched && status != Status::stopped) {
    pid = record.process.pid;
  }
  Json state = {{"ociVersion", specification_version},
                {"id", id_},
                {"status", name_of(status)},
                {"pid", pid},
                {"bundle", record.bundle},
                {"rootfs", record.rootfs},
                {"created", format_time(record.created)}};
  if (!record.annotations.empty()) {
    state["annotations"] = record.annotations;
  }
  return state.dump(2);
}

Config Container::read_config() const {
  Config config = parse_config(read_file(directory_, config_file), record.bundle);
  config.spec.security.new_keyring = record.new_keyring;
  config.warnings.clear();
  return config;
}

Fd Container::listen_for_start() const {
  return listen_in(directory_, start_socket_file, SOCK_SEQPACKET);
}

Fd Container::connect_for_start() const {
  Fd socket = try_connect_in(directory_, start_socket_file, SOCK_SEQPACKET);
  if (!socket) {
    fail_errno("reach the container's process");
  }
  remove_file(directory_, start_socket_file);
  return socket;
}

std::string default_root() {
  const char* own = std::getenv("XDG_RUNTIME_DIR");
  return fmt::format("{}/hutch-oci", own != nullptr && *own != 0 && !is_host_root() ? own : "/run");
}

}  // namespace hutch::oci
