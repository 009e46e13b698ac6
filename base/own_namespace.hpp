#pragma once

#include <functional>
#include <string_view>

#include "base/fd.hpp"

namespace hutch {

/// Makes the calling process root of a new user namespace, which has the user's subordinate ids if
/// there are any and newuidmap is installed. Every such namespace of one user sees the same owners.
/// Only Hutch's own single-threaded helpers may call it. `meanwhile` runs in the new
/// namespace, while that may not have its ids yet.
void enter_own_user_namespace(const std::function<void()>& meanwhile = [] {});

// `hutch-unshare PROGRAM ARGV0 [ARG...]` runs a helper in such a namespace, and
// `hutch-unshare --remove NAME` deletes a tree from there. Both report on the helper's channel.
// Before PROGRAM, `--join FD` names a namespace that exists, and then `--seal` seals the program.
inline constexpr const char* seal_flag = "--seal";
inline constexpr const char* join_flag = "--join";
inline constexpr const char* remove_flag = "--remove";
inline constexpr BorrowedFd parent_of_removed{4};
struct Removed {
  static constexpr std::string_view name = "removed";
};

}  // namespace hutch
