#pragma once

#include <sched.h>

#include <map>
#include <string>

#include "hutch/config.hpp"

namespace hutch::sandbox {

/// Which namespaces a sandbox shares, and what it sets in its own. A kind of namespace is named by
/// its CLONE_NEW flag.
struct NamespaceSettings {
  /// The kinds that are the host's. The network's mode is kept with the network's settings.
  int hosts = 0;
  /// For each kind that comes from another sandbox, its name or id. Each start looks it up.
  std::map<int, std::string> shared;
  /// False if it has no /dev/shm.
  bool has_shm = true;
  std::string domain_name;
  /// The keys have dots, as in "net.core.somaxconn".
  std::map<std::string, std::string> sysctls;

  [[nodiscard]] bool is_hosts(int kind) const { return (hosts & kind) != 0; }
  [[nodiscard]] bool is_own(int kind) const { return !is_hosts(kind) && !shared.contains(kind); }
  /// Returns "host", "container:ID", "none", or an empty string for the default.
  [[nodiscard]] std::string mode_of(int kind) const;
};

NamespaceSettings choose_namespaces(const SandboxConfig& config);

/// Returns a sysctl's path below /proc/sys.
std::string sysctl_path(std::string name);

}  // namespace hutch::sandbox
