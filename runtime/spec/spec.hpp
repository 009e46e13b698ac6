#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/privilege.hpp"
#include "hutch/process.hpp"
#include "runtime/spec/resources.hpp"
#include "runtime/spec/seccomp.hpp"

// A container as plain data, in the terms of the OCI runtime specification.
namespace hutch::spec {

struct Process {
  std::vector<std::string> args;
  /// NAME=VALUE. HOME is added from the container's /etc/passwd unless it is here.
  std::vector<std::string> env;
  std::string cwd;
  /// NAME or UID, then optionally :GROUP or :GID. Empty means root.
  std::string user;
  std::optional<TerminalSize> terminal;
};

/// One bit for each capability, by its number.
using Capabilities = std::uint64_t;

/// What binds every process of a container.
struct Security {
  Capabilities capabilities = 0;
  bool no_new_privileges = true;
  std::optional<SeccompProfile> seccomp;
  /// Leaves the caller's session keyring behind. Each process then takes one of the user's keys.
  bool new_keyring = true;
};

struct Mount {
  std::string destination;
  /// "bind", "cgroup" for the container's own cgroups, or the name of a filesystem.
  std::string type;
  /// For a bind: an absolute path without links.
  std::string source;
  /// As for mount(8). "idmap" makes a bind's files keep their owners in a user namespace.
  std::vector<std::string> options;

  bool operator==(const Mount&) const = default;
};

/// A node to create below /dev.
struct Device {
  std::string path;
  char type = 'c';
  unsigned major = 0;
  unsigned minor = 0;
  unsigned permissions = 0666;
  unsigned gid = 0;
  /// The same device on the host, for where no node can be made.
  std::string host_path = path;
};

/// The root filesystem.
struct Overlay {
  /// Absolute paths, lowest first.
  std::vector<std::string> layers;
  /// Holds `upper` and `work`.
  std::string directory;
  /// Nothing is ever synced, and the upper directory cannot be mounted a second time.
  bool is_volatile = false;
  /// overlayfs keeps its attributes under `user.`, as it must without the host's root.
  bool user_attributes = false;
};

struct UserNamespace {
  /// Each begins with root.
  IdMap uids;
  IdMap gids;
  /// Files on disk have the container's ids, and so are seen through id-mapped mounts.
  bool maps_files = false;
};

struct Spec {
  Process process;
  Security security;
  std::string hostname;

  Overlay root;
  bool read_only_root = false;
  /// Mounted in this order.
  std::vector<Mount> mounts;
  std::vector<Device> devices;
  std::vector<std::string> masked_paths;
  std::vector<std::string> read_only_paths;
  /// By their paths below /proc/sys.
  std::map<std::string, std::string> sysctls;

  /// The mount, pid, IPC, UTS and cgroup namespaces are always new.
  std::optional<UserNamespace> user_namespace;
  bool network_namespace = true;

  Limits limits;
  /// Nothing means that every device may be used.
  std::optional<std::vector<DeviceRule>> allowed_devices;
};

}  // namespace hutch::spec
