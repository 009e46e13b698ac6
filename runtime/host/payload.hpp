#pragma once

#include <chrono>

// `hutch-payload TASK` is the only file in the sandboxes of `hutch doctor`.
namespace hutch::host::payload {

/// Exits at once.
inline constexpr const char* nothing = "nothing";
/// Never exits.
inline constexpr const char* idle = "idle";
/// Exits once it has used `spin_time` of CPU.
inline constexpr const char* spin = "spin";
inline constexpr std::chrono::milliseconds spin_time{30};
/// Succeeds if it is refused one of `child_count` children.
inline constexpr const char* multiply = "multiply";
inline constexpr int child_count = 16;

}  // namespace hutch::host::payload
