#include <algorithm>

#include "base/result.hpp"
#include "netns/ip.hpp"
#include "runtime/core/impl.hpp"
#include "runtime/sandbox/plan/network.hpp"

// The calls of a Sandbox that find, publish and close its ports.
namespace hutch {
namespace {

std::uint16_t checked_port(int number, int lowest = 1) {
  return netns::parse_port_number(std::to_string(number), lowest);
}

}  // namespace

std::vector<PublishedPort> published_ports(const sandbox::State& state) {
  std::vector<PublishedPort> ports;
  ports.reserve(state.ports.size());
  for (const netns::Port& port : state.ports) {
    ports.push_back({port.address, port.host, port.guest, port.udp});
  }
  return ports;
}

Result<std::vector<PublishedPort>> Sandbox::ports() const {
  return guarded([&] { return published_ports(impl_->handle.supervised_state()); });
}

Result<int> Sandbox::port(int guest) const {
  return guarded([&]() -> int {
    const std::vector<netns::Port> ports = impl_->handle.supervised_state().ports;
    auto found = std::ranges::find_if(
        ports, [&](const netns::Port& port) { return port.guest == guest && !port.udp; });
    if (found == ports.end()) {
      found = std::ranges::find(ports, guest, &netns::Port::guest);
    }
    if (found == ports.end()) {
      fail(ErrorCode::not_found, "the sandbox {} does not publish port {}", quote(session_id()),
           guest);
    }
    return found->host;
  });
}

Result<void> Sandbox::wait_for_port(int guest, std::chrono::milliseconds timeout) const {
  return guarded([&] { impl_->handle.wait_for_port(checked_port(guest), timeout); });
}

Result<int> Sandbox::publish(int guest, const PublishOptions& options) const {
  using sandbox::protocol::Publish;
  return guarded([&]() -> int {
    const sandbox::Handle& handle = impl_->handle;
    const netns::Port wanted{.address = netns::Ip::parse(options.address).text(),
                             .host = checked_port(options.host_port, 0),
                             .guest = checked_port(guest),
                             .udp = options.udp};
    if (!has_own_network(handle.record().settings)) {
      fail(ErrorCode::invalid_argument,
           "the sandbox {} shares the host's network or another's, and so has no ports to publish",
           quote(session_id()));
    }
    const netns::Port port = handle.ask(Publish{wanted, true}).message.as<Publish>().port;
    if (!port.satisfies(wanted)) {
      fail(ErrorCode::unsupported,
           "the sandbox was started by an older Hutch, which cannot publish a port in two places; "
           "stop and start it");
    }
    return port.host;
  });
}

Result<void> Sandbox::unpublish(int guest, bool udp) const {
  return guarded([&] {
    // A sandbox that has stopped has no ports left, but one that has gone is an error.
    const sandbox::protocol::Unpublish request{{.guest = checked_port(guest), .udp = udp}};
    if (!impl_->handle.try_ask(request)) {
      (void)impl_->handle.state();
    }
  });
}

Result<std::vector<int>> Sandbox::listening_ports() const {
  return guarded([&] {
    const std::set<std::uint16_t> ports = impl_->handle.listening_ports();
    return std::vector<int>(ports.begin(), ports.end());
  });
}

}  // namespace hutch
