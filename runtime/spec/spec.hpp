#pragma once

#include <sched.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/privilege.hpp"
#include "runtime/spec/process.hpp"
#include "runtime/spec/resources.hpp"
#include "runtime/spec/seccomp.hpp"

// A container as plain data, in the terms of the OCI runtime specification.
namespace hutch::spec {

/// One bit for each capability, by its number.
using Capabilities = std::uint64_t;

struct CapabilitySets {
  Capabilities effective = 0;
  Capabilities permitted = 0;
  Capabilities inheritable = 0;
  Capabilities ambient = 0;
};

/// Each is empty to leave the label as it is.
struct Labels {
  std::string apparmor;
  std::string selinux;
};

/// What binds every process of a container.
struct Security {
  /// The bounding set. Without `sets`, root holds all of it and other users nothing.
  Capabilities capabilities = 0;
  bool no_new_privileges = true;
  std::optional<SeccompProfile> seccomp;
  /// Leaves the caller's session keyring behind. Each process then takes one of the user's keys.
  bool new_keyring = true;
  std::optional<CapabilitySets> sets;
  Labels labels;
};

struct Mount {
  std::string destination;
  /// "bind", "cgroup" for the container's own cgroups, or the name of a filesystem.
  std::string type;
  /// For a bind: an absolute path without links.
  std::string source;
  /// As for mount(8), except that a bind brings the mounts below it and each option covers them.
  /// "idmap" makes a bind's files keep their owners in a user namespace.
  std::vector<std::string> options;
  /// Lifts those exceptions, as a bundle expects: all is as mount(8) would have it.
  bool classic = false;
  /// For "idmap", in place of the container's own maps.
  IdMap uids;
  IdMap gids;

  bool operator==(const Mount&) const = default;
};

/// A node to create.
struct Device {
  std::string path;
  /// 'c', 'b', or 'p' for a FIFO
  char type = 'c';
  unsigned major = 0;
  unsigned minor = 0;
  unsigned permissions = 0666;
  unsigned gid = 0;
  /// The same device on the host, for where no node can be made.
  std::string host_path = path;
  unsigned uid = 0;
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

/// A bundle's root filesystem.
struct RootDirectory {
  /// Absolute.
  std::string path;
  /// MS_PRIVATE, MS_SLAVE, MS_SHARED or MS_UNBINDABLE. It also decides which of the host's mount
  /// events a bind can share.
  unsigned long propagation = 0;
};

/// By their CLONE_NEW flags. One that is neither created nor joined stays the caller's.
struct Namespaces {
  /// A new user namespace is described apart.
  int created =
      CLONE_NEWCGROUP | CLONE_NEWIPC | CLONE_NEWNET | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWUTS;
  /// With their paths.
  std::map<int, std::string> joined;
  /// The content of timens_offsets, for a new time namespace.
  std::string clock_offsets;

  [[nodiscard]] bool creates(int kind) const { return (created & kind) != 0; }
  [[nodiscard]] bool has(int kind) const { return creates(kind) || joined.contains(kind); }
};

struct UserNamespace {
  IdMap uids;
  IdMap gids;
  /// The container has a range of the host's ids to itself. Files on disk have the container's ids,
  /// and so are seen through id-mapped mounts.
  bool maps_files = false;
};

struct Spec {
  Process process;
  Security security;
  /// Each is empty to leave the name as it is.
  std::string hostname;
  std::string domain_name;

  Overlay root;
  /// In place of the overlay.
  std::optional<RootDirectory> root_directory;
  bool read_only_root = false;
  /// Directories that become mount points before all else, so that they cannot be renamed.
  std::vector<std::string> pinned_paths;
  /// Mounted in this order.
  std::vector<Mount> mounts;
  std::vector<Device> devices;
  std::vector<std::string> masked_paths;
  std::vector<std::string> read_only_paths;
  /// By their paths below /proc/sys.
  std::map<std::string, std::string> sysctls;

  std::optional<UserNamespace> user_namespace;
  Namespaces namespaces;

  Limits limits;
  /// Nothing means that every device may be used.
  std::optional<std::vector<DeviceRule>> allowed_devices;
};

}  // namespace hutch::spec
