#pragma once

#include <list>
#include <string>

#include "base/event_loop.hpp"
#include "netns/kernel/namespace.hpp"
#include "netns/kernel/sockets.hpp"
#include "netns/ports/port.hpp"

namespace hutch::netns {

/// Carries the datagrams of a published UDP port to the sandbox's server, and their replies back.
class UdpForwarder {
 public:
  UdpForwarder(EventLoop& loop, Fd published, Port port, EventLoop::Callback on_request);
  UdpForwarder(const UdpForwarder&) = delete;
  UdpForwarder& operator=(const UdpForwarder&) = delete;

  /// `sandbox` must outlive this.
  void start(const Namespace& sandbox);
  [[nodiscard]] const Port& port() const { return port_; }

 private:
  /// Each client has its own socket in the sandbox, which keeps its replies apart from the others'.
  struct Client {
    SocketAddress address;
    /// Says which of the host's addresses it wrote to. Replies must come from that one.
    std::string control;
    Fd socket;
    EventLoop::Watch watch;
    /// Nothing has bound the address that the socket leads to, so the server must be found again.
    bool was_refused = false;
  };

  void pass_request();
  void pass_reply(Client& client);
  [[nodiscard]] Fd connect_to_server() const;
  Client& find_or_add(const SocketAddress& address);

  EventLoop& loop_;
  Fd published_;
  Port port_;
  EventLoop::Callback on_request_;
  const Namespace* sandbox_ = nullptr;
  /// The client that sent most recently comes first.
  std::list<Client> clients_;
  EventLoop::Watch watch_;
};

}  // namespace hutch::netns
