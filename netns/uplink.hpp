#pragma once

#include <optional>
#include <string>
#include <vector>

#include "netns/ip.hpp"
#include "netns/namespace.hpp"
#include "netns/netlink.hpp"
#include "netns/packet_log.hpp"
#include "netns/veth.hpp"

namespace hutch::netns {

/// A sandbox's way out: the interfaces and rules that bring its traffic to the host's NAT or to the
/// gateway's sockets. All of it goes with this object and the sandbox's namespace.
class Uplink {
 public:
  /// The most that a sandbox may have. It gets the next best where the host cannot give that.
  enum class Kind {
    gateway,
    /// The host can also connect to the sandbox's address.
    gateway_and_veth,
    /// The gateway serves only DNS and the host's opened ports.
    nat,
  };

  Uplink(const Namespace& sandbox, Kind wanted);

  [[nodiscard]] const std::optional<Link>& link() const { return link_; }
  [[nodiscard]] bool has_nat() const { return nat_.has_value(); }
  /// Empty unless NAT was wanted and could not be had.
  [[nodiscard]] const std::string& why_no_nat() const { return why_no_nat_; }
  [[nodiscard]] const std::optional<PacketLog>& log() const { return log_; }

  /// They were opened in the sandbox: one for DNS, then the TCP listeners. Once they are closed,
  /// the sandbox is refused whatever would go to them.
  std::vector<Fd> take_gateway_sockets() { return std::move(sockets_); }

 private:
  void set_up_nat(const Namespace& sandbox);
  /// These run in the sandbox's namespace.
  void set_up_inside();
  void redirect(const Netlink& guest, int interface, const Ip& address, int prefix);

  std::optional<Link> link_;
  std::string why_no_nat_;
  std::optional<PacketLog> log_;
  /// Owns the host's rules.
  std::optional<Netlink> nat_;
  /// Kept, because closing it would wait for the kernel to tidy up.
  std::optional<Netlink> inner_netfilter_;
  std::vector<Fd> sockets_;
};

}  // namespace hutch::netns
