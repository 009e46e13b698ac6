#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "hutch/network.hpp"
#include "netns/kernel/netlink.hpp"

namespace hutch::netns {

/// These return the note that a rule's `log` attaches to its packet.
std::string permission_note(std::string_view rule);
std::string denial_note(std::string_view rule);

struct LoggedPacket {
  std::string_view note;
  /// Its first bytes, from the IP header on.
  std::string_view packet;
};

/// Reads a PacketLog's socket without blocking. Returns false if the kernel dropped packets.
[[nodiscard]] bool read_logged_packets(BorrowedFd log,
                                       const std::function<void(const LoggedPacket&)>& visit);

/// Receives the packets that nftables rules log, in the network namespace that it was made in.
class PacketLog {
 public:
  /// Takes a group that nobody else listens to.
  PacketLog();

  [[nodiscard]] std::uint16_t group() const { return group_; }
  [[nodiscard]] BorrowedFd fd() const { return netfilter_.fd(); }
  /// Does not block. The event has no time.
  [[nodiscard]] std::optional<NetworkEvent> try_read() const;

 private:
  Netlink netfilter_;
  std::uint16_t group_ = 0;
};

}  // namespace hutch::netns
