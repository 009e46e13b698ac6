#include "netns/uplink.hpp"

#include <linux/netlink.h>

#include "base/error.hpp"
#include "netns/address_plan.hpp"
#include "netns/forwarding.hpp"
#include "netns/routing.hpp"
#include "netns/rulesets.hpp"
#include "netns/sockets.hpp"

namespace hutch::netns {
namespace {

/// For a part that a sandbox can do without, and whose absence opens nothing.
bool succeeds(const std::function<void()>& attempt) {
  try {
    attempt();
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

Uplink::Uplink(const Namespace& sandbox, Kind wanted) {
  if (wanted == Kind::nat) {
    set_up_nat(sandbox);
  }
  if (wanted != Kind::gateway && !link_) {
    succeeds([&] { link_ = connect_to_host(sandbox, Admits::replies); });
  }
  try {
    sandbox.visit([this] { set_up_inside(); });
  } catch (const Error& error) {
    throw with_advice(with_context("the sandbox's network", error),
                      "see 'hutch doctor'. --network none can publish ports on any kernel");
  }
}

void Uplink::set_up_nat(const Namespace& sandbox) {
  try {
    if (const auto obstacle = find_obstacle_to_forwarding()) {
      why_no_nat_ = *obstacle;
      return;
    }
    log_.emplace();
    link_ = connect_to_host(sandbox, Admits::own_address);
    nft::create(nat_.emplace(NETLINK_NETFILTER), guard_and_masquerade(*link_, log_->group()));
  } catch (const Error& error) {
    why_no_nat_ = error.message();
    if (link_) {
      disconnect_from_host(*std::exchange(link_, std::nullopt));
    }
    nat_.reset();
    log_.reset();
  }
}

void Uplink::set_up_inside() {
  const Netlink guest;
  const bool has_eth0 = link_ || succeeds([&] { create_dead_end(guest); });
  const int interface = guest.index_of(has_eth0 ? guest_interface : "lo");
  bring_up(guest, interface);
  inner_netfilter_.emplace(NETLINK_NETFILTER);
  sockets_.push_back(open_bound_socket({loopback_of(AF_INET), 0}, SOCK_DGRAM));
  if (!has_nat()) {
    succeeds([&] { log_.emplace(); });
  }

  redirect(guest, interface, link_ ? Ip::parse(link_->address) : unlinked_address, link_ ? 31 : 32);
  if (!has_nat() && has_eth0) {
    succeeds([&] { redirect(guest, interface, Ip::parse(unlinked_v6_address), 128); });
  }
}

void Uplink::redirect(const Netlink& guest, int interface, const Ip& address, int prefix) {
  Fd listener = open_bound_socket({loopback_of(address.family()), 0}, SOCK_STREAM);
  Redirection redirection{address, interface, SocketAddress::of(listener).port()};
  if (address.family() == AF_INET) {
    redirection.dns_port = SocketAddress::of(sockets_.front()).port();
  }
  if (log_) {
    redirection.log_group = log_->group();
  }
  nft::create(*inner_netfilter_,
              has_nat() ? redirect_own_services(redirection) : redirect_everything(redirection));
  add_address(guest, interface, address, prefix);
  add_default_route(guest, interface, address);
  sockets_.push_back(std::move(listener));
}

}  // namespace hutch::netns
