#include "runtime/oci/net_devices.hpp"

#include <linux/rtnetlink.h>
#include <net/if.h>

#include <algorithm>
#include <optional>
#include <set>
#include <vector>

#include "base/error.hpp"
#include "base/text.hpp"
#include "netns/kernel/namespace.hpp"
#include "netns/kernel/netlink.hpp"

namespace hutch::oci {
namespace {

using netns::Netlink;

struct Interface {
  int index = 0;
  /// Its main name, and then its alternative names. No other interface can have any of them.
  std::vector<std::string> names;

  [[nodiscard]] bool has_name(const std::string& name) const {
    return std::ranges::count(names, name) > 0;
  }
};
using Interfaces = std::vector<Interface>;

struct Move {
  /// Its place in the config, for errors.
  std::string field;
  int index = 0;
  /// Its main name in the container, or a template such as "net%d".
  std::string name;
};

template <class Header>
Header header_in(std::string_view message) {
  Header header{};
  message.copy(reinterpret_cast<char*>(&header), sizeof header);
  return header;
}

Interfaces list_interfaces(const Netlink& netlink) {
  Interfaces interfaces;
  const auto read = [&](std::string_view link) {
    const auto attribute = [&](int type) {
      return netns::find_attribute(link.substr(sizeof(ifinfomsg)), type).value_or("");
    };
    Interface& interface = interfaces.emplace_back(Interface{header_in<ifinfomsg>(link).ifi_index});
    interface.names.emplace_back(cut(attribute(IFLA_IFNAME), '\0').before);
    for (const std::string_view name : netns::list_attributes(attribute(IFLA_PROP_LIST))) {
      interface.names.emplace_back(cut(name, '\0').before);
    }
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
  while (std::ranges::count(taken, preferred, &Interface::index) > 0) {
    ++preferred;
  }
  return preferred;
}

bool is_template(std::string_view name) {
  return name.find('%') != std::string_view::npos;
}

/// Throws if one of the moves would fail for its names.
std::vector<Move> plan_moves(const std::map<std::string, std::string>& wanted,
                             const Interfaces& outside, const Interfaces& inside) {
  std::set<std::string> taken;
  for (const Interface& interface : inside) {
    taken.insert(interface.names.begin(), interface.names.end());
  }
  std::vector<Move> moves;
  for (const auto& entry : wanted) {
    const std::string field = fmt::format("linux.netDevices[{}]", quote(entry.first));
    const auto found = std::ranges::find_if(
        outside, [&](const Interface& interface) { return interface.has_name(entry.first); });
    if (found == outside.end()) {
      fail(ErrorCode::not_found, "{}: there is no such interface", field);
    }
    if (std::ranges::count(moves, found->index, &Move::index) > 0) {
      fail(ErrorCode::invalid_argument, "{}: it is listed under another of its names too", field);
    }
    // The kernel does not rename an interface to one of its alternative names, which move with it.
    std::vector<std::string> names = found->names;
    if (!entry.second.empty() && !found->has_name(entry.second)) {
      names.front() = entry.second;
    }
    for (const std::string& name : names) {
      if (!is_template(name) && !taken.insert(name).second) {
        fail(ErrorCode::conflict, "{}: the container already has an interface {}", field,
             quote(name));
      }
    }
    moves.push_back({field, found->index, names.front()});
  }
  // Templates go last, so that they take no name that another device asks for.
  std::stable_partition(moves.begin(), moves.end(),
                        [](const Move& move) { return !is_template(move.name); });
  return moves;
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

  for (const Move& move : plan_moves(names, list_interfaces(outside), list_interfaces(*inside))) {
    in_context(move.field, [&] {
      const int new_index = choose_index(list_interfaces(*inside), move.index);
      // The kernel drops the addresses of an interface that moves.
      const std::vector<std::string> addresses = list_lasting_addresses(outside, move.index);
      netns::Request request(
          RTM_SETLINK, 0,
          ifinfomsg{.ifi_index = move.index, .ifi_flags = IFF_UP, .ifi_change = IFF_UP});
      request.put(IFLA_NET_NS_FD, target.fd().get());
      request.put(IFLA_NEW_IFINDEX, new_index);
      request.put_text(IFLA_IFNAME, move.name);
      outside.send(request, "move it into the container");
      for (const std::string& address : addresses) {
        restore_address(*inside, new_index, address);
      }
    });
  }
}

}  // namespace hutch::oci
