#include "runtime/mcp/call_queue.hpp"

#include "base/interrupt.hpp"

namespace hutch::mcp {

CallQueue::CallQueue() : worker_(std::async(std::launch::async, [this] { run(); })) {}

CallQueue::~CallQueue() {
  close();
  const std::scoped_lock lock(mutex_);
  for (Call& call : calls_) {
    call.cancelled = true;
  }
}

bool CallQueue::try_add(Call call) {
  constexpr std::size_t max_calls = 128;
  const std::scoped_lock lock(mutex_);
  if (calls_.size() == max_calls) {
    return false;
  }
  calls_.push_back(std::move(call));
  changed_.notify_one();
  return true;
}

void CallQueue::cancel(const std::string& id) {
  const std::scoped_lock lock(mutex_);
  for (Call& call : calls_) {
    call.cancelled = call.cancelled || call.id == id;
  }
}

void CallQueue::finish() {
  close();
  worker_.get();
}

void CallQueue::close() {
  const std::scoped_lock lock(mutex_);
  closed_ = true;
  changed_.notify_one();
}

void CallQueue::run() {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [this] { return closed_ || !calls_.empty(); });
    if (calls_.empty()) {
      return;
    }
    const Call& call = calls_.front();
    const bool is_wanted = !call.cancelled;
    lock.unlock();
    if (is_wanted) {
      run_one(call);
    }
    call.done();
    lock.lock();
    calls_.pop_front();
  }
}

void CallQueue::run_one(const Call& call) {
  const InterruptCheck is_cancelled = [&] {
    const std::scoped_lock lock(mutex_);
    return call.cancelled;
  };
  exchange_interrupt_check(&is_cancelled);
  const std::function<void()> deliver = call.work();
  exchange_interrupt_check(nullptr);
  if (!is_cancelled()) {
    deliver();
  }
}

}  // namespace hutch::mcp
