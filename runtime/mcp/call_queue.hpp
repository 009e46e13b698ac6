#pragma once

#include <condition_variable>
#include <functional>
#include <future>
#include <list>
#include <mutex>
#include <string>

namespace hutch::mcp {

/// Runs calls in order on a thread of its own, so that their caller is free to cancel them.
class CallQueue {
 public:
  struct Call {
    std::string id;
    /// What this returns delivers its outcome, and is not called if the call was cancelled.
    std::function<std::function<void()>()> work;
    /// This is always called last. If it throws, no further call runs.
    std::function<void()> done;
    bool cancelled = false;
  };

  CallQueue();
  CallQueue(const CallQueue&) = delete;
  CallQueue& operator=(const CallQueue&) = delete;
  /// Cancels the remaining calls.
  ~CallQueue();

  /// Returns false if the queue is full.
  bool try_add(Call call);
  /// Interrupts a call that is running, and drops one that is waiting.
  void cancel(const std::string& id);
  /// Waits for all calls, and rethrows any exception from `done`.
  void finish();

 private:
  void close();
  void run();
  void run_one(const Call& call);

  std::mutex mutex_;
  std::condition_variable changed_;
  /// The first call is the one that is running.
  std::list<Call> calls_;
  bool closed_ = false;
  /// This is declared last, because its destructor waits for the thread.
  std::future<void> worker_;
};

}  // namespace hutch::mcp
