#pragma once

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <mutex>
#include <set>
#include <vector>

#include "base/fd.hpp"
#include "base/io.hpp"
#include "runtime/docker/engine.hpp"

namespace hutch::docker {

inline constexpr std::size_t most_connections = 1024;

/// Serves the clients of a listening socket. A request has a thread to itself, and between requests
/// a connection is only a descriptor in the main thread's poll.
class Server {
 public:
  explicit Server(Engine engine);

  /// Returns when `stop` is readable, or when no client has been connected for `idle_timeout`.
  void run(BorrowedFd listener, BorrowedFd stop, Timeout idle_timeout);
  /// Hangs up on every client, which interrupts its request. It waits only a few seconds for
  /// those to end, so the server must not be destroyed afterwards.
  void finish();

 private:
  /// Returns false if there is no descriptor for the client yet.
  bool accept_client(BorrowedFd listener);
  void start_thread(Fd socket);
  /// A request's thread calls this last.
  void hand_back(Fd socket, bool is_reusable);
  /// Moves the connections that were handed back to `idle_`, and returns how many there are in all.
  std::size_t collect_connections();

  const Engine engine_;
  /// The one that has been idle longest comes first. Only the main thread uses it.
  std::deque<Fd> idle_;
  /// An eventfd, by which threads wake the main one.
  Fd changes_;

  std::mutex mutex_;
  std::condition_variable has_changed_;
  std::set<int> busy_;
  std::vector<Fd> handed_back_;
};

}  // namespace hutch::docker
