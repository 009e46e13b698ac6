#pragma once

#include <condition_variable>
#include <functional>
#include <future>
#include <list>
#include <mutex>
#include <string>

#include "runtime/agent/mcp/tool.hpp"

namespace hutch::mcp {

/// Runs calls in order on a thread of its own, so that their caller is free to cancel them.
class CallQueue {
 public:
  struct Call {
    std::string id;
    std::function<Answer()> work;
    /// Not called once the call is cancelled. If it throws, no further call runs.
    std::function<void(const Answer&)> deliver;
    bool cancelled = false;
  };

  CallQueue();
  CallQueue(const CallQueue&) = delete;
  CallQueue& operator=(const CallQueue&) = delete;
  /// Cancels what is left.
  ~CallQueue();

  /// False if the queue is full.
  bool try_add(Call call);
  /// Interrupts a call that is running, and drops one that is waiting.
  void cancel(const std::string& id);
  /// Waits for all calls, and throws what `deliver` did.
  void finish();

 private:
  void close();
  void run();
  void run_one(const Call& call);

  std::mutex mutex_;
  std::condition_variable changed_;
  /// The first is the one that is running.
  std::list<Call> calls_;
  bool closed_ = false;
  /// Last, since its destructor waits for the thread.
  std::future<void> worker_;
};

}  // namespace hutch::mcp
