#pragma once

#include <string>
#include <vector>

#include "base/channel.hpp"
#include "runtime/sandbox/state/directory.hpp"
#include "runtime/sandbox/state/protocol.hpp"

// Attaching before a start, when there is no supervisor to connect to. The client listens in the
// sandbox's directory instead, and the next supervisor connects to it before the command runs.
namespace hutch::sandbox {

/// The client's half. It withdraws the request when it is destroyed.
class WaitingRequest {
 public:
  WaitingRequest(const Directory& sandbox, const protocol::Attach& request);
  WaitingRequest(const WaitingRequest&) = delete;
  WaitingRequest& operator=(const WaitingRequest&) = delete;
  ~WaitingRequest();

  /// Becomes readable when a supervisor has connected.
  [[nodiscard]] BorrowedFd fd() const { return listener_; }
  /// The channel is as if the request had been sent on it.
  [[nodiscard]] std::optional<Channel> try_accept() const;

 private:
  Fd directory_;
  std::string name_;
  Fd listener_;
};

struct WaitingClient {
  Channel channel;
  protocol::Attach request;
};

/// The supervisor's half. It never blocks.
std::vector<WaitingClient> connect_to_waiting_clients(const Directory& sandbox);

}  // namespace hutch::sandbox
