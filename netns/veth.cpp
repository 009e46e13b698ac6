#include "netns/veth.hpp"

#include <linux/rtnetlink.h>
#include <linux/veth.h>
#include <net/if.h>
#include <unistd.h>

#include "base/error.hpp"
#include "netns/address_plan.hpp"
#include "netns/ingress_filter.hpp"
#include "netns/routing.hpp"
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
void create_pair(const Netlink& netlink, const std::string& outer_end, std::uint32_t slot,
                 BorrowedFd guest_namespace) {
  const ifinfomsg without_arp{.ifi_flags = IFF_NOARP, .ifi_change = IFF_NOARP};
  Request request(RTM_NEWLINK, NLM_F_CREATE | NLM_F_EXCL, without_arp);
  const auto describe_end = [&](const std::string& name, std::uint32_t prefix) {
    request.put_text(IFLA_IFNAME, name);
    request.put_bytes(IFLA_ADDRESS, hardware_address(prefix, slot));
    // By default there is one queue for each CPU, and each takes time to set up.
    request.put(IFLA_NUM_TX_QUEUES, std::uint32_t{1});
    request.put(IFLA_NUM_RX_QUEUES, std::uint32_t{1});
  };
  describe_end(outer_end, host_hardware_prefix);
  request.nest(IFLA_LINKINFO, [&] {
    request.put_text(IFLA_INFO_KIND, "veth");
    request.nest(IFLA_INFO_DATA, [&] {
      request.nest(VETH_INFO_PEER, [&] {
        request.append(without_arp);
        describe_end(guest_interface, guest_hardware_prefix);
        if (guest_namespace) {
          request.put(IFLA_NET_NS_FD, guest_namespace.get());
        }
      });
    });
  });
  netlink.send(request, "create a veth pair");
}

/// Creating the interface reserves its slot, since its name is unique across all stores.
std::uint32_t take_slot(const Netlink& host, const Namespace& sandbox) {
  const auto start = static_cast<std::uint32_t>(::getpid());
  for (std::uint32_t step = 0; step < slot_count; ++step) {
    const std::uint32_t slot = (start + step) % slot_count;
    try {
      create_pair(host, interface_of(slot), slot, sandbox.fd());
      return slot;
    } catch (const Error& error) {
      if (error.error_number() != EEXIST) {
        throw;
      }
    }
  }
  fail(ErrorCode::conflict, "all {} sandbox addresses are in use", slot_count);
}

}  // namespace

Link connect_to_host(const Namespace& sandbox, Admits admits) {
  const Netlink host;
  const std::uint32_t slot = take_slot(host, sandbox);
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

void create_unconnected_eth0(const Netlink& guest) {
  const std::string far_end = "gateway";
  create_pair(guest, far_end, 0, {});
  bring_up(guest, guest.index_of(far_end));
}

}  // namespace hutch::netns
