#pragma once

#include <string>
#include <vector>

#include "runtime/host/trial.hpp"

// What `hutch doctor` has found, and the two forms in which it prints that.
namespace hutch::host {

enum class Outcome { works, fails, untried };

struct Finding {
  Feature feature;
  Outcome outcome;
  /// What went wrong, or why there was no trial.
  std::string detail;
  /// Set if the trial failed. Lines that begin with two spaces are shell commands.
  std::string fix;
};

struct Report {
  /// The store's absolute path.
  std::string store;
  bool rootless = false;
  bool can_run_sandboxes = false;
  /// What `hutch run` must be given on this host.
  std::vector<std::string> required_flags;
  /// One for each feature, in their order.
  std::vector<Finding> findings;
  /// What the trials made and could not remove, and why. Normally empty.
  std::string left_behind;
};

std::string to_text(const Report& report);
std::string to_json(const Report& report);

}  // namespace hutch::host
