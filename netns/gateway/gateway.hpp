#pragma once

#include <optional>

#include "netns/gateway/host_resolver.hpp"
#include "netns/gateway/name_table.hpp"
#include "netns/gateway/policy_enforcer.hpp"
#include "netns/gateway/shared_loop.hpp"
#include "netns/gateway/supervisor_client.hpp"
#include "netns/gateway/tls.hpp"
#include "netns/gateway/vault_reader.hpp"
#include "netns/kernel/routing.hpp"
#include "netns/relay/watchdog.hpp"

namespace hutch::netns {

/// What the connections of one sandbox share. Each part is thread-safe.
struct Gateway {
  explicit Gateway(Channel to_supervisor) : supervisor(std::move(to_supervisor)) {}

  SupervisorClient supervisor;
  PolicyEnforcer enforcer;
  NameTable names;
  AddressCache address_cache;
  Watchdog watchdog;
  SharedLoop loop;
  OwnAddresses own_addresses;
  VaultReader vaults{supervisor};

  // These are set before the first connection, if the policy needs them.
  std::optional<TlsServer> tls_server;
  std::optional<TlsClient> tls_client;
  /// This one is for the proxy and the hosts behind it.
  std::optional<TlsClient> proxy_tls_client;
};

}  // namespace hutch::netns
