#include "netns/kernel/packet_log.hpp"

#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <unistd.h>
// These must follow libc's headers, whose types they would otherwise define again.
#include <linux/netfilter/nfnetlink.h>
#include <linux/netfilter/nfnetlink_log.h>
#include <linux/netlink.h>

#include <cstddef>

#include "base/error.hpp"
#include "base/text.hpp"
#include "netns/ip.hpp"

namespace hutch::netns {
namespace {

/// Administrators give their own loggers low numbers.
constexpr int first_group = 1 << 15;
constexpr int group_count = 1 << 15;
constexpr int most_attempts = 2048;
/// This is enough for the longest IP and TCP headers.
constexpr std::uint32_t copied_size = 120;

void listen_to(const Netlink& netfilter, std::uint16_t group) {
  Request request(NFNL_SUBSYS_ULOG << 8 | NFULNL_MSG_CONFIG, 0, nfgenmsg{.res_id = htons(group)});
  request.put(NFULA_CFG_CMD, nfulnl_msg_config_cmd{NFULNL_CFG_CMD_BIND});
  request.put(NFULA_CFG_MODE, nfulnl_msg_config_mode{htonl(copied_size), NFULNL_COPY_PACKET});
  netfilter.send(request, "listen to the firewall's log (the kernel needs nfnetlink_log)");
}

void read_destination(std::string packet, NetworkEvent& event) {
  packet.resize(copied_size);
  const auto byte = [&](std::size_t offset) { return static_cast<std::uint8_t>(packet[offset]); };
  const bool is_v4 = byte(0) >> 4 == 4;
  const int protocol = byte(is_v4 ? offsetof(iphdr, protocol) : offsetof(ip6_hdr, ip6_nxt));
  const std::size_t ports = is_v4 ? std::size_t{byte(0) & 0xfU} * 4 : sizeof(ip6_hdr);
  event.host = Ip::from_bytes(is_v4 ? packet.substr(offsetof(iphdr, daddr), sizeof(in_addr))
                                    : packet.substr(offsetof(ip6_hdr, ip6_dst), sizeof(in6_addr)))
                   .text();
  if (protocol == IPPROTO_TCP || protocol == IPPROTO_UDP) {
    event.protocol = protocol == IPPROTO_TCP ? "tcp" : "udp";
    event.port = byte(ports + 2) << 8 | byte(ports + 3);
  } else {
    event.protocol = protocol == IPPROTO_ICMP ? "icmp" : std::to_string(protocol);
  }
}

}  // namespace

std::string permission_note(std::string_view rule) {
  return fmt::format("allow {}", rule);
}

std::string denial_note(std::string_view rule) {
  return fmt::format("deny {}", rule);
}

bool read_logged_packets(BorrowedFd log, const std::function<void(const LoggedPacket&)>& visit) {
  return read_notification(log, [&](std::string_view message) {
    const std::string_view attributes = message.substr(sizeof(nfgenmsg));
    const auto note = find_attribute(attributes, NFULA_PREFIX);
    const auto packet = find_attribute(attributes, NFULA_PAYLOAD);
    if (note && packet) {
      visit({cut(*note, '\0').before, *packet});
    }
  });
}

PacketLog::PacketLog() : netfilter_(NETLINK_NETFILTER) {
  for (int attempt = 1;; ++attempt) {
    group_ = static_cast<std::uint16_t>(first_group + (::getpid() + attempt) % group_count);
    try {
      listen_to(netfilter_, group_);
      return;
    } catch (const Error& error) {
      // The kernel returns EPERM for a group that is taken.
      if (error.error_number() != EPERM || attempt == most_attempts) {
        throw;
      }
    }
  }
}

std::optional<NetworkEvent> PacketLog::try_read() const {
  std::optional<NetworkEvent> event;
  const bool complete = read_logged_packets(fd(), [&](const LoggedPacket& logged) {
    const Cut words = cut(logged.note, ' ');
    event = {.allowed = words.before == "allow", .rule = printable(words.after.value_or(""))};
    read_destination(std::string(logged.packet), *event);
  });
  return complete ? event : NetworkEvent{.error = "some connections came too fast to be logged"};
}

}  // namespace hutch::netns
