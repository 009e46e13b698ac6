#include "netns/gateway/syn.hpp"

#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/tcp.h>

#include <algorithm>
#include <cstring>

#include "netns/wire.hpp"

namespace hutch::netns {
namespace {

/// Headers give their lengths in words of this size.
constexpr std::size_t word_size = 4;

/// What lies past the end of `bytes` reads as zeros.
template <class Header>
Header read_header(std::string_view bytes) {
  Header header{};
  std::memcpy(&header, bytes.data(), std::min(bytes.size(), sizeof header));
  return header;
}

/// Computes the checksum of RFC 1071, for an even number of bytes.
std::uint16_t checksum_of(std::string_view bytes) {
  std::uint64_t sum = 0;
  for (WireReader words(bytes); words.left() > 0;) {
    sum += words.number(2);
  }
  while (sum > UINT16_MAX) {
    sum = (sum & UINT16_MAX) + (sum >> 16);
  }
  return static_cast<std::uint16_t>(~sum);
}

std::string make_packet(const Ip& from, const Ip& to, std::string tcp) {
  const std::string addresses = from.bytes() + to.bytes();
  const auto size = static_cast<std::uint16_t>(tcp.size());
  // The pseudo-headers of the two versions hold the same words, so one sum serves both.
  tcp.replace(offsetof(tcphdr, th_sum), 2, wire_number(0, 2));
  const std::uint16_t checksum =
      checksum_of(addresses + wire_number(IPPROTO_TCP, 2) + wire_number(size, 2) + tcp);
  tcp.replace(offsetof(tcphdr, th_sum), 2, wire_number(checksum, 2));

  if (from.family() == AF_INET) {
    // The kernel fills in the length and the checksum.
    const iphdr header{
        .ihl = sizeof(iphdr) / word_size, .version = 4, .ttl = IPDEFTTL, .protocol = IPPROTO_TCP};
    return bytes_of(header).substr(0, offsetof(iphdr, saddr)) + addresses + tcp;
  }
  ip6_hdr header{};
  header.ip6_vfc = 6 << 4;
  header.ip6_plen = htons(size);
  header.ip6_nxt = IPPROTO_TCP;
  header.ip6_hlim = IPDEFTTL;
  return bytes_of(header).substr(0, offsetof(ip6_hdr, ip6_src)) + addresses + tcp;
}

}  // namespace

std::optional<Syn> Syn::parse(std::string_view packet) {
  if (packet.size() < sizeof(iphdr) + sizeof(tcphdr)) {
    return std::nullopt;
  }
  const auto v4 = read_header<iphdr>(packet);
  const auto v6 = read_header<ip6_hdr>(packet);
  const bool is_v4 = v4.version == 4;
  const Ip from = Ip::from_bytes(is_v4 ? bytes_of(v4.saddr) : bytes_of(v6.ip6_src));
  const Ip to = Ip::from_bytes(is_v4 ? bytes_of(v4.daddr) : bytes_of(v6.ip6_dst));
  const std::size_t ip_size = is_v4 ? v4.ihl * word_size : sizeof v6;
  if ((is_v4 ? v4.protocol : v6.ip6_nxt) != IPPROTO_TCP || ip_size >= packet.size() ||
      from.family() != to.family()) {
    return std::nullopt;
  }

  packet.remove_prefix(ip_size);
  const auto tcp = read_header<tcphdr>(packet);
  const std::size_t tcp_size = tcp.th_off * word_size;
  if ((tcp.th_flags & (TH_SYN | TH_ACK | TH_RST)) != TH_SYN || tcp_size < sizeof tcp ||
      tcp_size > packet.size()) {
    return std::nullopt;
  }
  Syn syn;
  syn.source_ = {from, ntohs(tcp.th_sport)};
  syn.destination_ = {to, ntohs(tcp.th_dport)};
  syn.header_ = packet.substr(0, tcp_size);
  return syn;
}

std::string Syn::key() const {
  // The header begins with the two ports and the sequence number.
  return source_.ip().bytes() + destination_.ip().bytes() +
         header_.substr(0, offsetof(tcphdr, th_ack));
}

std::string Syn::packet() const {
  return make_packet(source_.ip(), destination_.ip(), header_);
}

std::string Syn::reset_packet() const {
  const auto syn = read_header<tcphdr>(header_);
  tcphdr reset{};
  reset.th_sport = syn.th_dport;
  reset.th_dport = syn.th_sport;
  reset.th_ack = htonl(ntohl(syn.th_seq) + 1);
  reset.th_off = sizeof reset / word_size;
  reset.th_flags = TH_RST | TH_ACK;
  return make_packet(destination_.ip(), source_.ip(), bytes_of(reset));
}

}  // namespace hutch::netns
