#pragma once

#include "netns/gateway/acceptor.hpp"
#include "netns/gateway/gateway.hpp"

namespace hutch::netns {

/// Checks, logs and relays a connection of the sandbox, until it ends. The connection is
/// established only if the policy allows it and its server has accepted it.
void serve_connection(Gateway& gateway, Acceptor::Attempt& attempt);

}  // namespace hutch::netns
