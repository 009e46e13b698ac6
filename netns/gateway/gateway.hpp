#pragma once

#include <optional>

#include "netns/gateway/checkpoint.hpp"
#include "netns/gateway/keyring.hpp"
#include "netns/gateway/name_table.hpp"
#include "netns/gateway/supervisor_line.hpp"
#include "netns/gateway/tls.hpp"
#include "netns/watchdog.hpp"

namespace hutch::netns {

/// What the connections of one sandbox share. Each part is thread-safe.
struct Gateway {
  explicit Gateway(Channel questions) : supervisor(std::move(questions)) {}

  SupervisorLine supervisor;
  Checkpoint checkpoint;
  NameTable names;
  Watchdog watchdog;
  Keyring keyring{supervisor};

  // These are set before the first connection, if the policy needs them.
  std::optional<TlsServer> tls_server;
  std::optional<TlsClient> tls_client;
  /// This one is for the proxy and the hosts behind it.
  std::optional<TlsClient> proxy_tls_client;
};

}  // namespace hutch::netns
