#pragma once

#include <set>
#include <string>
#include <vector>

#include "runtime/cgroup/paths.hpp"
#include "runtime/spec/resources.hpp"

namespace hutch::cgroup {

/// One write to a cgroup's file.
struct Setting {
  /// The field below linux.resources that asked for it, such as "memory.limit".
  std::string origin;
  /// Empty if the container has no cgroup.
  std::string directory;
  std::string file;
  std::string value;
  /// These two are used instead if the kernel lacks `file`.
  std::string other_file;
  std::string other_value;
  /// It is no error if the kernel lacks both files.
  bool optional = false;
};

/// Converts to v2's terms where the host has the controller there. Throws for what v2 cannot do.
std::vector<Setting> plan_settings(const spec::Tuning& tuning, const Paths& paths);

/// Returns the v2 controllers that the settings need.
std::set<std::string> controllers_for(const std::vector<Setting>& settings, const Paths& paths);

void write_settings(const std::vector<Setting>& settings);

}  // namespace hutch::cgroup
