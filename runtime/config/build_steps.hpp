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
  /// The name that progress and errors show.
  std::string title;
  /// A function of scripts/actions.sh, and its arguments.
  std::vector<std::string> action;
  /// The content of files, by name, that the action finds in the build's directory.
  std::map<std::string, std::string> files;
  /// NAME=VALUE, for this step and for its image.
  std::vector<std::string> variables;

  [[nodiscard]] bool uses_conda() const;
  /// Identifies the image that this step makes from `parent`.
  [[nodiscard]] images::Digest cache_key(std::string_view parent) const;
};

/// The steps to build on an image, in order.
using Environment = std::vector<BuildStep>;

/// Checks `packages` and `setup_script`, and returns their steps.
Environment plan_environment(const SandboxConfig& config);

BuildStep install_step(std::string_view manager, const std::vector<std::string>& packages);
BuildStep script_step(std::string title, std::string_view script);

/// Returns a digest of the steps, or an empty string if there are none.
std::string fingerprint_of(const Environment& environment);

}  // namespace hutch::sandbox
