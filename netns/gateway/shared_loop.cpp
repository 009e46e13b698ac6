#include "netns/gateway/shared_loop.hpp"

#include <sys/eventfd.h>

#include <thread>

#include "base/error.hpp"

namespace hutch::netns {

SharedLoop::SharedLoop()
    : wakeup_(check(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "create an event")),
      wakeup_watch_(events_.when_readable(wakeup_, [this] { begin_jobs(); })) {}

void SharedLoop::start() {
  std::thread([this] { events_.run_until([] { return false; }); }).detach();
}

void SharedLoop::join_sockets(BorrowedFd client, BorrowedFd server) {
  Job job{.client = client, .server = server};
  std::future<void> result = job.result.get_future();
  std::unique_lock lock(mutex_);
  new_jobs_.push_back(&job);
  const bool is_first = new_jobs_.size() == 1;
  lock.unlock();
  if (is_first) {
    ::eventfd_write(wakeup_.get(), 1);
  }
  result.get();
}

void SharedLoop::begin_jobs() {
  eventfd_t count = 0;
  ::eventfd_read(wakeup_.get(), &count);
  std::unique_lock lock(mutex_);
  const std::vector<Job*> jobs = std::exchange(new_jobs_, {});
  lock.unlock();
  for (Job* job : jobs) {
    begin(*job);
  }
}

void SharedLoop::begin(Job& job) {
  // The job ends with its result, so the promise is moved out of it first.
  const auto finish = [&job] {
    job.tunnel.reset();
    std::promise(std::move(job.result)).set_value();
  };
  try {
    job.tunnel.emplace(events_, job.client, job.server, [this, &job, finish] {
      if (job.tunnel->ended()) {
        events_.defer(finish);
      }
    });
  } catch (const std::exception&) {
    std::promise(std::move(job.result)).set_exception(std::current_exception());
  }
}

}  // namespace hutch::netns
