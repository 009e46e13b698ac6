#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "base/fd.hpp"

namespace hutch {

/// A single-threaded, level-triggered epoll loop. It never wakes up while it is idle.
class EventLoop {
 public:
  using Callback = std::function<void()>;

  /// Keeps a callback registered. It must be destroyed before its descriptor is closed. Its own
  /// callback may destroy it.
  class Watch {
   public:
    Watch() = default;
    Watch(Watch&& other) noexcept { *this = std::move(other); }
    Watch& operator=(Watch&& other) noexcept;
    ~Watch() { reset(); }

    explicit operator bool() const { return loop_ != nullptr; }
    void reset() noexcept;

   private:
    friend class EventLoop;
    EventLoop* loop_ = nullptr;
    std::uint64_t key_ = 0;
    BorrowedFd fd_;
    Fd timer_;
  };

  EventLoop();

  /// A descriptor can have one watch at a time. The callback also runs on a hang-up or an error.
  [[nodiscard]] Watch when_readable(BorrowedFd fd, Callback callback);
  [[nodiscard]] Watch when_writable(BorrowedFd fd, Callback callback);
  /// Use this for the files of a cgroup, which signal a change with EPOLLPRI.
  [[nodiscard]] Watch when_changed(BorrowedFd fd, Callback callback);
  /// Runs the callback once.
  [[nodiscard]] Watch after(std::chrono::milliseconds delay, Callback callback);

  /// Runs the callback after the current one has returned, so it may destroy that one's owner.
  void defer(Callback callback) { deferred_.push_back(std::move(callback)); }

  void run_until(const std::function<bool()>& done);
  /// For a loop inside another: this is readable while `run_ready` has something to do.
  [[nodiscard]] BorrowedFd fd() const { return epoll_; }
  /// Runs the callbacks that are due, and does not wait.
  void run_ready() { run_once(0); }

 private:
  Watch watch(BorrowedFd fd, std::uint32_t events, Callback callback);
  void run_deferred();
  /// `timeout` is as for epoll_wait(2).
  void run_once(int timeout);

  Fd epoll_;
  /// A child that the program forks shares the epoll set, and must leave our watches in it.
  pid_t creator_;
  std::uint64_t last_key_ = 0;
  std::map<std::uint64_t, std::shared_ptr<Callback>> callbacks_;
  std::vector<Callback> deferred_;
};

}  // namespace hutch
