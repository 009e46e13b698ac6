#pragma once

#include <chrono>
#include <list>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "netns/gateway/protocol.hpp"
#include "netns/networks.hpp"
#include "runtime/sandbox/state/store.hpp"
#include "runtime/supervisor/bridge_access.hpp"

namespace hutch::sandbox {

/// The shared networks that a running sandbox is on. The members' supervisors keep a network's
/// bridge open, so it goes with the last of them.
class Memberships {
 public:
  Memberships(const Store& store, const Directory& directory)
      : store_(store.directory()), networks_(store_), directory_(directory) {}
  Memberships(const Memberships&) = delete;
  Memberships& operator=(const Memberships&) = delete;
  ~Memberships() { leave_all(); }

  /// Takes the channel to a helper from a client's request, if that has one left.
  void adopt_helper(Message& request);

  /// Call it once there are clients to serve. From then on, `follow` throws rather than wait long
  /// for a network's lock, and its caller tries again.
  void stop_waiting_for_locks() { lock_timeout_ = std::chrono::milliseconds(50); }

  /// Joins and leaves networks until the sandbox is on those of `record`.
  void follow(const Record& record, const netns::Namespace& sandbox);
  /// Tells the other members the names that `record` has.
  void publish_names(const Record& record);
  /// Call it when the sandbox has ended. Its veths go with its namespace, and until then they
  /// deliver what it has sent.
  void leave_all() noexcept;

  /// By the id of each network.
  [[nodiscard]] std::map<std::string, std::string> addresses() const;
  [[nodiscard]] std::optional<netns::Ip> first_address() const;
  /// A name is looked for on each network in turn, and the first that has it answers.
  [[nodiscard]] netns::protocol::Members find(const netns::protocol::FindMembers& question) const;

 private:
  struct Membership {
    Attachment attachment;
    netns::NetworkDirectory directory;
    netns::Namespace bridge;
    netns::Member member;
    Fd lease;

    [[nodiscard]] netns::BridgePort port() const { return {member.address, attachment.subnet}; }
  };

  void join(const Record& record, const Attachment& attachment, const netns::Namespace& sandbox);
  /// Gives up the address and the names, and leaves the veth alone.
  void leave(Membership& membership) const noexcept;
  void announce(const char* action, const Membership& membership) const noexcept;
  [[nodiscard]] netns::Namespace open_bridge(const netns::NetworkDirectory& directory,
                                             std::vector<netns::Member>& members) const;

  const StoreDirectory& store_;
  netns::Networks networks_;
  const Directory& directory_;
  BridgeAccess access_;
  std::chrono::milliseconds lock_timeout_ = netns::network_lock_timeout;
  std::list<Membership> joined_;
};

}  // namespace hutch::sandbox
