#include "base/event_loop.hpp"

#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <span>

#include "base/error.hpp"

namespace hutch {

EventLoop::Watch& EventLoop::Watch::operator=(Watch&& other) noexcept {
  if (this != &other) {
    reset();
    loop_ = std::exchange(other.loop_, nullptr);
    key_ = other.key_;
    fd_ = other.fd_;
    timer_ = std::move(other.timer_);
  }
  return *this;
}

void EventLoop::Watch::reset() noexcept {
  if (EventLoop* loop = std::exchange(loop_, nullptr)) {
    if (::getpid() == loop->creator_) {
      ::epoll_ctl(loop->epoll_.get(), EPOLL_CTL_DEL, fd_.get(), nullptr);
    }
    timer_.reset();
    loop->callbacks_.erase(key_);
  }
}

EventLoop::EventLoop()
    : epoll_(check(::epoll_create1(EPOLL_CLOEXEC), "create an event loop")), creator_(::getpid()) {}

EventLoop::Watch EventLoop::watch(BorrowedFd fd, std::uint32_t events, Callback callback) {
  epoll_event event{.events = events, .data = {.u64 = ++last_key_}};
  check(::epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, fd.get(), &event), "watch a descriptor");
  Watch watch;
  watch.loop_ = this;
  watch.key_ = last_key_;
  watch.fd_ = fd;
  callbacks_.emplace(last_key_, std::make_shared<Callback>(std::move(callback)));
  return watch;
}

EventLoop::Watch EventLoop::when_readable(BorrowedFd fd, Callback callback) {
  return watch(fd, EPOLLIN, std::move(callback));
}

EventLoop::Watch EventLoop::when_writable(BorrowedFd fd, Callback callback) {
  return watch(fd, EPOLLOUT, std::move(callback));
}

EventLoop::Watch EventLoop::when_changed(BorrowedFd fd, Callback callback) {
  return watch(fd, EPOLLPRI, std::move(callback));
}

EventLoop::Watch EventLoop::after(std::chrono::milliseconds delay, Callback callback) {
  Fd timer(check(::timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC), "create a timer"));
  const auto milliseconds = std::max<std::int64_t>(delay.count(), 0);
  // The extra nanosecond keeps a delay of zero from disarming the timer.
  const itimerspec expiry{.it_value = {milliseconds / 1000, milliseconds % 1000 * 1'000'000 + 1}};
  check(::timerfd_settime(timer.get(), 0, &expiry, nullptr), "set a timer");
  Watch once = watch(timer, EPOLLIN | EPOLLONESHOT, std::move(callback));
  once.timer_ = std::move(timer);
  return once;
}

void EventLoop::run_deferred() {
  while (!deferred_.empty()) {
    for (const Callback& callback : std::exchange(deferred_, {})) {
      callback();
    }
  }
}

void EventLoop::run_once(int timeout) {
  std::array<epoll_event, 32> events;
  const auto wait = [&] {
    return ::epoll_wait(epoll_.get(), events.data(), events.size(), timeout);
  };
  const int count = check(retry_interrupted(wait), "wait for events");
  for (const epoll_event& event : std::span(events).first(count)) {
    // An earlier callback may have removed the watch, and this one may remove its own.
    const std::uint64_t key = event.data.u64;
    if (const auto found = callbacks_.find(key); found != callbacks_.end()) {
      const std::shared_ptr<Callback> callback = found->second;
      (*callback)();
      run_deferred();
    }
  }
}

void EventLoop::run_until(const std::function<bool()>& done) {
  for (run_deferred(); !done();) {
    run_once(-1);
  }
}

}  // namespace hutch
