#pragma once

#include <map>
#include <optional>
#include <vector>

#include "netns/kernel/namespace.hpp"
#include "netns/kernel/sockets.hpp"

namespace hutch::netns {

/// Connects to a sandbox's servers from inside its network namespace.
class InnerDialer {
 public:
  /// `sandbox` must outlive this.
  explicit InnerDialer(const Namespace& sandbox) : sandbox_(sandbox) {}

  /// Starts to connect, from the sandbox's own address.
  Fd dial(const SocketAddress& server);
  /// Returns true if `dial_as` works for this family. The first call prepares the namespace.
  bool can_dial_as(int family);
  /// Starts to connect, so that the server sees the address of `client`.
  Fd dial_as(const SocketAddress& client, const SocketAddress& server);

 private:
  struct Family {
    /// To enter the namespace takes a new thread, so each visit opens several sockets.
    std::vector<Fd> spare;
    std::size_t next_batch = 1;
    std::optional<bool> is_prepared;
  };

  Fd take_socket(int family);
  Fd dial_from(const SocketAddress& source, const SocketAddress& server);

  const Namespace& sandbox_;
  std::map<int, Family> families_;
};

}  // namespace hutch::netns
