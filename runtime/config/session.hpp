#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <vector>

#include "hutch/config.hpp"
#include "runtime/spec/spec.hpp"
#include "runtime/workspace/request.hpp"

namespace hutch::sandbox {

struct SessionSettings {
  /// Whether the sandbox has the directories under /mnt/agents.
  bool agent = false;
  workspace::Request resources;
  /// The user chose no working directory, so the sandbox starts in its workspace if it has one.
  bool starts_in_workspace = false;
  /// The workspace is deleted with the sandbox.
  bool ephemeral = false;

  std::optional<std::chrono::milliseconds> ttl;
  std::optional<std::chrono::milliseconds> idle_timeout;
  bool pauses_when_idle = false;
  std::optional<std::uint64_t> disk_limit;
};

SessionSettings make_session_settings(const SandboxConfig& config);

/// Throws if one of the user's mounts would hide a part of the layout.
void check_mounts_beside_workspace(const std::vector<spec::Mount>& mounts);

/// Parses a duration, or -1 for no limit. `field` names the setting in errors.
std::optional<std::chrono::milliseconds> parse_time_limit(const char* field,
                                                          const std::optional<std::string>& text);
/// Throws if the limit is set, and is not between 0 and 100 years.
void check_time_limit(std::optional<std::chrono::milliseconds> limit);

}  // namespace hutch::sandbox
