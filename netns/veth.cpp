#include "netns/veth.hpp"

#include <arpa/inet.h>
#include <linux/rtnetlink.h>
#include <linux/veth.h>
#include <net/if.h>
#include <unistd.h>

#include <array>

#include "base/error.hpp"
#include "netns/ingress_filter.hpp"
#include "netns/netlink.hpp"

namespace hutch::netns {
namespace {

// 198.19.128.0/17, from the block that is set aside for benchmarks and routed nowhere.
constexpr std::uint32_t first_address = 198U << 24 | 19U << 16 | 128U << 8;
constexpr std::uint32_t slot_count = 1 << 14;
constexpr const char* guest_interface = "eth0";

std::string interface_of(std::uint32_t slot) {
  return fmt::format("hutch{}", slot);
}

/// The ends share a hardware address and use no ARP, which would tell of the host's other
/// addresses.
Request describe_pair(std::uint32_t slot, const Namespace& sandbox) {
  const std::array<std::uint8_t, 6> hardware_address = {
      0x02, 0x68, 0, 0, static_cast<std::uint8_t>(slot >> 8), static_cast<std::uint8_t>(slot)};
  const ifinfomsg without_arp{.ifi_flags = IFF_NOARP, .ifi_change = IFF_NOARP};
  Request request(RTM_NEWLINK, NLM_F_CREATE | NLM_F_EXCL, without_arp);
  const auto describe_end = [&](const std::string& name) {
    request.put_text(IFLA_IFNAME, name);
    request.put(IFLA_ADDRESS, hardware_address);
    // By default there is one for each CPU, and each takes time to set up.
    request.put(IFLA_NUM_TX_QUEUES, std::uint32_t{1});
    request.put(IFLA_NUM_RX_QUEUES, std::uint32_t{1});
  };
  describe_end(interface_of(slot));
  request.nest(IFLA_LINKINFO, [&] {
    request.put_text(IFLA_INFO_KIND, "veth");
    request.nest(IFLA_INFO_DATA, [&] {
      request.nest(VETH_INFO_PEER, [&] {
        request.append(without_arp);
        describe_end(guest_interface);
        request.put(IFLA_NET_NS_FD, sandbox.fd().get());
      });
    });
  });
  return request;
}

/// The name of the interface is the lock on its slot, among all stores.
std::uint32_t create_pair(const Netlink& host, const Namespace& sandbox) {
  const auto start = static_cast<std::uint32_t>(::getpid());
  for (std::uint32_t step = 0; step < slot_count; ++step) {
    const std::uint32_t slot = (start + step) % slot_count;
    try {
      host.send(describe_pair(slot, sandbox), "create a veth pair");
      return slot;
    } catch (const Error& error) {
      if (error.error_number() != EEXIST) {
        throw with_advice(error, "--network none publishes ports without one");
      }
    }
  }
  fail(ErrorCode::conflict, "all {} sandbox addresses are in use", slot_count);
}

void bring_up(const Netlink& netlink, int interface, std::uint32_t address) {
  Request assign(RTM_NEWADDR, NLM_F_CREATE | NLM_F_EXCL,
                 ifaddrmsg{.ifa_family = AF_INET,
                           .ifa_prefixlen = 31,
                           .ifa_index = static_cast<std::uint32_t>(interface)});
  assign.put(IFA_LOCAL, htonl(address));
  netlink.send(assign, "give the veth an address");
  netlink.send({RTM_NEWLINK, 0,
                ifinfomsg{.ifi_index = interface, .ifi_flags = IFF_UP, .ifi_change = IFF_UP}},
               "bring the veth up");
}

}  // namespace

Link connect_to_host(const Namespace& sandbox) {
  const Netlink host;
  const std::uint32_t slot = create_pair(host, sandbox);
  const std::uint32_t host_address = first_address + 2 * slot;
  const std::uint32_t guest_address = host_address + 1;

  const int interface = host.index_of(interface_of(slot));
  admit_only_replies(host, interface, guest_address, host_address);
  bring_up(host, interface, host_address);
  sandbox.visit([&] {
    const Netlink guest;
    bring_up(guest, guest.index_of(guest_interface), guest_address);
  });

  const in_addr address{htonl(guest_address)};
  std::array<char, INET_ADDRSTRLEN> text{};
  return {interface_of(slot), interface, ::inet_ntop(AF_INET, &address, text.data(), text.size())};
}

}  // namespace hutch::netns
