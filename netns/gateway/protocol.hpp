#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "hutch/network.hpp"
#include "netns/policy/policy.hpp"

// A supervisor and its gateway have two channels, one for the requests of each. The gateway opens
// no file of the store.
namespace hutch::netns::protocol {

inline constexpr int requests_fd = 4;

struct Done {
  static constexpr std::string_view name = "done";
};

// The supervisor's requests. When this channel closes, the gateway drains its connections.

/// Answered by `Done`, once the connections that it no longer allows have been cut.
struct Enforce {
  static constexpr std::string_view name = "enforce";
  Policy policy;
};

struct MakeAuthority {
  static constexpr std::string_view name = "make-authority";
};
struct Authority {
  static constexpr std::string_view name = "authority";
  /// The certificate is in PEM. Its key never leaves the gateway's memory.
  std::string certificate;
};

/// Comes before `Serve`, with the cgroup's file that shows the limit. It gets no answer.
struct MemoryLimit {
  static constexpr std::string_view name = "memory-limit";
};

/// Comes with the sockets of an Uplink. It gets no answer, so a start need not wait for it.
struct Serve {
  static constexpr std::string_view name = "serve";
};

// The gateway's requests.

/// Answered by `Done`, so that an event is in the log before the sandbox sees its effect.
struct Report {
  static constexpr std::string_view name = "report";
  NetworkEvent event;
};

/// Answered by `Done`, which comes with the vault's file if there is one.
struct OpenVault {
  static constexpr std::string_view name = "open-vault";
  std::string vault;
};

/// Asks about the sandbox's shared networks, by a name or else by an address. Answered by
/// `Members`.
struct FindMembers {
  static constexpr std::string_view name = "find-members";
  std::string host{};
  std::string address{};
};
struct Members {
  static constexpr std::string_view name = "members";
  /// Of those that answer to the name.
  std::vector<std::string> addresses{};
  /// Of the one that has the address.
  std::string host{};
};

}  // namespace hutch::netns::protocol
