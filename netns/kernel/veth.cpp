#include "netns/kernel/veth.hpp"

#include <linux/rtnetlink.h>
#include <linux/veth.h>
#include <net/if.h>
#include <unistd.h>

#include "base/error.hpp"
#include "netns/address_plan.hpp"
#include "netns/kernel/ingress_filter.hpp"
#include "netns/kernel/routing.hpp"
#include "netns/wire.hpp"

namespace hutch::netns {
namespace {

constexpr std::uint32_t slot_count = 1U << (31 - veth_addresses.prefix);

std::string interface_of(std::uint32_t slot) {
  return fmt::format("{}{}", veth_prefix, slot);
}

/// `prefix` is `guest_hardware_prefix` or `host_hardware_prefix`.
std::string hardware_address(std::uint32_t prefix, std::uint32_t slot) {
  return wire_number(prefix, 4) + wire_number(slot, 2);
}

/// The ends use no ARP, which would tell of the host's other addresses. So the sandbox addresses
/// its frames to itself, and the host ignores them unless a rule claims them.
void create_pair(const Netlink& netlink, const std::string& outer_name,
                 const std::string& inner_name, std::uint32_t slot, BorrowedFd guest_namespace) {
  create_veth(netlink, {outer_name, hardware_address(host_hardware_prefix, slot), {}, false},
              {inner_name, hardware_address(guest_hardware_prefix, slot), guest_namespace, false});
}

ifinfomsg header_of(const VethEnd& end) {
  return {.ifi_flags = end.uses_arp ? 0U : unsigned{IFF_NOARP}, .ifi_change = IFF_NOARP};
}

void describe_end(Request& request, const VethEnd& end) {
  request.put_text(IFLA_IFNAME, end.name);
  if (!end.hardware_address.empty()) {
    request.put_bytes(IFLA_ADDRESS, end.hardware_address);
  }
  if (end.network) {
    request.put(IFLA_NET_NS_FD, end.network.get());
  }
  // By default there is one queue for each CPU, and each takes time to set up.
  request.put(IFLA_NUM_TX_QUEUES, std::uint32_t{1});
  request.put(IFLA_NUM_RX_QUEUES, std::uint32_t{1});
}

/// Creating the interface reserves its slot, since its name is unique across all stores.
std::uint32_t take_slot(const Netlink& host, const Namespace& sandbox,
                        const std::string& inner_name) {
  const auto start = static_cast<std::uint32_t>(::getpid());
  std::optional<Netlink> inside;
  for (std::uint32_t step = 0; step < slot_count; ++step) {
    const std::uint32_t slot = (start + step) % slot_count;
    try {
      create_pair(host, interface_of(slot), inner_name, slot, sandbox.fd());
      return slot;
    } catch (const Error& error) {
      if (error.error_number() != EEXIST) {
        throw;
      }
    }
    // The name that exists may be that of the inner end, and then no other slot would help.
    if (!inside) {
      inside = open_netlink_in(sandbox);
    }
    if (inside->has_interface(inner_name)) {
      fail(ErrorCode::conflict, "the sandbox already has an interface {}", inner_name);
    }
  }
  fail(ErrorCode::conflict, "all {} sandbox addresses are in use", slot_count);
}

}  // namespace

void create_veth(const Netlink& netlink, const VethEnd& outer, const VethEnd& inner) {
  Request request(RTM_NEWLINK, NLM_F_CREATE | NLM_F_EXCL, header_of(outer));
  describe_end(request, outer);
  request.nest(IFLA_LINKINFO, [&] {
    request.put_text(IFLA_INFO_KIND, "veth");
    request.nest(IFLA_INFO_DATA, [&] {
      request.nest(VETH_INFO_PEER, [&] {
        request.append(header_of(inner));
        describe_end(request, inner);
      });
    });
  });
  netlink.send(request, "create a veth pair");
}

Link connect_to_host(const Namespace& sandbox, Admits admits, const std::string& inner_name) {
  const Netlink host;
  const std::uint32_t slot = take_slot(host, sandbox, inner_name);
  const Ip host_address = veth_addresses.first.plus(2 * slot);
  const Ip guest_address = host_address.plus(1);
  const int interface = host.index_of(interface_of(slot));
  try {
    if (admits == Admits::replies) {
      admit_only_replies(host, interface, guest_address, host_address);
    } else {
      admit_only_own_address(host, interface, guest_address);
    }
    add_address(host, interface, host_address, 31);
    bring_up(host, interface);
    add_neighbour(host, interface, guest_address, hardware_address(guest_hardware_prefix, slot));
  } catch (const Error&) {
    disconnect_from_host({.index = interface});
    throw;
  }
  return {interface_of(slot), interface, guest_address.text()};
}

void disconnect_from_host(const Link& link) {
  Netlink().send({RTM_DELLINK, 0, ifinfomsg{.ifi_index = link.index}}, "delete a veth pair");
}

void create_unconnected_interface(const Netlink& guest, const std::string& name) {
  const std::string far_end = "gateway";
  create_pair(guest, far_end, name, 0, {});
  bring_up(guest, guest.index_of(far_end));
}

}  // namespace hutch::netns
