#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "hutch/config.hpp"
#include "runtime/spec/spec.hpp"
#include "runtime/workspace/request.hpp"

namespace hutch::sandbox {

struct SessionSettings {
  /// Has the layout under /mnt/agents.
  bool agent = false;
  workspace::Request resources;
  /// The user chose no working directory, so a workspace is that.
  bool starts_in_workspace = false;
  /// The workspace goes with the sandbox.
  bool ephemeral = false;

  std::optional<std::chrono::milliseconds> ttl;
  std::optional<std::chrono::milliseconds> idle_timeout;
  std::optional<std::uint64_t> disk_limit;
};

SessionSettings make_session_settings(const SandboxConfig& config);

/// Throws if one of the user's mounts would hide a part of the layout.
void check_mounts_beside_workspace(const std::vector<spec::Mount>& mounts);

/// A duration, or -1 for none. `field` names it in errors.
std::optional<std::chrono::milliseconds> parse_time_limit(const char* field,
                                                          const std::optional<std::string>& text);
/// Throws unless it is nothing, or more than 0.
void check_time_limit(std::optional<std::chrono::milliseconds> limit);

}  // namespace hutch::sandbox
