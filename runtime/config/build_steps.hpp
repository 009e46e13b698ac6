#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "hutch/config.hpp"
#include "images/digest.hpp"

namespace hutch::sandbox {

/// Work that runs in a sandbox of its own, and becomes one layer.
struct BuildStep {
  /// For people.
  std::string title;
  /// A function of scripts/actions.sh, and its arguments.
  std::vector<std::string> action;
  /// By name, for the action to find in the build's directory.
  std::map<std::string, std::string> files;
  /// NAME=VALUE, for this step and for its image.
  std::vector<std::string> variables;

  [[nodiscard]] bool uses_conda() const;
  /// Names the image that this step makes of `parent`.
  [[nodiscard]] images::Digest cache_key(std::string_view parent) const;
};

/// What is to be put on an image, in order.
using Environment = std::vector<BuildStep>;

/// From `packages` and `setup_script`, which it checks.
Environment plan_environment(const SandboxConfig& config);

BuildStep install_step(std::string_view manager, const std::vector<std::string>& packages);
BuildStep script_step(std::string title, std::string_view script);

/// Equal for equal environments, and empty for none.
std::string fingerprint_of(const Environment& environment);

}  // namespace hutch::sandbox
