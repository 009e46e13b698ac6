#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <mutex>

namespace hutch::netns {

/// Has a bounded number of threads and a bounded queue. A thread ends soon after its last job, and
/// is never joined, so the pool must last until the process exits.
class ThreadPool {
 public:
  /// `most_threads` is asked whenever all the threads are busy.
  explicit ThreadPool(std::function<std::size_t()> most_threads)
      : most_threads_(std::move(most_threads)) {}

  /// Does not wait. Returns false if there is no room for the job.
  bool submit(std::function<void()> job);
  void await_idle(std::chrono::milliseconds timeout);

 private:
  void work();

  std::function<std::size_t()> most_threads_;
  std::mutex mutex_;
  std::condition_variable job_added_;
  std::condition_variable job_ended_;
  std::size_t threads_ = 0;
  std::size_t busy_ = 0;
  std::deque<std::function<void()>> queue_;
};

/// Like `std::jthread`, but it takes an idle thread if there is one.
class Task {
 public:
  /// `job` starts at once, and must not throw.
  explicit Task(std::function<void()> job);
  Task(const Task&) = delete;
  Task& operator=(const Task&) = delete;
  ~Task() { end_.wait(); }

 private:
  std::future<void> end_;
};

}  // namespace hutch::netns
