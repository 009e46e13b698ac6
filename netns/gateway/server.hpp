#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <vector>

#include "netns/acceptor.hpp"
#include "netns/gateway/dns_message.hpp"
#include "netns/gateway/gateway.hpp"

namespace hutch::netns {

/// Gives each connection and each lookup a thread. It must last until the process exits.
class Server {
 public:
  /// `sockets` are those of an Uplink. `memory_limit` is a cgroup's file, or empty.
  Server(Gateway& gateway, std::vector<Fd> sockets, Fd memory_limit);

  /// Returns when all that the sandbox has sent is delivered, or the time is up.
  void drain(std::chrono::milliseconds timeout) { connections_.await_idle(timeout); }

 private:
  /// Has a bounded number of threads and a bounded queue. A thread ends soon after its last job.
  class ThreadPool {
   public:
    explicit ThreadPool(BorrowedFd memory_limit) : memory_limit_(memory_limit) {}
    /// Does not wait. Returns false if there is no room for the job.
    bool submit(std::function<void()> job);
    void await_idle(std::chrono::milliseconds timeout);

   private:
    void work();

    BorrowedFd memory_limit_;
    std::mutex mutex_;
    std::condition_variable job_added_;
    std::condition_variable job_ended_;
    std::size_t threads_ = 0;
    std::size_t busy_ = 0;
    std::deque<std::function<void()>> queue_;
  };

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
  ThreadPool connections_{memory_limit_};
  ThreadPool lookups_{memory_limit_};
  std::mutex waiters_mutex_;
  /// Clients with the same question share one lookup, so a slow name takes only one thread.
  std::map<std::string, std::vector<WaitingClient>> waiters_;
  EventLoop::Watch query_watch_;
  EventLoop::Watch watchdog_watch_;
};

}  // namespace hutch::netns
