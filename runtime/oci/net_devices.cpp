#include "runtime/oci/net_devices.hpp"

#include <linux/rtnetlink.h>
#include <net/if.h>

#include <algorithm>
#include <optional>
#include <vector>

#include "base/error.hpp"
#include "base/text.hpp"
#include "netns/namespace.hpp"
#include "netns/netlink.hpp"

namespace hutch::oci {
namespace {

using netns::Netlink;

/// The keys are names, and the values indexes.
using Interfaces = std::map<std::string, int>;

template <class Header>
Header header_in(std::string_view message) {
  Header header{};
  message.copy(reinterpret_cast<char*>(&header), sizeof header);
  return header;
}

Interfaces list_interfaces(const Netlink& netlink) {
  Interfaces interfaces;
  const auto read = [&](std::string_view link) {
    const auto name = netns::find_attribute(link.substr(sizeof(ifinfomsg)), IFLA_IFNAME);
    interfaces.emplace(cut(name.value_or(""), '\0').before, header_in<ifinfomsg>(link).ifi_index);
  };
  netlink.send({RTM_GETLINK, NLM_F_DUMP, ifinfomsg{}}, "list the interfaces", read);
  return interfaces;
}

/// Returns the kernel's message for each.
std::vector<std::string> list_lasting_addresses(const Netlink& netlink, int index) {
  std::vector<std::string> addresses;
  const auto read = [&](std::string_view address) {
    const auto header = header_in<ifaddrmsg>(address);
    if (static_cast<int>(header.ifa_index) == index && header.ifa_scope == RT_SCOPE_UNIVERSE &&
        (header.ifa_flags & IFA_F_PERMANENT) != 0) {
      addresses.emplace_back(address);
    }
  };
  netlink.send({RTM_GETADDR, NLM_F_DUMP, ifaddrmsg{}}, "list its addresses", read);
  return addresses;
}

void restore_address(const Netlink& netlink, int index, std::string_view address) {
  auto header = header_in<ifaddrmsg>(address);
  header.ifa_index = static_cast<std::uint32_t>(index);
  netns::Request request(RTM_NEWADDR, NLM_F_CREATE | NLM_F_REPLACE, header);
  for (const int type : {IFA_LOCAL, IFA_ADDRESS, IFA_BROADCAST, IFA_FLAGS, IFA_RT_PRIORITY}) {
    if (const auto value = netns::find_attribute(address.substr(sizeof header), type)) {
      request.put_bytes(type, *value);
    }
  }
  netlink.send(request, "give it its address again");
}

/// The index is chosen here, because with a template such as "net%d" the name is not known.
int choose_index(const Interfaces& taken, int preferred) {
  while (std::ranges::count(taken, preferred, &Interfaces::value_type::second) > 0) {
    ++preferred;
  }
  return preferred;
}

std::string field_of(const std::string& name) {
  return fmt::format("linux.netDevices[{}]", quote(name));
}

}  // namespace

void move_net_devices(const std::map<std::string, std::string>& names, pid_t pid) {
  if (names.empty()) {
    return;
  }
  const Netlink outside;
  const auto target = netns::Namespace::of_process(pid);
  std::optional<Netlink> inside;
  in_context("linux.netDevices", [&] { target.visit([&] { inside.emplace(); }); });

  const Interfaces ours = list_interfaces(outside);
  Interfaces taken = list_interfaces(*inside);
  std::vector<std::pair<std::string, std::string>> moves(names.begin(), names.end());
  // Templates go last, so that they take no name that another device asks for.
  const auto is_fixed = [](const auto& move) { return move.second.find('%') == std::string::npos; };
  std::stable_partition(moves.begin(), moves.end(), is_fixed);
  for (const auto& move : moves) {
    if (!ours.contains(move.first)) {
      fail(ErrorCode::not_found, "{}: there is no such interface", field_of(move.first));
    }
    if (is_fixed(move) && !taken.emplace(move.second, 0).second) {
      fail(ErrorCode::conflict, "{}: the container already has an interface {}",
           field_of(move.first), quote(move.second));
    }
  }
  for (const auto& move : moves) {
    in_context(field_of(move.first), [&] {
      const int old_index = ours.at(move.first);
      const int new_index = choose_index(list_interfaces(*inside), old_index);
      // The kernel drops the addresses of an interface that moves.
      const std::vector<std::string> addresses = list_lasting_addresses(outside, old_index);
      netns::Request request(
          RTM_SETLINK, 0,
          ifinfomsg{.ifi_index = old_index, .ifi_flags = IFF_UP, .ifi_change = IFF_UP});
      request.put(IFLA_NET_NS_FD, target.fd().get());
      request.put(IFLA_NEW_IFINDEX, new_index);
      request.put_text(IFLA_IFNAME, move.second);
      outside.send(request, "move it into the container");
      for (const std::string& address : addresses) {
        restore_address(*inside, new_index, address);
      }
    });
  }
}

}  // namespace hutch::oci
