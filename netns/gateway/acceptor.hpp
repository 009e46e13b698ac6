#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "base/event_loop.hpp"
#include "netns/gateway/syn.hpp"
#include "netns/kernel/timer.hpp"

namespace hutch::netns {

/// Decides on a sandbox's connections before they are established, which a listener alone cannot.
///
/// A rule in the sandbox logs each SYN and drops it. To accept the connection, we send the SYN
/// again with a mark that passes that rule, and the kernel brings it to the listener. To refuse it,
/// we send a reset. It is thread-safe.
class Acceptor {
 public:
  /// A client that is waiting in connect(2).
  class Attempt {
   public:
    Attempt(Acceptor& acceptor, Syn syn);
    Attempt(const Attempt&) = delete;
    Attempt& operator=(const Attempt&) = delete;
    ~Attempt();

    [[nodiscard]] const SocketAddress& destination() const { return syn_.destination(); }
    /// Becomes readable if the client stops retransmitting, which is the only sign that it gave up.
    [[nodiscard]] BorrowedFd give_up_timer() const { return timer_.fd(); }

    /// Returns a non-blocking socket, or an empty `Fd` if the client has gone.
    Fd accept();
    /// Makes the client's connect(2) fail with ECONNREFUSED.
    void refuse() const;

   private:
    friend class Acceptor;
    void note_transmission() const;

    Acceptor& acceptor_;
    Syn syn_;
    std::chrono::steady_clock::time_point began_ = std::chrono::steady_clock::now();
    Timer timer_;
    Fd client_;
    std::condition_variable collected_;
  };

  using Handler = std::function<void(const std::shared_ptr<Attempt>&)>;

  /// `sockets` are the log of SYNs, and then a listener and a raw socket for each version of IP.
  /// They must outlive this. `on_attempt` gets each new attempt, on the loop's thread.
  Acceptor(EventLoop& loop, std::span<const Fd> sockets, Handler on_attempt);
  Acceptor(const Acceptor&) = delete;
  Acceptor& operator=(const Acceptor&) = delete;
  ~Acceptor() = default;

 private:
  struct Family {
    BorrowedFd listener;
    BorrowedFd raw;
    EventLoop::Watch watch;
  };

  void read_syns();
  /// Returns null for a retransmission.
  std::shared_ptr<Attempt> begin_attempt(Syn syn);
  void send(const std::string& packet, const Ip& to) const;
  /// Hands one established connection, if there is any, to an attempt that awaits it. Returns false
  /// if it could not be taken.
  bool collect_client(int version);

  BorrowedFd log_;
  Handler on_attempt_;
  EventLoop::Watch log_watch_;
  std::map<int, Family> families_;
  std::mutex mutex_;
  /// The key is `Syn::key`.
  std::map<std::string, Attempt*> attempts_;
  std::list<Attempt*> accepting_;
};

}  // namespace hutch::netns
