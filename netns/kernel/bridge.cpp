#include "netns/kernel/bridge.hpp"

#include <linux/rtnetlink.h>
#include <net/if.h>
#include <unistd.h>

#include <chrono>
#include <cstring>
#include <thread>

#include "base/error.hpp"
#include "base/files.hpp"
#include "netns/kernel/ingress_filter.hpp"
#include "netns/kernel/routing.hpp"
#include "netns/kernel/veth.hpp"
#include "netns/subnets.hpp"

namespace hutch::netns {
namespace {

constexpr const char* bridge_interface = "bridge";

/// The name is unique to the address, so two ports can never both pass its packets.
std::string port_interface(const Ip& address) {
  return fmt::format("port{:08x}", address.number());
}

/// The kernel removes the veth of a member that has ended at a time of its own choosing.
void unless_interface_has_gone(const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    if (error.error_number() != ENODEV) {
      throw;
    }
  }
}

/// The namespace of an address's last owner may linger, with connections that are still closing.
/// Its port is shut and renamed, because to delete it would take as long as several starts.
void retire_port(const Netlink& bridge, const std::string& interface) {
  unless_interface_has_gone([&] {
    const int index = bridge.index_of(interface);
    bridge.send({RTM_NEWLINK, 0, ifinfomsg{.ifi_index = index, .ifi_change = IFF_UP}},
                "shut the port of a former member");
    Request rename(RTM_NEWLINK, 0, ifinfomsg{.ifi_index = index});
    rename.put_text(IFLA_IFNAME, fmt::format("old{}", index));
    bridge.send(rename, "rename the port of a former member");
  });
}

/// The bridge is told which port has the address, and learns and floods nothing else. So no member
/// ever sees a packet that is addressed to another.
void attach_port(const Netlink& bridge, int index, const Ip& address) {
  Request attach(RTM_NEWLINK, 0, ifinfomsg{.ifi_index = index});
  attach.put(IFLA_MASTER, bridge.index_of(bridge_interface));
  try {
    bridge.send(attach, "attach a veth to the bridge");
  } catch (const Error& error) {
    throw error.error_number() == EXFULL ? with_advice(error, "a network has up to 1023 members")
                                         : error;
  }

  Request options(RTM_NEWLINK, 0, ifinfomsg{.ifi_index = index});
  options.nest(IFLA_LINKINFO, [&] {
    options.nest(IFLA_INFO_SLAVE_DATA, [&] {
      options.put(IFLA_BRPORT_LEARNING, std::uint8_t{0});
      options.put(IFLA_BRPORT_UNICAST_FLOOD, std::uint8_t{0});
    });
  });
  bridge.send(options, "set up a port of the bridge");

  Request entry(RTM_NEWNEIGH, NLM_F_CREATE | NLM_F_REPLACE,
                ndmsg{.ndm_family = AF_BRIDGE,
                      .ndm_ifindex = index,
                      .ndm_state = NUD_NOARP,
                      .ndm_flags = NTF_MASTER});
  entry.put_bytes(NDA_LLADDR, member_hardware_address(address));
  bridge.send(entry, "add an address to the bridge");
}

/// A port drops packets until a worker in the kernel has noticed its carrier, and a lost ARP
/// request costs a second. Since Linux 6.8 the first question makes the kernel do that work.
void await_carrier(const Netlink& bridge, int index) {
  constexpr int most_attempts = 1000;
  ifinfomsg link{};
  for (int attempt = 0; attempt < most_attempts; ++attempt) {
    bridge.send({RTM_GETLINK, 0, ifinfomsg{.ifi_index = index}}, "examine a port of the bridge",
                [&](std::string_view reply) { std::memcpy(&link, reply.data(), sizeof link); });
    if ((link.ifi_flags & IFF_RUNNING) != 0) {
      return;
    }
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
}

}  // namespace

Namespace create_bridge() {
  return Namespace::create([] {
    // These only save work, and a kernel may lack them. They apply to this namespace alone.
    for (const auto& [setting, value] :
         {std::pair("/proc/sys/net/ipv6/conf/default/disable_ipv6", "1"),
          std::pair("/proc/sys/net/bridge/bridge-nf-call-iptables", "0")}) {
      if (::access(setting, W_OK) == 0) {
        write_setting(current_directory, setting, value);
      }
    }
    Request request(RTM_NEWLINK, NLM_F_CREATE | NLM_F_EXCL,
                    ifinfomsg{.ifi_flags = IFF_UP, .ifi_change = IFF_UP});
    request.put_text(IFLA_IFNAME, bridge_interface);
    request.nest(IFLA_LINKINFO, [&] {
      request.put_text(IFLA_INFO_KIND, "bridge");
      request.nest(IFLA_INFO_DATA, [&] { request.put(IFLA_BR_MCAST_SNOOPING, std::uint8_t{0}); });
    });
    Netlink().send(request, "create a bridge (the kernel needs CONFIG_BRIDGE)");
  });
}

BridgeHolder BridgeHolder::of(const Namespace& bridge) {
  return {::getpid(), bridge.fd().get(), status_of(bridge.fd()).st_ino};
}

std::optional<Namespace> BridgeHolder::try_open() const {
  // The pid and the descriptor may have been reused, so the file is examined before it is opened.
  const Fd file(::open(fmt::format("/proc/{}/fd/{}", pid, descriptor).c_str(), O_PATH | O_CLOEXEC));
  if (!file || read_link(current_directory, proc_path(file)) != fmt::format("net:[{}]", inode)) {
    return std::nullopt;
  }
  return Namespace(open_file(current_directory, proc_path(file), O_RDONLY));
}

std::string first_free_interface(const Netlink& inside) {
  for (int number = 0;; ++number) {
    if (std::string name = fmt::format("eth{}", number); !inside.has_interface(name)) {
      return name;
    }
  }
}

void plug(const Netlink& bridge, const Netlink& inside, BorrowedFd guest, const BridgePort& port) {
  const Ip address = Ip::parse(port.address);
  const IpRange subnet = IpRange::parse(port.subnet);
  const std::string outer = port_interface(address);
  const std::string inner = first_free_interface(inside);
  retire_port(bridge, outer);
  create_veth(bridge, {outer}, {inner, member_hardware_address(address), guest});
  try {
    const int outer_index = bridge.index_of(outer);
    admit_only_member(bridge, outer_index, address, subnet);
    attach_port(bridge, outer_index, address);
    // The kernel may take a second to notice the carrier of the end that comes up last. Only the
    // bridge's end depends on that.
    bring_up(bridge, outer_index);
    const int inner_index = inside.index_of(inner);
    add_address(inside, inner_index, address, subnet.prefix);
    bring_up(inside, inner_index);
    await_carrier(bridge, outer_index);
  } catch (const Error&) {
    unplug(bridge, port);
    throw;
  }
}

void unplug(const Netlink& bridge, const BridgePort& port) {
  delete_veth(bridge, port_interface(Ip::parse(port.address)));
}

void delete_veth(const Netlink& network, const std::string& interface) {
  unless_interface_has_gone([&] {
    const int index = network.index_of(interface);
    network.send({RTM_DELLINK, 0, ifinfomsg{.ifi_index = index}}, "delete a veth pair");
  });
}

}  // namespace hutch::netns
