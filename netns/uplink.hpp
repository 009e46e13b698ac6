#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "netns/ip.hpp"
#include "netns/kernel/namespace.hpp"
#include "netns/kernel/netlink.hpp"
#include "netns/kernel/packet_log.hpp"
#include "netns/kernel/veth.hpp"
#include "netns/ports/port.hpp"
#include "netns/rulesets.hpp"

namespace hutch::netns {

/// A sandbox's outbound network: the interfaces and rules that bring its traffic to the host's NAT
/// or to the gateway's sockets. All of it is removed with this object and the sandbox's namespace.
class Uplink {
 public:
  /// If the host cannot provide the kind that is wanted, the sandbox gets the one before it.
  enum class Kind {
    gateway,
    /// The host's root can also connect to the sandbox's address.
    gateway_and_veth,
    /// The gateway serves only DNS and the host's opened ports.
    nat,
  };

  /// `interface` is its name inside the sandbox.
  Uplink(const Namespace& sandbox, Kind wanted, std::string interface = guest_interface);

  [[nodiscard]] const std::optional<Link>& link() const { return link_; }
  [[nodiscard]] bool has_nat() const { return has_nat_; }
  [[nodiscard]] bool uses_nat() const { return has_nat_ && is_nat_allowed_; }
  /// It is empty unless NAT was wanted and is not available.
  [[nodiscard]] const std::string& why_no_nat() const { return why_no_nat_; }
  /// `allow_nat` may add one.
  [[nodiscard]] std::vector<const PacketLog*> logs() const;

  /// Returns sockets that were opened in the sandbox: one for DNS, and then those of an Acceptor.
  std::vector<Fd> take_gateway_sockets() { return std::move(sockets_); }
  /// Call this once those have been closed, so that the sandbox's connections fail instead of
  /// hanging.
  void refuse_connections();

  /// Stops or resumes NAT, which the gateway's policy has no say in. To stop it cuts its
  /// connections, and sends new ones to the gateway. The clients of `published` ports stay.
  void allow_nat(const Namespace& sandbox, bool allowed, std::span<const Port> published);
  /// Makes outbound connections start from `address`, or from the uplink's own. Many programs learn
  /// from such a connection which address to give their peers.
  void prefer_source(const Namespace& sandbox, const std::optional<Ip>& address);

 private:
  void set_up_nat(const Namespace& sandbox);
  /// Leaves no veth behind unless the host's rules for it are in place.
  void set_up_veth(const Namespace& sandbox, Admits admits);
  /// These run in the sandbox's namespace.
  void set_up_inside();
  void redirect(const Netlink& guest, Redirection redirection, int prefix);
  void switch_redirection(bool to_nat);
  void abort_nat_connections(std::span<const Port> published) const;

  [[nodiscard]] Ip own_address() const;

  std::string interface_;
  std::optional<Link> link_;
  bool has_nat_ = false;
  bool is_nat_allowed_ = true;
  bool masquerades_inside_ = false;
  std::string why_no_nat_;
  /// The first is for the host's rules of NAT, and the second for the gateway's in the sandbox.
  std::optional<PacketLog> host_log_;
  std::optional<PacketLog> inner_log_;
  /// Owns the host's rules.
  std::optional<Netlink> host_netfilter_;
  /// It stays open, because closing it would wait for the kernel to clean up.
  std::optional<Netlink> inner_netfilter_;
  /// IPv4 comes first.
  std::vector<Redirection> redirections_;
  bool has_lost_gateway_ = false;
  std::vector<Fd> sockets_;
};

}  // namespace hutch::netns
