#include <pthread.h>
#include <sys/prctl.h>

#include <csignal>
#include <cstdlib>

#include "base/drop_privileges.hpp"
#include "base/error.hpp"
#include "base/helper.hpp"
#include "netns/gateway/protocol.hpp"
#include "netns/gateway/server.hpp"

namespace hutch::netns {
namespace {

constexpr std::chrono::seconds time_for_last_requests{5};

/// No other process of this user may read the secrets here, and no core file may hold them.
void hide_memory() {
  check(::prctl(PR_SET_DUMPABLE, 0), "become non-dumpable");
}

void use_small_stacks() {
  pthread_attr_t attributes;
  ::pthread_attr_init(&attributes);
  ::pthread_attr_setstacksize(&attributes, 1 << 20);
  ::pthread_setattr_default_np(&attributes);
  ::pthread_attr_destroy(&attributes);
}

void load_trust(Gateway& gateway) {
  const auto policy = gateway.enforcer.policy();
  const bool intercepts = !policy->vaults.empty();
  if (intercepts) {
    gateway.tls_client.emplace("");
  }
  if (policy->proxy && (intercepts || policy->proxy->url.tls)) {
    gateway.proxy_tls_client.emplace(policy->proxy->authorities);
  }
}

void serve_supervisor(const Channel& supervisor, Gateway& gateway, std::optional<Server>& server) {
  Fd memory_limit;
  while (auto request = supervisor.try_receive()) {
    if (request->is<protocol::MakeAuthority>()) {
      supervisor.send(protocol::Authority{gateway.tls_server.emplace().authority()});
    } else if (request->is<protocol::MemoryLimit>()) {
      memory_limit = request->take_fd();
    } else if (request->is<protocol::Serve>()) {
      load_trust(gateway);
      drop_privileges();
      server.emplace(gateway, std::move(request->fds), std::exchange(memory_limit, {}));
    } else {
      gateway.enforcer.enforce(request->as<protocol::Enforce>().policy);
      supervisor.send(protocol::Done{});
    }
  }
  if (server) {
    server->drain(time_for_last_requests);
  }
}

}  // namespace
}  // namespace hutch::netns

int main() {
  using namespace hutch;
  const Channel supervisor(Fd(helper_channel_fd), "the supervisor");
  netns::Gateway gateway(Channel(Fd(netns::protocol::requests_fd), "the supervisor"));
  std::optional<netns::Server> server;
  // Threads may still be at work, so nothing that they use is ever destroyed.
  try {
    (void)std::signal(SIGPIPE, SIG_IGN);
    ::prctl(PR_SET_NAME, "hutch-gateway");
    netns::hide_memory();
    netns::use_small_stacks();
    netns::serve_supervisor(supervisor, gateway, server);
    std::_Exit(EXIT_SUCCESS);
  } catch (const std::exception&) {
    supervisor.send_error(current_error());
    std::_Exit(EXIT_FAILURE);
  }
}
