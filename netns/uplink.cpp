#include "netns/uplink.hpp"

#include <linux/netlink.h>

#include <algorithm>

#include "base/debug.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "netns/address_plan.hpp"
#include "netns/kernel/forwarding.hpp"
#include "netns/kernel/open_connections.hpp"
#include "netns/kernel/routing.hpp"
#include "netns/kernel/sockets.hpp"

namespace hutch::netns {
namespace {

/// Use this only for a part that a sandbox can do without, and whose absence weakens no protection.
bool succeeds(const std::function<void()>& attempt) {
  try {
    attempt();
    return true;
  } catch (const Error& error) {
    HUTCH_DEBUG("skipped an optional part of the network: {}", error.message());
    return false;
  }
}

}  // namespace

Uplink::Uplink(const Namespace& sandbox, Kind wanted, std::string interface)
    : interface_(std::move(interface)) {
  if (wanted == Kind::nat) {
    set_up_nat(sandbox);
    HUTCH_DEBUG("{}",
                has_nat_ ? "set up NAT" : "fell back from NAT to the gateway: " + why_no_nat_);
  }
  if (wanted != Kind::gateway && !link_) {
    succeeds([&] { set_up_veth(sandbox, Admits::replies); });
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
    host_log_.emplace();
    set_up_veth(sandbox, Admits::own_address);
    has_nat_ = true;
  } catch (const Error& error) {
    why_no_nat_ = error.message();
    host_log_.reset();
  }
}

void Uplink::set_up_veth(const Namespace& sandbox, Admits admits) {
  Netlink netfilter(NETLINK_NETFILTER);
  const Link link = connect_to_host(sandbox, admits, interface_);
  try {
    nft::create(netfilter, admits == Admits::replies
                               ? guard(link)
                               : guard_and_masquerade(link, host_log_.value().group()));
  } catch (const Error&) {
    disconnect_from_host(link);
    throw;
  }
  link_ = link;
  HUTCH_DEBUG("created the veth {} and its firewall rules, for {}", link.interface, link.address);
  host_netfilter_ = std::move(netfilter);
}

std::vector<const PacketLog*> Uplink::logs() const {
  std::vector<const PacketLog*> logs;
  for (const std::optional<PacketLog>* log : {&host_log_, &inner_log_}) {
    if (*log) {
      logs.push_back(&**log);
    }
  }
  return logs;
}

void Uplink::refuse_connections() {
  has_lost_gateway_ = true;
  for (const Redirection& redirection : redirections_) {
    // The sandbox may have removed the chain itself.
    succeeds([&] { stop_holding_syns(inner_netfilter_.value(), redirection.address.family()); });
  }
}

void Uplink::allow_nat(const Namespace& sandbox, bool allowed, std::span<const Port> published) {
  if (!has_nat_ || allowed == is_nat_allowed_) {
    return;
  }
  // Only the host's table protects anything, and a sandbox with NET_ADMIN can hinder the rest.
  succeeds([&] { sandbox.visit([&] { switch_redirection(allowed); }); });
  const nft::Table closed = refuse_forwarding(link_.value(), host_log_.value().group());
  if (allowed) {
    nft::remove(host_netfilter_.value(), closed);
  } else {
    // The servers get their resets only while the host still forwards. A socket that this misses
    // gets one from the host with its next packet.
    succeeds([&] { sandbox.visit([&] { abort_nat_connections(published); }); });
    nft::create(host_netfilter_.value(), {closed});
  }
  is_nat_allowed_ = allowed;
}

void Uplink::switch_redirection(bool to_nat) {
  Redirection& redirection = redirections_.at(0);
  if (!inner_log_) {
    redirection.log_group = inner_log_.emplace().group();
  }
  // A failed request may leave more answers behind, so this has a connection to itself.
  nft::replace(Netlink(NETLINK_NETFILTER),
               to_nat ? redirect_own_services(redirection) : redirect_everything(redirection));
  if (has_lost_gateway_) {
    refuse_connections();
  }
}

void Uplink::abort_nat_connections(std::span<const Port> published) const {
  const Netlink guest;
  abort_connections([&](const OpenConnection& connection) {
    const Port own{.guest = connection.port, .udp = !connection.is_tcp};
    if (!own.udp &&
        std::ranges::any_of(published, [&](const Port& port) { return port.has_guest_of(own); })) {
      return false;
    }
    // The host's root comes from the veth's other end, and the gateway judges its own connections.
    const Ip& peer = connection.peer;
    const bool is_ours = veth_addresses.contains(peer) || service_addresses.contains(peer) ||
                         name_addresses.contains(peer);
    return !is_ours && interface_towards(guest, peer) == redirections_.at(0).interface;
  });
}

void Uplink::prefer_source(const Namespace& sandbox, const std::optional<Ip>& address) {
  if (interface_ != member_uplink_interface) {
    return;
  }
  const auto change_route = [&] {
    const Netlink guest;
    const int interface = guest.index_of(interface_);
    if (has_nat_ && !masquerades_inside_) {
      nft::create(inner_netfilter_.value(), {masquerade_inside(interface)});
      masquerades_inside_ = true;
    }
    set_default_route(guest, interface, address.value_or(own_address()));
  };
  // The sandbox may have changed its interfaces itself.
  succeeds([&] { sandbox.visit(change_route); });
}

Ip Uplink::own_address() const {
  return link_ ? Ip::parse(link_->address) : unlinked_address;
}

void Uplink::set_up_inside() {
  const Netlink guest;
  const bool has_veth = link_ || succeeds([&] { create_unconnected_interface(guest, interface_); });
  const int interface = guest.index_of(has_veth ? interface_ : "lo");
  bring_up(guest, interface);
  inner_netfilter_.emplace(NETLINK_NETFILTER);
  if (!has_nat()) {
    inner_log_.emplace();
  }
  // The gateway learns that a client has closed its socket only when the kernel has forgotten it,
  // which by default takes a minute.
  succeeds([] { write_setting(current_directory, "/proc/sys/net/ipv4/tcp_fin_timeout", "1"); });

  Fd dns = open_bound_socket({loopback_of(AF_INET), 0}, SOCK_DGRAM);
  const PacketLog syns;
  // There should be room for a burst, since a client takes a second to send a lost SYN again.
  set_option(syns.fd(), SOL_SOCKET, SO_RCVBUF, 1 << 20);
  Redirection redirection{.address = own_address(),
                          .interface = interface,
                          .dns_port = SocketAddress::of(dns).port(),
                          .syn_group = syns.group(),
                          .log_group = inner_log_ ? inner_log_->group() : std::uint16_t{0}};
  sockets_.push_back(std::move(dns));
  sockets_.push_back(duplicate(syns.fd()));

  redirect(guest, redirection, link_ ? 31 : 32);
  if (!has_nat() && has_veth) {
    redirection.address = Ip::parse(unlinked_v6_address);
    redirection.dns_port.reset();
    succeeds([&] { redirect(guest, redirection, 128); });
  }
}

void Uplink::redirect(const Netlink& guest, Redirection redirection, int prefix) {
  const int family = redirection.address.family();
  Fd listener = open_bound_socket({loopback_of(family), 0}, SOCK_STREAM);
  redirection.tcp_port = SocketAddress::of(listener).port();
  Fd raw = open_socket(family, SOCK_RAW, IPPROTO_RAW);
  set_option(raw, SOL_SOCKET, SO_MARK, accepted_mark);
  nft::create(inner_netfilter_.value(),
              {has_nat() ? redirect_own_services(redirection) : redirect_everything(redirection)});
  redirections_.push_back(redirection);
  add_address(guest, redirection.interface, redirection.address, prefix);
  set_default_route(guest, redirection.interface, redirection.address);
  sockets_.push_back(std::move(listener));
  sockets_.push_back(std::move(raw));
  HUTCH_DEBUG("gave the sandbox the address {}, and redirected {} to the gateway",
              redirection.address.text(), has_nat() ? "DNS" : "TCP");
}

}  // namespace hutch::netns
