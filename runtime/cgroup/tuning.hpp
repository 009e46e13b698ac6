#pragma once

#include <set>
#include <string>
#include <vector>

#include "runtime/cgroup/paths.hpp"
#include "runtime/spec/tuning.hpp"

namespace hutch::cgroup {

/// One write to a cgroup's file.
struct Setting {
  /// Below linux.resources, as in "memory.limit".
  std::string origin;
  /// Empty if the container has no cgroup.
  std::string directory;
  std::string file;
  std::string value;
  /// For a kernel that lacks `file`.
  std::string other_file;
  std::string other_value;
  /// If the kernel lacks both, that changes nothing for the container.
  bool optional = false;
};

/// Converts to v2's terms where the host has the controller there. Throws for what v2 cannot do.
std::vector<Setting> plan_settings(const spec::Tuning& tuning, const Paths& paths);

/// The v2 controllers that they need.
std::set<std::string> controllers_for(const std::vector<Setting>& settings, const Paths& paths);

void write_settings(const std::vector<Setting>& settings);

}  // namespace hutch::cgroup
