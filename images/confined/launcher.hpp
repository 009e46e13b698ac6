#pragma once

#include <initializer_list>
#include <mutex>

#include "base/channel.hpp"
#include "base/fd.hpp"
#include "base/spawn.hpp"

namespace hutch::images {

/// A process that runs one task of images/confined/tasks.hpp. The destructor kills it and waits.
class TaskProcess {
 public:
  explicit TaskProcess(Fd pidfd) : pidfd_(std::move(pidfd)) {}
  TaskProcess(TaskProcess&&) noexcept = default;
  TaskProcess& operator=(TaskProcess&&) = delete;
  ~TaskProcess();

 private:
  Fd pidfd_;
};

/// A fork server, which forks a process for each task. That is several times as fast as starting a
/// program, and unlike a fork of the worker, the result has never held a password or another
/// image's bytes. So create it first, before any thread.
class Launcher {
 public:
  Launcher() : Launcher(Channel::open_to("the image worker's launcher")) {}

  template <class Task>
  [[nodiscard]] TaskProcess start(const Task& task, std::initializer_list<BorrowedFd> fds) const {
    const std::lock_guard one_at_a_time(mutex_);
    channel_.send(task, fds);
    return TaskProcess(channel_.receive().take_fd());
  }

 private:
  explicit Launcher(std::pair<Channel, Fd> ends);

  mutable std::mutex mutex_;
  Channel channel_;
  Child process_;
};

}  // namespace hutch::images
