#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "hutch/network.hpp"

namespace hutch::netns {

/// Returns one line of JSON, in ASCII.
std::string encode_event(const NetworkEvent& event);
std::optional<NetworkEvent> decode_event(std::string_view line);

}  // namespace hutch::netns
