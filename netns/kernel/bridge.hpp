#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "netns/kernel/namespace.hpp"
#include "netns/kernel/netlink.hpp"

// A shared network is a bridge in a network namespace of its own, with a veth to each member. So
// the host's firewall and routes play no part, and the kernel removes a veth with its member.
namespace hutch::netns {

/// Returns a new namespace with an empty bridge.
Namespace create_bridge();

/// Where a process keeps a bridge's namespace open.
struct BridgeHolder {
  static constexpr std::string_view name = "open-bridge";
  pid_t pid = 0;
  int descriptor = 0;
  std::uint64_t inode = 0;

  /// Describes the calling process's own descriptor.
  static BridgeHolder of(const Namespace& bridge);
  /// Needs no answer from the holder, which may be busy or suspended. Returns `std::nullopt` if it
  /// has closed the namespace, or cannot be seen from here.
  [[nodiscard]] std::optional<Namespace> try_open() const;
};

/// A member's place on a bridge.
struct BridgePort {
  static constexpr std::string_view name = "plug";
  std::string address;
  std::string subnet;
};

/// Gives the namespace `guest` its next ethN, and returns once that can send. `bridge` and `inside`
/// are connections to the two namespaces. The caller needs CAP_NET_ADMIN over both.
void plug(const Netlink& bridge, const Netlink& inside, BorrowedFd guest, const BridgePort& port);
/// Deletes the veth at the bridge's end, which the member cannot move or hide.
void unplug(const Netlink& bridge, const BridgePort& port);

/// Returns the name that `plug` will give the member's end.
std::string first_free_interface(const Netlink& inside);
/// Deletes both ends, if the interface exists.
void delete_veth(const Netlink& network, const std::string& interface);

}  // namespace hutch::netns
