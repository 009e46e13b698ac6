#pragma once

#include "netns/gateway/gateway.hpp"

namespace hutch::netns {

/// Judges, logs and carries a connection that was redirected to the gateway, until it ends.
void serve_connection(Gateway& gateway, Fd client);

}  // namespace hutch::netns
