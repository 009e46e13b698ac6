#pragma once

#include <string>

#include "netns/namespace.hpp"

namespace hutch::netns {

struct Link {
  /// The host's end. The sandbox's is eth0.
  std::string interface;
  int index = 0;
  /// The sandbox's IPv4 address.
  std::string address;
};

/// Joins a sandbox to the host by a veth pair with a /31 of its own, which goes when the sandbox's
/// namespace does. The host can open connections across it. The sandbox cannot, and has no route
/// beyond it.
Link connect_to_host(const Namespace& sandbox);

}  // namespace hutch::netns
