#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "netns/ip.hpp"

// Looks names up as any program on the host does, and so asks no server that the host would not.
namespace hutch::netns {

/// The best first. Throws `not_found` if there is no such name, and `failed` if nobody could tell.
std::vector<Ip> look_up(const std::string& host);

/// A name server's whole reply, or nothing if it has no such record. Throws as `look_up` does.
std::string look_up_records(const std::string& name, std::uint16_t type);

}  // namespace hutch::netns
