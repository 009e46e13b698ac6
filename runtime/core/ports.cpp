#include "base/result.hpp"
#include "netns/ip.hpp"
#include "runtime/core/impl.hpp"
#include "runtime/sandbox/plan/network.hpp"

// The calls of a Sandbox that publish and close its ports while it runs.
namespace hutch {
namespace {

std::uint16_t checked_port(int number, int lowest = 1) {
  return netns::parse_port_number(std::to_string(number), lowest);
}

}  // namespace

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
