#pragma once

#include <chrono>
#include <map>
#include <mutex>
#include <vector>

#include "netns/gateway/acceptor.hpp"
#include "netns/gateway/dns_message.hpp"
#include "netns/gateway/gateway.hpp"
#include "netns/gateway/thread_pool.hpp"

namespace hutch::netns {

/// Gives each connection and each lookup a thread. It must last until the process exits.
class Server {
 public:
  /// `sockets` are those of an Uplink. `memory_limit` is a cgroup's file, or empty.
  Server(Gateway& gateway, std::vector<Fd> sockets, Fd memory_limit);

  /// Returns when all that the sandbox has sent is delivered, or the time is up.
  void drain(std::chrono::milliseconds timeout) { connections_.await_idle(timeout); }

 private:
  struct WaitingClient {
    SocketAddress address;
    dns::Query query;
  };

  void receive_query();
  void answer(const dns::Query& query);

  Gateway& gateway_;
  std::vector<Fd> sockets_;
  Fd memory_limit_;
  Acceptor acceptor_;
  ThreadPool connections_;
  ThreadPool lookups_;
  std::mutex waiters_mutex_;
  /// Clients with the same question share one lookup, so a slow name takes only one thread.
  std::map<std::string, std::vector<WaitingClient>> waiters_;
  EventLoop::Watch query_watch_;
  EventLoop::Watch watchdog_watch_;
};

}  // namespace hutch::netns
