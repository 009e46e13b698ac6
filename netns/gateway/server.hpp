#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <vector>

#include "netns/gateway/gateway.hpp"

namespace hutch::netns {

/// Gives each connection and each query a thread. It must last until the process exits.
class Server {
 public:
  /// `sockets` are those of an Uplink.
  Server(Gateway& gateway, std::vector<Fd> sockets);

  /// Returns when all that the sandbox has sent is delivered, or the time is up.
  void drain(std::chrono::milliseconds patience);

 private:
  /// A bounded number of threads.
  class Crew {
   public:
    explicit Crew(std::size_t most) : most_(most) {}
    /// Waits for a free place, and then asks `prepare` for the job.
    void start(const std::function<std::function<void()>()>& prepare);
    void await_idle(std::chrono::milliseconds patience, const std::function<bool()>& is_quiet);

   private:
    void leave();

    std::mutex mutex_;
    std::condition_variable changed_;
    std::size_t most_;
    std::size_t busy_ = 0;
  };

  void accept_connections(BorrowedFd listener);
  void receive_queries(BorrowedFd socket);

  Gateway& gateway_;
  std::vector<Fd> sockets_;
  Crew connections_{1024};
  Crew queries_{64};
};

}  // namespace hutch::netns
