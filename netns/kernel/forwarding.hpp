#pragma once

#include <optional>
#include <string>

namespace hutch::netns {

/// Returns the reason if this host would not forward a sandbox's packets. It needs root.
std::optional<std::string> find_obstacle_to_forwarding();

}  // namespace hutch::netns
