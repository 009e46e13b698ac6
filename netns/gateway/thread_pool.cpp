#include "netns/gateway/thread_pool.hpp"

#include <climits>
#include <memory>
#include <thread>
#include <utility>

#include "base/error.hpp"

namespace hutch::netns {
namespace {

/// A thread takes longer to start than a small request takes to carry.
constexpr std::chrono::seconds idle_thread_lifetime{1};

}  // namespace

bool ThreadPool::submit(std::function<void()> job) {
  std::unique_lock lock(mutex_);
  if (queue_.size() >= threads_ - busy_) {
    const std::size_t most = most_threads_();
    if (queue_.size() >= 2 * most) {
      return false;
    }
    if (threads_ < most) {
      try {
        std::thread([this] { work(); }).detach();
      } catch (const std::system_error&) {
        return false;
      }
      ++threads_;
    }
  }
  queue_.push_back(std::move(job));
  lock.unlock();
  job_added_.notify_one();
  return true;
}

void ThreadPool::work() {
  std::unique_lock lock(mutex_);
  while (job_added_.wait_for(lock, idle_thread_lifetime, [this] { return !queue_.empty(); })) {
    std::function<void()> job = std::move(queue_.front());
    queue_.pop_front();
    ++busy_;
    lock.unlock();
    try {
      std::exchange(job, {})();
    } catch (const std::exception&) {
      // The client sees its connection close, or asks again.
    }
    lock.lock();
    --busy_;
    job_ended_.notify_all();
  }
  --threads_;
}

void ThreadPool::await_idle(std::chrono::milliseconds timeout) {
  std::unique_lock lock(mutex_);
  job_ended_.wait_for(lock, timeout, [this] { return busy_ == 0 && queue_.empty(); });
}

Task::Task(std::function<void()> job) {
  // A task must never wait its turn. The limits on connections and on HTTP/2 streams bound them.
  static ThreadPool& pool = *new ThreadPool([] { return INT_MAX; });
  const auto task = std::make_shared<std::packaged_task<void()>>(std::move(job));
  end_ = task->get_future();
  if (!pool.submit([task] { (*task)(); })) {
    throw system_error(EAGAIN, "start a thread");
  }
}

}  // namespace hutch::netns
