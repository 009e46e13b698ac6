#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <string_view>

// `hutch doctor` tests each feature of the host by using it, in a process of its own: a trial.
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
  bridge,
  sandbox,
  memory_limit,
  cpu_limit,
  pids_limit,
  freeze,
  browser_sandbox,
};

inline constexpr auto feature_names = std::to_array<std::string_view>(
    {"store",      "system-calls", "user-namespaces", "subordinate-ids",
     "namespaces", "seccomp",      "overlayfs",       "id-mapped-mounts",
     "cgroup-v2",  "device-rules", "gateway",         "veth",
     "nat",        "bridge",       "sandbox",         "memory-limit",
     "cpu-limit",  "pids-limit",   "freeze",          "browser-sandbox"});

constexpr std::string_view name_of(Feature feature) {
  return feature_names.at(static_cast<std::size_t>(feature));
}

/// `hutch-trial NAME SCRATCH ARGUMENT` tries the feature of that name, in the directory `SCRATCH`.
/// The trial of `store` takes the store's path and creates `SCRATCH`, and `clean_up` deletes it
/// again. Those that start sandboxes take a value for `--userns`. It sends this or an error.
struct Passed {
  static constexpr std::string_view name = "passed";
};
inline constexpr std::string_view clean_up = "clean-up";

// `hutch-payload TASK` is the only file in the sandboxes of `hutch doctor`.
namespace payload {

/// Exits at once.
inline constexpr const char* nothing = "nothing";
/// Never exits.
inline constexpr const char* idle = "idle";
/// Exits once it has used `spin_time` of CPU.
inline constexpr const char* spin = "spin";
inline constexpr std::chrono::milliseconds spin_time{30};
/// Succeeds if one of `child_count` forks is refused.
inline constexpr const char* multiply = "multiply";
inline constexpr int child_count = 16;
/// Succeeds if it can create a user namespace and use a capability in it.
inline constexpr const char* nest = "nest";

}  // namespace payload

}  // namespace hutch::host
