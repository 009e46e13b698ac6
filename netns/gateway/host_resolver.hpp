#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "netns/ip.hpp"

// These use the host's resolver, unless they are given the IPv4 addresses of other servers.
namespace hutch::netns {

using NameServers = std::vector<std::string>;

/// Returns the best address first. Throws `not_found` for an unknown name, and `failed` if no
/// server answered.
std::vector<Ip> look_up(const std::string& host, const NameServers& servers);

/// Returns a name server's whole reply, or an empty string if it has no such record. Throws as
/// `look_up` does.
std::string look_up_records(const std::string& name, std::uint16_t type,
                            const NameServers& servers);

}  // namespace hutch::netns
