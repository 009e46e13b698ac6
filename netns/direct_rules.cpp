#include "netns/direct_rules.hpp"

#include <netinet/ip.h>
#include <netinet/ip_icmp.h>
#include <netinet/tcp.h>
// These must follow libc's headers, whose types they would otherwise define again.
#include <linux/netfilter/nf_conntrack_common.h>
#include <linux/netfilter_ipv4.h>

#include <cstddef>

#include "base/error.hpp"
#include "netns/address_plan.hpp"
#include "netns/wire.hpp"

namespace hutch::netns {
namespace {

/// Builds the chains, each of which is a method.
class DirectRules {
  using Rule = nft::Rule;
  using Rules = std::vector<Rule>;

 public:
  DirectRules(const Link& link, std::span<const DirectPort> ports, std::uint16_t log_group)
      : ports_(ports),
        veth_(link.index),
        guest_(Ip::parse(link.address)),
        log_group_(log_group) {}

  [[nodiscard]] Rules requests() const {
    constexpr int loopback = 1;
    return {Rule().labelled(label()).go_to("known"),
            Rule()
                .lacks_status(IPS_CONFIRMED)
                .opens_connection()
                .arrives_on(loopback, nft::Is::unequal)
                .go_to("new"),
            Rule()
                .in_state(NF_CT_STATE_INVALID_BIT)
                .has_flag(TH_SYN | TH_FIN | TH_RST, nft::Is::unequal)
                .go_to("invalid")};
  }

  [[nodiscard]] Rules new_connections() const {
    // The tracker keeps a connection only if its first packet is accepted. So the SYN goes on, but
    // as a reset, which the host ignores. The flags share a word with the header's length.
    const std::string reset = {sizeof(tcphdr) / 4 << 4, TH_RST};
    Rules rules;
    for (const DirectPort& port : ports_) {
      if (port.is_accepting) {
        rules.push_back(note_use(for_port(port)));
        rules.push_back(
            pass_in(for_port(port).add_label(label()), port)
                .overwrite(offsetof(tcphdr, th_flags) - 1, reset, offsetof(tcphdr, th_sum))
                .accept());
      }
    }
    return rules;
  }

  [[nodiscard]] Rules known_connections() const {
    constexpr std::uint32_t abandoned = 1U << 31;
    Rules rules = {Rule()
                       .lacks_status(IPS_SEEN_REPLY)
                       .opens_connection()
                       .add_label(abandoned)
                       .log(log_group_, std::string(direct_note::unanswered))
                       .accept(),
                   note_use(Rule().has_flag(TH_FIN | TH_RST))};
    for (const DirectPort& port : ports_) {
      rules.push_back(pass_in(for_port(port), port).drop());
    }
    for (const DirectPort& port : ports_) {
      rules.push_back(pass_error_in(port));
    }
    return rules;
  }

  /// A segment that is outside the tracker's window has no label. The host's listener would answer
  /// it with a reset, and so end a sound connection.
  [[nodiscard]] Rules invalid_segments() const {
    Rules rules;
    for (const DirectPort& port : ports_) {
      rules.push_back(for_port(port).drop());
    }
    return rules;
  }

  [[nodiscard]] Rules replies() const {
    Rules rules = {Rule().arrives_on(veth_, nft::Is::unequal).accept(), Rule().to(veth_addresses).accept()};
    for (const DirectPort& port : ports_) {
      rules.push_back(
          Rule().protocol(IPPROTO_TCP).from_port(port.guest).send_copy().drop());
    }
    return rules;
  }

  /// A copy keeps the sandbox's address until here, so that none can go by unrecognised.
  [[nodiscard]] Rules translation() const {
    // The resets by which the host refuses its users and other sandboxes have that address too.
    Rules rules = {Rule().not_from(guest_).accept(), Rule().to(veth_addresses).accept()};
    for (const DirectPort& port : ports_) {
      rules.push_back(Rule()
                          .protocol(IPPROTO_TCP)
                          .from_port(port.guest)
                          .rewrite(nft::End::source, port.address, port.host)
                          .set_priority(tag())
                          .track()
                          .accept());
    }
    // The port was closed after the copy had been made.
    rules.push_back(Rule().in_state(NF_CT_STATE_UNTRACKED_BIT).drop());
    return rules;
  }

  /// This is what keeps a port from being a way out. A reply must belong to a connection that a
  /// client opened to this very sandbox.
  [[nodiscard]] Rules check() const {
    const auto own = [this] { return Rule().labelled(label()).is_reply(); };
    return {Rule().has_priority(tag(), nft::Is::unequal).accept(),
            own().has_flag(TH_RST, nft::Is::unequal).set_priority(0).accept(),
            own().lacks_status(IPS_ASSURED).log(log_group_, std::string(direct_note::refused)).drop(),
            note_use(own()),
            own().set_priority(0).accept(),
            Rule().drop()};
  }

 private:
  /// The kernel does not reuse an interface's index, so no later sandbox has the same label.
  [[nodiscard]] std::uint32_t label() const { return veth_; }
  /// Marks a reply while it is being tracked. A firewall mark would change its route.
  [[nodiscard]] std::uint32_t tag() const { return label() ^ 0x68750000U; }

  static Rule for_port(const DirectPort& port) {
    return Rule().to({port.address}).protocol(IPPROTO_TCP).to_port(port.host);
  }

  [[nodiscard]] Rule note_use(Rule match) const {
    constexpr std::uint64_t most_notes = 20;
    return match.at_most_per_second(most_notes).log(log_group_, std::string(direct_note::used));
  }

  [[nodiscard]] Rule pass_in(Rule match, const DirectPort& port) const {
    return match.rewrite(nft::End::destination, guest_, port.guest).send_copy(veth_);
  }

  /// The server learns the path's MTU from an ICMP error, which quotes the reply as it left.
  [[nodiscard]] Rule pass_error_in(const DirectPort& port) const {
    constexpr std::size_t quoted_address = sizeof(icmphdr) + offsetof(iphdr, saddr);
    constexpr std::size_t quoted_port = sizeof(icmphdr) + sizeof(iphdr);
    return Rule()
        .protocol(IPPROTO_ICMP)
        .carries(offsetof(icmphdr, type), {ICMP_DEST_UNREACH})
        .carries(quoted_address, port.address.bytes())
        .carries(quoted_port, bytes_of(htons(port.host)))
        .overwrite(quoted_address, guest_.bytes(), offsetof(icmphdr, checksum))
        .overwrite(quoted_port, bytes_of(htons(port.guest)), offsetof(icmphdr, checksum))
        .readdress_icmp(guest_)
        .send_copy(veth_)
        .drop();
  }

  std::span<const DirectPort> ports_;
  int veth_;
  Ip guest_;
  std::uint16_t log_group_;
};

}  // namespace

nft::Table direct_table(const Link& link, std::span<const DirectPort> ports,
                        std::uint16_t log_group) {
  const nft::Hook untracked_arrival{"filter", NF_INET_PRE_ROUTING, NF_IP_PRI_RAW};
  const nft::Hook after_firewall{"filter", NF_INET_LOCAL_IN, NF_IP_PRI_CONNTRACK_CONFIRM - 1};
  // A chain of this type routes the packet again, since a host may route by the source address.
  const nft::Hook before_tracking{"route", NF_INET_LOCAL_OUT, NF_IP_PRI_CONNTRACK - 1};
  const nft::Hook after_tracking{"filter", NF_INET_LOCAL_OUT, NF_IP_PRI_CONNTRACK + 1};
  const DirectRules rules(link, ports, log_group);
  // When the supervisor dies, the chain that copies replies ends before those that check them.
  return {AF_INET,
          fmt::format("hutch_{}_ports", link.index),
          {{"replies", untracked_arrival, rules.replies()},
           {"requests", after_firewall, rules.requests()},
           {"new", std::nullopt, rules.new_connections()},
           {"known", std::nullopt, rules.known_connections()},
           {"invalid", std::nullopt, rules.invalid_segments()},
           {"translate", before_tracking, rules.translation()},
           {"check", after_tracking, rules.check()}},
          true};
}

}  // namespace hutch::netns
