#pragma once

#include <array>
#include <cstddef>
#include <string_view>

namespace hutch::host {

/// What `hutch doctor` tries. Each comes after those that it builds on.
enum class Feature {
  store,
  system_calls,
  user_namespaces,
  subordinate_ids,
  namespaces,
  seccomp,
  overlayfs,
  id_mapped_mounts,
  cgroup_v2,
  device_rules,
  gateway,
  veth,
  nat,
  sandbox,
  memory_limit,
  cpu_limit,
  pids_limit,
  freeze,
};

inline constexpr auto feature_names = std::to_array<std::string_view>(
    {"store", "system-calls", "user-namespaces", "subordinate-ids", "namespaces", "seccomp",
     "overlayfs", "id-mapped-mounts", "cgroup-v2", "device-rules", "gateway", "veth", "nat",
     "sandbox", "memory-limit", "cpu-limit", "pids-limit", "freeze"});

constexpr std::string_view name_of(Feature feature) {
  return feature_names.at(static_cast<std::size_t>(feature));
}

/// `hutch-trial FEATURE DIRECTORY` tries one, with a scratch directory. It sends this or an error.
struct Passed {
  static constexpr std::string_view name = "passed";
};

}  // namespace hutch::host
