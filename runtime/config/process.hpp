#pragma once

#include <optional>
#include <string>
#include <vector>

#include "hutch/config.hpp"
#include "runtime/spec/spec.hpp"

namespace hutch::sandbox {

/// The settings that every command of a sandbox starts with.
struct ProcessSettings {
  bool init = true;
  /// In the order of their resources, each at most once.
  std::vector<spec::ResourceLimit> ulimits;
  std::vector<std::string> groups;
  std::optional<int> oom_score_adj;
};

ProcessSettings choose_process_settings(const SandboxConfig& config);

/// Returns the name that --ulimit has for a limit, such as "nofile".
std::string ulimit_name(std::string_view kernel_name);

}  // namespace hutch::sandbox
