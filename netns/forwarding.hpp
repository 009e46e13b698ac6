#pragma once

#include <optional>
#include <string>

namespace hutch::netns {

/// Why this host would not carry a sandbox's packets out, if it would not. Only root can tell.
std::optional<std::string> find_obstacle_to_forwarding();

}  // namespace hutch::netns
