#include "netns/gateway/upstream.hpp"

#include <array>

#include "base/base64.hpp"
#include "base/io.hpp"
#include "netns/address_plan.hpp"
#include "netns/gateway/host_resolver.hpp"
#include "netns/gateway/http/reader.hpp"
#include "netns/gateway/policy_enforcer.hpp"
#include "netns/kernel/routing.hpp"
#include "netns/kernel/sockets.hpp"

namespace hutch::netns {
namespace {

using namespace std::chrono_literals;

constexpr std::uint16_t http_port = 80;

Fd connect_to(const SocketAddress& address, std::chrono::milliseconds timeout, BorrowedFd timer) {
  Fd socket = open_socket(address.family());
  set_relay_options(socket);
  begin_connecting(socket, address);
  std::array<pollfd, 2> ends = {{{socket.get(), POLLOUT}, {timer.get(), POLLIN}}};
  wait_for_any(ends, timeout);
  if (ends[0].revents != POLLOUT) {
    throw system_error(ends[0].revents == 0 ? ETIMEDOUT : pending_error(socket), "connect");
  }
  return socket;
}

/// Tries each address that `approve` does not throw for.
std::unique_ptr<Stream> dial(AddressCache& cache, const Target& target, const NameServers& servers,
                             BorrowedFd timer, const std::function<void(const Ip&)>& approve) {
  const std::vector<Ip> addresses = target.host == host_alias
                                        ? std::vector{loopback_of(AF_INET), loopback_of(AF_INET6)}
                                        : cache.addresses_of(target.host, servers);
  std::exception_ptr first_failure;
  std::exception_ptr denial;
  for (const Ip& address : addresses) {
    try {
      approve(address);
      const auto timeout = address == addresses.back() ? 60s : 4s;
      return std::make_unique<SocketStream>(connect_to({address, target.port}, timeout, timer));
    } catch (const Denial&) {
      denial = std::current_exception();
    } catch (const Error&) {
      first_failure = first_failure ? first_failure : std::current_exception();
    }
  }
  std::rethrow_exception(first_failure ? first_failure : denial);
}

void open_tunnel(Stream& proxy, const Target& target, const std::string& credentials) {
  http::Head request{.method = "CONNECT", .target = target.text()};
  request.set("Host", target.text());
  if (!credentials.empty()) {
    request.set("Proxy-Authorization", "Basic " + to_base64(credentials));
  }
  proxy.write(request.text());
  const http::Reader response(proxy, http::Reader::Expect::response_without_body);
  if (const unsigned status = response.head().status; status / 100 != 2) {
    fail(ErrorCode::failed, "it answered with status {}", status);
  }
}

}  // namespace

Upstream::Upstream(Gateway& gateway, PolicyEnforcer::Permit& permit, const Target& target,
                   BorrowedFd timer)
    : gateway_(gateway) {
  const auto approve = [&](const Ip& address) {
    permit.check_address(address,
                         !find_reservation(address) && gateway.own_addresses.contain(address));
  };
  const auto policy = gateway.enforcer.policy();
  is_proxied_ = policy->proxy && policy->proxy->carries(target);
  if (!is_proxied_) {
    socket_ = dial(gateway.address_cache, target, policy->name_servers, timer, approve);
    return;
  }
  if (const auto address = target.address()) {
    approve(*address);
  }
  in_context("the proxy", [&] { go_through(*policy->proxy, target, timer); });
}

const TlsClient& Upstream::tls_client() const {
  return is_proxied_ ? gateway_.proxy_tls_client.value() : gateway_.tls_client.value();
}

void Upstream::go_through(const Proxy& proxy, const Target& target, BorrowedFd timer) {
  // The user chose the proxy, so any address is allowed, even one of this host.
  socket_ = dial(gateway_.address_cache, proxy.url.target, {}, timer, [](const Ip& /*address*/) {});
  const Watchdog::Guard guard(gateway_.watchdog, timer, socket_->socket(), Watchdog::Sign::expiry);
  if (proxy.url.tls) {
    tls_to_proxy_ = tls_client().connect(*socket_, proxy.url.target.host,
                                         gateway_.vaults.value_of(proxy.client_certificate));
  }
  const std::string credentials = gateway_.vaults.value_of(proxy.basic_auth);
  // Proxies tend to refuse a tunnel to this port.
  if (target.port == http_port) {
    proxy_credentials_ = credentials;
  } else {
    open_tunnel(stream(), target, credentials);
  }
}

}  // namespace hutch::netns
